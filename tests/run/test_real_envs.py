"""Atari and MuJoCo: a frozen policy gives a flat curve, at the figures of a plain loop."""

import ctypes.util
import os
import subprocess
import sys

import ale_py
import gymnasium as gym
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from support.evaluating import by_hand, verdict

import nbviz

gym.register_envs(ale_py)
pytestmark = pytest.mark.filterwarnings("error::UserWarning")
FROZEN = {"learning_rate": 0.0, "n_steps": 32, "batch_size": 32, "n_epochs": 1, "seed": 0}


@pytest.fixture(autouse=True)
def _no_log_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path))


def atari(name, count=1, frames=1_600):
    limit = {"max_num_frames_per_episode": frames}
    return VecFrameStack(make_atari_env(name, count, env_kwargs=limit), 4)


@pytest.mark.parametrize(("name", "action"), [("Freeway", 1), ("SpaceInvaders", 1)])
def test_atari_scores_whole_games_with_a_flat_curve_that_replays(name, action):
    name = f"{name}NoFrameskip-v4"
    model = PPO("CnnPolicy", atari(name, 2), **FROZEN)
    model.policy.action_net.bias.data[action] = 9  # Up the road, or fire.
    run = nbviz.train(model, total_steps=64, eval_every_steps=99, eval_episodes=2, show=False)
    right = []
    for seed in range(2):
        venv = atari(name)
        venv.seed(seed)
        right += evaluate_policy(model, venv, 1, return_episode_rewards=True)[0]
    assert min(right) > 0
    table = run.history.evaluations
    assert table[["return_min", "return_max"]].to_numpy().tolist() == [sorted(right)] * 2
    assert table.length_mean.max() <= 1_600 / 4
    assert verdict(run) == (True, True)
    [episode] = nbviz.replay(run, at=64).episodes
    assert episode.clip.frames == len(episode) + 1


def test_ataris_own_limit_is_honoured():
    env = gym.make("ALE/Freeway-v5", frameskip=1, obs_type="ram", max_num_frames_per_episode=1_300)
    assert nbviz.Evaluator(lambda _: 0, env, episodes=1).evaluate().lengths.tolist() == [1_300]


def test_sticky_actions_with_no_seed_are_no_alarm():
    with nbviz.Run(
        evaluator=nbviz.Evaluator(lambda _: 0, episodes=1, max_steps=2), show=False
    ) as run:
        env = run.watch(gym.make("ALE/Breakout-v5"))
        env.reset()
        for step in range(60):
            env.step(2 + step % 3 // 2)
    assert verdict(run) != (True, False)  # By luck, the copy may do just the same.


def hopper():
    env = gym.make("Hopper-v5")
    env.unwrapped.model.opt.gravity[2] = -3.0
    env.unwrapped.model.body_mass[1] *= 2
    return env


def test_mujoco_keeps_its_changed_model_under_normalisation():
    venv = VecNormalize(make_vec_env(hopper, 2))
    model = PPO("MlpPolicy", venv, **FROZEN).learn(64)
    venv.training = False
    run = nbviz.train(model, total_steps=128, eval_every_steps=64, eval_episodes=3, show=False)

    def policy(observation):
        return model.predict(venv.normalize_obs(observation), deterministic=True)[0]

    right = sum(by_hand(hopper(), policy, seed)[0] for seed in range(3)) / 3
    unchanged = sum(by_hand(gym.make("Hopper-v5"), policy, seed)[0] for seed in range(3)) / 3
    assert right != pytest.approx(unchanged, rel=0.1)
    [score] = set(run.history.evaluations.return_mean)
    assert score == pytest.approx(right, rel=1e-4)
    assert verdict(run) == (True, True)


RENDERING = """
import gymnasium as gym, numpy as np, nbviz
from nbviz.display import clips

env = gym.make("Hopper-v5", render_mode="rgb_array", width=96, height=96)
env.unwrapped.model.opt.gravity[2] = -3.0
env.reset(seed=0)
before = env.render()
evaluator = nbviz.Evaluator(lambda _: np.zeros(3), episodes=1, max_steps=3)
with nbviz.Run([nbviz.plot.Frame()], evaluator=evaluator, show=False) as run:
    run.watch(env)
first = next(iter(clips.pictures(nbviz.replay(run).episodes[0].clip)))
assert abs(first.mean() - before.mean()) < 5 < before.mean()
nbviz.play(lambda _: np.zeros(1), "InvertedPendulum-v5", max_steps=1)
assert np.array_equal(env.render(), before), "The user's env no longer renders as it did."
env.close()
"""


def test_mujoco_replays_and_the_users_env_still_renders():
    if not ctypes.util.find_library("OSMesa"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("libOSMesa is not installed")
    command = [sys.executable, "-W", "error::UserWarning", "-c", RENDERING]
    ended = subprocess.run(command, env=os.environ | {"MUJOCO_GL": "osmesa"}, capture_output=True)
    assert (ended.returncode, ended.stderr.decode()) == (0, "")


def test_mujoco_plays_with_no_screen_and_no_setting():
    """Left to itself it aborts the process, and a notebook loses its agent."""
    if not ctypes.util.find_library("OSMesa"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("libOSMesa is not installed")
    code = (
        "import nbviz; replay = nbviz.play(lambda _: [0], 'InvertedPendulum-v5', max_steps=1)\n"
        "assert replay.episodes[0].clip.frames == 2"
    )
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL")
    variables = {name: value for name, value in os.environ.items() if name not in unset}
    subprocess.run([sys.executable, "-c", code], env=variables, check=True)


@pytest.mark.filterwarnings("error::UserWarning")
def test_ales_own_vector_env_warns_unless_it_gives_the_games_score():
    gym.register_envs(pytest.importorskip("ale_py"))
    with nbviz.Run(show=False) as run:
        run.watch(gym.make_vec("ALE/Pong-v5", 1, reward_clipping=False))
        with pytest.warns(UserWarning, match="reward_clipping=False"):
            run.watch(gym.make_vec("ALE/Pong-v5", 1))
