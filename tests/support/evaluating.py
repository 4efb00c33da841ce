"""What the tests of evaluation share: an agent that learns nothing, and a plain loop."""

import types

import gymnasium as gym
import numpy as np

from nbviz.core.internal import internal


class Fixed:
    def __init__(self, env, action=0):
        self.env, self.action = env, action

    def act(self, observation):
        return self.action

    def learn(self, run):
        env = run.watch(self.env)
        env.reset()
        for _ in run.steps():
            if any(env.step(self.action)[2:4]):
                env.reset()


class Game(gym.Env):
    """Step t pays t. A life goes every 4 steps and the third ends the game, which has paid 78."""

    observation_space, action_space = gym.spaces.Box(0, 99, (1,)), gym.spaces.Discrete(2)
    t = 0

    @property
    def ale(self):
        return types.SimpleNamespace(lives=lambda: 3 - self.t // 4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return np.float32([0]), {}

    def step(self, action):
        self.t += 1
        return np.float32([self.t]), float(self.t), self.t >= 12, False, {}


def by_hand(env, policy, seed):
    """The return and length of one episode."""
    observation, _ = env.reset(seed=seed)
    total, length, over = 0.0, 0, False
    while not over:
        observation, reward, *ends, _ = env.step(policy(observation))
        total, length, over = total + float(reward), length + 1, any(ends)
    return total, length


def verdict(source):
    """Whether the evaluations' env was nbviz's copy, and whether it is the task that is trained."""
    check = internal(getattr(source, "history", source)).env_check
    return check.copied, check.same


def legend(run):
    [axes] = [axes for axes in run.figure.axes if axes.get_title() == "Return"]
    return [label.get_text() for label in axes.get_legend().get_texts()]
