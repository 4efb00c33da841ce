"""An env whose scenarios are the options of its reset, and a run on it against baselines."""

import gymnasium as gym
import numpy as np

import nbviz

WEEKS = {"a": 2.0, "b": -1.0, "c": 0.0, "d": 4.0}
"""The price in each."""


class Weeks(gym.Env):
    """Five steps, each of which pays the action times the week's price. It renders nothing."""

    observation_space = gym.spaces.Box(-9, 9, (2,))
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.price = WEEKS[options["week"] if options else "a"]
        self.day = 0
        return np.float32([self.day, self.price]), {}

    def step(self, action):
        self.day += 1
        observation = np.float32([self.day, self.price])
        return observation, action * self.price, self.day == 5, False, {"price": self.price}


def weekly(actions, **options):
    """A run whose evaluation at step ``100 * k`` always takes ``actions[k]``."""

    def policy(observation):
        return actions[run.step // 100]

    options.setdefault("baseline", {"one": lambda _: 1, "idle": lambda _: 0})
    scenarios = [{"week": week} for week in WEEKS]
    evaluator = nbviz.Evaluator(policy, Weeks(), every_steps=100, scenarios=scenarios)
    run = nbviz.Run(evaluator=evaluator, show=False, **options)
    with run:
        for _ in actions[1:]:
            run.advance(100)
    return run
