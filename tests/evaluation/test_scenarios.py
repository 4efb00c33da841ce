import re
import warnings

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from support.envs import Countdown
from support.evaluating import Fixed, by_hand
from support.inventory import Grower, Shop, profit, weeks

import nbviz
from nbviz import save


def order_two(observation):
    return 2


@pytest.mark.parametrize(
    "env",
    [
        Shop,
        Shop(),
        gym.vector.SyncVectorEnv([Shop] * 2),
        gym.wrappers.vector.ClipReward(gym.vector.SyncVectorEnv([Shop] * 2), -99, 99),
    ],
)
def test_each_scenario_is_played_once_in_every_evaluation(env):
    evaluator = nbviz.Evaluator(order_two, env, scenarios=weeks(4, 0, 3, 1, 2))
    for _ in range(2):  # The env pops its options.
        assert evaluator.evaluate().returns.tolist() == [profit(2, n) for n in (4, 0, 3, 1, 2)]


def test_a_model_gets_scenarios_through_its_librarys_vector_env():
    from stable_baselines3 import A2C
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    model = A2C("MlpPolicy", VecNormalize(DummyVecEnv([Shop])), seed=0)
    envs = {"copy": None, "named": VecNormalize(DummyVecEnv([Shop]))}
    run = nbviz.train(model, total_steps=5, eval_env=envs, eval_scenarios=weeks(3, 1), show=False)
    for history in run.history.evaluation_sets.values():
        played = nbviz.replay(history, episodes=history.evaluation_episodes.tail(2)).episodes
        assert [episode.observations[0, 0] for episode in played] == [3, 1]


@pytest.mark.parametrize("env", ["CartPole-v1", gym.make_vec("CartPole-v1", 2, "sync")])
def test_seeds_are_played_as_a_plain_loop_plays_them(env):
    seeds = np.array([40, 7, 19])
    evaluation = nbviz.Evaluator(lambda _: 0, env, scenarios=seeds).evaluate()
    plain = [by_hand(gym.make("CartPole-v1"), lambda _: 0, int(seed))[0] for seed in seeds]
    assert evaluation.returns.tolist() == plain


@pytest.mark.parametrize(
    ("scenarios", "cause"),
    [
        ([], "empty"),
        (5, "list of seeds"),
        (["monday"], "'monday' is neither"),
        ([-1], "seed"),
        ({"week": 1}, "list of seeds"),
        (pd.DataFrame({"week": [1]}), "records"),
    ],
)
def test_bad_scenarios_are_refused(scenarios, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        nbviz.Evaluator(order_two, Shop, scenarios=scenarios)


def test_seeds_that_draw_one_case_twice_are_reported_once():
    with pytest.warns(UserWarning, match=r"3 of an evaluation's 5 .*0, 2, 3.*scenarios=") as told:
        nbviz.train(Grower(Shop()), total_steps=60, eval_episodes=5, show=False)
    assert len(told) == 1


def test_episodes_that_are_all_alike_or_part_by_the_policy_are_not_reported():
    def sample(observation):
        return np.random.randint(2)

    with warnings.catch_warnings(action="error"):
        assert len(set(nbviz.Evaluator(order_two, Shop([1])).evaluate().returns)) == 1
        assert 1 < len(set(nbviz.Evaluator(sample, Shop([1])).evaluate().returns)) < 10


def test_random_actions_of_a_diagnosis_get_the_scenarios():
    agent = Fixed(Shop([2]), 5)
    run = nbviz.train(agent, total_steps=20, eval_scenarios=weeks(*[0] * 5), show=False)
    # Each day of week 0 pays 0, 1, 0, -1, -2 or -3. Those of the training's week pay 1.5.
    [level] = re.findall(r"Random\s+actions\s+get\s+(\S+) on", repr(nbviz.diagnose(run)))
    assert float(level) == pytest.approx(-2.5, abs=0.3)


class Period(Countdown):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, -1.0, *rest


def test_a_long_period_is_played_whole_from_the_first_evaluation():
    envs = {"train": None, "test": Period([2_500])}
    options = {"eval_episodes": 1, "baseline": {"idle": lambda _: 0}, "show": False}
    with warnings.catch_warnings(action="error"):
        run = nbviz.train(Fixed(Period([300])), total_steps=4, eval_env=envs, **options)
    test = run.history.evaluation_sets["test"]
    assert set(test.evaluations.return_mean) == {-2_500}
    assert test.baselines == {"idle": -2_500}


def test_a_very_long_period_is_whole_once_training_has_shown_its_end(tmp_path):
    best = save.Best(lambda path: path.write_text(""), tmp_path)
    options = {"eval_episodes": 1, "eval_every_steps": 11_000, "show": False}
    with pytest.warns(UserWarning, match="cut off at 1,000 steps"):
        run = nbviz.train(
            Fixed(Period([10_500])),
            total_steps=11_000,
            callbacks=[best],
            baseline={"idle": lambda _: 0},
            **options,
        )
    assert run.history.evaluations.return_mean.tolist() == [-1_000, -10_500]
    assert run.history.baselines == {"idle": -10_500}
    assert best.saved[-1].step == 11_000


def test_an_env_that_never_ends_is_still_cut_off():
    with pytest.warns(UserWarning, match="cut off at 1,000 steps"):
        evaluation = nbviz.Evaluator(lambda _: 0, Period([10**9]), episodes=2).evaluate()
    assert evaluation.lengths.tolist() == [1_000, 1_000]
