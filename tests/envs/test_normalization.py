"""Gymnasium's NormalizeObservation is applied frozen, with the training's statistics."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from support.evaluating import by_hand, verdict

import nbviz
from nbviz import save

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def plain():
    return gym.make("Pendulum-v1", max_episode_steps=20)


def make_env():
    env = wrappers.NormalizeObservation(wrappers.RecordEpisodeStatistics(plain()))
    env = wrappers.TransformObservation(env, lambda o: o.clip(-1, 1), None)
    return wrappers.ClipReward(wrappers.NormalizeReward(env), -1, 1)


def policy(observation):
    return observation[2:].astype(np.float32)


def right_return(running):
    def normalized(observation):
        return policy(((observation - running.mean) / np.sqrt(running.var + 1e-8)).clip(-1, 1))

    return by_hand(plain(), normalized, 0)[0]


def around_the_vector_env():
    envs = wrappers.vector.NormalizeObservation(gym.vector.SyncVectorEnv([plain] * 3))
    return wrappers.vector.TransformObservation(envs, lambda o: o.clip(-1, 1)), lambda: envs.obs_rms


def in_workers():
    envs = gym.vector.AsyncVectorEnv([make_env] * 2)
    return envs, lambda: envs.get_attr("obs_rms")[0]


def single():
    env = make_env()
    return env, lambda: env.get_wrapper_attr("obs_rms")


def drive(run, env, steps):
    env = run.watch(env)
    env.reset(seed=1)
    env.action_space.seed(0)
    while run.step < steps:
        if any(map(np.any, env.step(env.action_space.sample())[2:4])) and isinstance(env, gym.Env):
            env.reset()
    return env


@pytest.mark.parametrize("eval_env", [None, make_env])
@pytest.mark.parametrize("make", [single, around_the_vector_env, in_workers])
def test_the_policy_sees_the_statistics_of_that_moment(make, eval_env):
    env, statistics = make()
    with nbviz.Run(evaluator=nbviz.Evaluator(policy, eval_env, episodes=1), show=False) as run:
        watched = drive(run, env, 90)
        running = statistics()
        count = running.count
        watched.close()
    assert run.history.evaluations.return_mean.iloc[-1] == pytest.approx(right_return(running))
    assert running.count == count
    assert verdict(run) == (eval_env is None, True)


def test_an_evaluation_env_that_lacks_it_is_named():
    with (
        pytest.warns(UserWarning, match="has NormalizeObservation and TransformObservation"),
        nbviz.Run(evaluator=nbviz.Evaluator(policy, plain, episodes=1), show=False) as run,
    ):
        drive(run, make_env(), 5)


def test_a_wrapper_that_has_no_statistics_is_named():
    with pytest.warns(UserWarning, match="no statistics"):
        nbviz.Evaluator(policy, make_env, episodes=1).evaluate()


def test_playing_on_the_training_env_leaves_its_statistics_alone():
    env, statistics = single()
    by_hand(env, policy, 3)
    [episode] = nbviz.play(policy, env, seed=0).episodes
    assert episode.episode_return == pytest.approx(right_return(statistics()))
    assert statistics().count == pytest.approx(21, abs=0.01)
    assert env.get_wrapper_attr("update_running_mean")


def test_old_evaluations_replay_and_checkpoints_score_as_they_did(tmp_path):
    net, (env, statistics) = torch.nn.Linear(3, 1), single()
    evaluator = nbviz.Evaluator(net, every_steps=30, episodes=2)
    with nbviz.Run([save.Every(net)], evaluator=evaluator, directory=tmp_path, show=False) as run:
        drive(run, env, 70)
    scores = run.history.evaluations.return_mean.tolist()
    assert len(set(scores)) == 4
    for replay in (nbviz.replay(run), nbviz.replay(tmp_path, "Pendulum-v1")):
        assert [episode.clip.frames for episode in replay.episodes] == [21] * 4
    again = nbviz.evaluate_checkpoints(net, tmp_path, make_env, episodes=2, show=False)
    assert again.evaluations.return_mean.tolist() == scores
    with pytest.warns(UserWarning, match="this env lacks it"):
        nbviz.evaluate_checkpoints(net, tmp_path, plain, episodes=1, show=False)

    fresh, restored = single()
    save.restore(net, tmp_path, env=fresh)
    np.testing.assert_array_equal(restored().mean, statistics().mean)
    with pytest.warns(UserWarning, match="Pass env= to restore"):
        save.restore(net, tmp_path)


def test_a_resumed_agent_gets_its_statistics_back_and_overwriting_leaves_none(tmp_path):
    options = {"total_steps": 50, "directory": tmp_path, "eval_episodes": 1, "show": False}
    first, second = (nbviz.agents.PPO(make_env(), seed=0, rollout_steps=25) for _ in range(2))
    nbviz.train(first, **options)
    nbviz.train(second, resume=True, **options)
    running = [vars(agent.env.get_wrapper_attr("obs_rms")) for agent in (first, second)]
    np.testing.assert_equal(*running)
    assert len(list(tmp_path.glob("checkpoints/normalization/*"))) == 1
    nbviz.train(nbviz.agents.PPO(plain()), overwrite=True, **options)
    assert not (tmp_path / "checkpoints/normalization").exists()
