import gymnasium as gym
import numpy as np
import pytest
import torch

import nbviz


class Payout(gym.Env):
    """One step, which pays the action."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Box(-np.inf, np.inf, (1,))

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), float(action[0]), True, False, {}


@pytest.fixture
def payout():
    return Payout


@pytest.fixture
def net():
    """On ``Payout`` it scores its one weight."""
    return torch.nn.Linear(1, 1, bias=False)


@pytest.fixture
def scoring(net):
    """Runs with one evaluation for each score, ten steps apart."""

    def run(scores, callbacks, **options):
        scores = list(scores)
        if not options.get("resume"):
            torch.nn.init.constant_(net.weight, scores.pop(0))
        evaluator = nbviz.Evaluator(net, Payout, episodes=1, every_steps=10)
        with nbviz.Run(callbacks, evaluator=evaluator, show=False, **options) as run:
            for score in scores:
                torch.nn.init.constant_(net.weight, score)
                run.advance(10)
        return run

    return run


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path_factory, monkeypatch):
    """Stable-Baselines3 makes a log folder at every learn()."""
    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path_factory.getbasetemp() / "sb3"))
