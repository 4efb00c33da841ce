"""Episodes that are played together are those that are played in turn."""

import copy
import time

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import ARS, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from support.envs import Countdown

import nbviz
from nbviz import agents


class InTurn(nbviz.Callback):
    def on_play_step_end(self, context, action, step_result):
        pass


def evaluated(policy, env, *callbacks, episodes=5):
    evaluator = nbviz.Evaluator(policy, env, episodes=episodes, seed=3, max_steps=30)
    with nbviz.Run(callbacks, evaluator=evaluator, show=False) as run:
        return run.evaluate().episodes


def assert_alike(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.seed, ours.terminated, ours.truncated) == (
            theirs.seed,
            theirs.terminated,
            theirs.truncated,
        )
        assert ours.episode_return == pytest.approx(theirs.episode_return, rel=1e-4)
        assert ours.actions.dtype == theirs.actions.dtype
        assert ours.reasons.keys() == theirs.reasons.keys()
        for name in ("action_rows", "reward_rows", "observation_rows", "checksums"):
            np.testing.assert_allclose(
                getattr(ours, name), getattr(theirs, name), rtol=1e-3, atol=1e-5
            )
        for name, rows in ours.reasons.items():
            np.testing.assert_allclose(rows, theirs.reasons[name], rtol=1e-3, atol=1e-5)


def batch_sizes(module):
    sizes = []
    module.register_forward_hook(lambda _, inputs, __: sizes.append(len(inputs[0])))
    return sizes


class Masked(gym.Wrapper):
    def action_masks(self):
        return [self.unwrapped.state[2] < 0, self.unwrapped.state[2] >= 0]


def masked():
    return Masked(gym.make("CartPole-v1"))


def wide():
    return gym.wrappers.FrameStackObservation(gym.make("CartPole-v1"), 9)


def q_learning(env):
    agent = agents.QLearning(env)
    agent.q[...] = np.random.default_rng(0).random(agent.q.shape)
    return agent


def stacked(env):
    return PPO("MlpPolicy", VecFrameStack(VecNormalize(make_vec_env(env)), 3), seed=0)


@pytest.mark.parametrize(
    ("make", "env"),
    [
        (lambda env: agents.PPO(env, seed=0), "CartPole-v1"),
        (lambda env: agents.PPO(env, seed=0), "Pendulum-v1"),
        (lambda env: agents.DQN(env, seed=0), "Blackjack-v1"),
        (lambda env: agents.DQN(env, seed=0), wide),
        (q_learning, "FrozenLake-v1"),
        (q_learning, "Blackjack-v1"),
        (stacked, "CartPole-v1"),
        (lambda env: DQN("MlpPolicy", env, buffer_size=9, seed=0), "CartPole-v1"),
        (lambda env: SAC("MlpPolicy", env, buffer_size=9, seed=0), "Pendulum-v1"),
        (lambda env: ARS("MlpPolicy", env, zero_policy=False, seed=0), "Pendulum-v1"),
        (lambda env: RecurrentPPO("MlpLstmPolicy", env, seed=0), "CartPole-v1"),
        (lambda env: MaskablePPO("MlpPolicy", env(), seed=0), masked),
    ],
)
def test_agents_and_models_play_the_same_episodes_together(make, env, monkeypatch):
    policy = make(env)
    expected = evaluated(policy, env, InTurn())
    monkeypatch.setattr("nbviz.evaluation.rounds.play_alone", None)
    assert_alike(evaluated(policy, env), expected)


def test_there_is_one_forward_pass_for_all_and_hooks_come_in_order():
    class Ends(nbviz.Callback):
        def on_play_episode_end(self, context):
            last = context.play.episodes[-1]
            seen.append((last.seed, context.play.observation[0] == last.observation_rows[-1, 0]))

    net, seen = torch.nn.Linear(4, 2), []
    evaluator = nbviz.Evaluator(net, "CartPole-v1", episodes=4)
    with nbviz.Run([Ends()], evaluator=evaluator, show=False) as run:
        sizes = batch_sizes(net)
        lengths = run.evaluate().lengths
    assert (len(sizes), sum(sizes)) == (lengths.max(), lengths.sum())
    assert seen == [(seed, True) for seed in range(4)] * 2


class Drawing(Countdown):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, np.random.random(), *rest


class Squeezing(torch.nn.Linear):
    def forward(self, rows):
        return super().forward(rows - rows.mean())


@pytest.mark.parametrize(
    ("net", "env"),
    [
        (torch.nn.Linear(1, 2), lambda: Countdown([2, 2, 5])),
        (torch.nn.Linear(1, 2), Drawing),
        (Squeezing(4, 2), "CartPole-v1"),
    ],
    ids=["an env with a memory", "an env that draws from numpy", "a module that mixes rows"],
)
def test_what_would_go_wrong_together_is_played_in_turn(net, env):
    assert_alike(evaluated(net, env), evaluated(net, env, InTurn()))


def test_a_change_to_the_users_own_evaluation_env_carries_over():
    net, env = torch.nn.Linear(3, 1), gym.make("Pendulum-v1", max_episode_steps=9)
    evaluator = nbviz.Evaluator(net, env, episodes=3)
    evaluator.evaluate()
    env.unwrapped.g = 1.0
    right = nbviz.Evaluator(net, lambda: gym.make("Pendulum-v1", g=1.0), episodes=3, max_steps=9)
    assert evaluator.evaluate().returns.tolist() == right.evaluate().returns.tolist()


class Large(Countdown):
    def __init__(self):
        super().__init__()
        self.terrain = np.zeros(3000, np.uint8)


class Slow(Countdown):
    def __deepcopy__(self, memo):
        time.sleep(0.02)
        return Slow()


@pytest.mark.parametrize(
    ("env", "budget"), [(Large, ("_BYTES", 20_000)), (Slow, ("_SECONDS_EACH_TIME", 0.05))]
)
def test_a_large_or_slow_env_gets_fewer_copies(env, budget, monkeypatch):
    monkeypatch.setattr(f"nbviz.evaluation.rounds.{budget[0]}", budget[1])
    sizes = batch_sizes(net := torch.nn.Linear(1, 2))
    assert [episode.seed for episode in evaluated(net, env, episodes=10)] == list(range(3, 13))
    assert max(sizes) <= 6


def test_a_maskable_model_plays_on_a_vector_env():
    model = MaskablePPO("MlpPolicy", masked(), seed=0)
    found = evaluated(model, gym.vector.SyncVectorEnv([masked] * 3))
    assert_alike(found, evaluated(copy.copy(model), masked, InTurn()))
