"""The training episodes that are kept of a Stable-Baselines3 model."""

import ale_py
import gymnasium as gym
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize
from support.kept import assert_all_repeat, draw_without_opengl

import nbviz
from nbviz.integrations.sb3 import SB3Callback


def ppo(env):
    return PPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0)


def test_normalised_hopper_repeats_and_trains_to_the_same_weights(monkeypatch):
    draw_without_opengl(monkeypatch)

    def model():
        return ppo(VecNormalize(make_vec_env("Hopper-v5", 2)))

    plain = model().learn(256)
    watched = model()
    run = nbviz.train(watched, total_steps=256, eval_episodes=0, show=False)
    for ours, theirs in zip(watched.policy.parameters(), plain.policy.parameters(), strict=True):
        assert torch.equal(ours, theirs)
    assert_all_repeat(run, run.history)


def test_workers_repeat_after_they_are_closed_even_the_episodes_that_began_before_the_callback():
    env = make_vec_env(
        lambda: gym.make("FrozenLake-v1", render_mode="ansi"),
        2,
        vec_env_cls=SubprocVecEnv,
        vec_env_kwargs={"start_method": "fork"},
    )
    with nbviz.Run(show=False) as run:
        ppo(env).learn(128, callback=SB3Callback(run))
    env.close()
    assert assert_all_repeat(run, run.history)[0][0] == 0


def test_whole_atari_games_repeat_through_lives_no_ops_and_both_kinds_of_sticky_actions():
    gym.register_envs(ale_py)
    sticky = {"action_repeat_probability": 0.25}
    env = make_atari_env("ALE/Breakout-v5", env_kwargs={"frameskip": 1}, wrapper_kwargs=sticky)
    idle = {"buffer_size": 2, "learning_starts": 10**6, "policy_kwargs": {"net_arch": []}}
    model = DQN("MlpPolicy", VecFrameStack(env, 4), seed=0, **idle)
    run = nbviz.train(model, total_steps=450, eval_episodes=0, show=False)
    assert len(assert_all_repeat(run, run.history)) >= 2
