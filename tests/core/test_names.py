import pytest

from nbviz.core import names

CURVES = {
    "return": "total_reward Reward/train Episode/Reward reward train/reward score eprewmean "
    "AverageEpRet sampler_results/episode_reward_mean agent_0/episode_return",
    "eval_return": "eval/episode_reward eval_reward Reward/test AverageTestEpRet eval_eprewmean "
    "test/returns_stat/mean eval/Metrics/AverageReturn",
    "length": "EpLen episode/length steps_per_episode training/lens_stat/mean EpLenMean",
    "eval_length": "eval/avg_episode_length TestEpLen",
    None: "reward_std eval/episode_reward_std eval/episode_reward_forward MaxEpRet best_reward "
    "rewards/format/mean completion_length train/rew total_steps episode_step EpCost reward_loss",
}


@pytest.mark.parametrize("curve", CURVES)
def test_a_name_means_one_curve_or_none(curve):
    for name in CURVES[curve].split():
        found = [one for one in names.CURVES if names.likeliest([name], one)]
        assert found == ([curve] if curve else []), name


def test_two_names_that_fit_equally_are_both_given():
    assert names.likeliest(["reward", "score", "avg_reward"], "return") == ["reward", "score"]
