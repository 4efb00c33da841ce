"""What a second evaluation set costs: ``python -m benchmarks.sets``.

The same training with no evaluations, one set and two, in a real kernel, shown and with a folder.
Each set is ten episodes of an env that is written here over a pandas table. The agent learns
nothing, so that its own time hides none of nbviz's. Each figure is the median CPU time of the
kernel, with all its threads, in seven trainings that take turns.
"""

import statistics
import tempfile
import time

import gymnasium as gym
import numpy as np
import pandas as pd

import nbviz
from benchmarks.kernel import in_kernel

REPEATS, DAYS = 7, 200


class Market(gym.Env):
    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self):
        self.table = pd.DataFrame({"change": np.random.default_rng(0).normal(size=21 * DAYS)})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day = DAYS * (options or {"period": 0})["period"]
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.day += 1
        change = self.table.change.iloc[self.day]
        return np.float32([change]), action * change, self.day % DAYS == 0, False, {}


class Follower:
    def __init__(self):
        self.env = Market()

    def act(self, observation):
        return int(observation[0] > 0)

    def learn(self, run):
        env = run.watch(self.env)
        observation, _ = env.reset()
        for _ in run.steps():
            observation, _, over, *_ = env.step(self.act(observation))
            if over:
                observation, _ = env.reset()

    def save(self, path):
        path.write_text("")

    def load(self, path):
        pass


def seconds(sets):
    periods = [{"period": period} for period in range(20)]
    scenarios = dict([("train", periods[:10]), ("test", periods[10:])][:sets])
    options = {"eval_scenarios": scenarios} if sets else {"eval_episodes": 0}
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        nbviz.train(Follower(), total_steps=2_000, directory=folder, **options)
        return time.process_time() - start


def measure():
    seconds(2)  # Imports.
    rounds = [[seconds(sets) for sets in range(3)] for _ in range(REPEATS)]
    none, one, two = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"no set {none:.2f} s; the first adds {one - none:.2f} s and the second {two - one:.2f} s, "
        f"which is {(two - one) / (one - none):.2f} times as much"
    )


if __name__ == "__main__":
    in_kernel("benchmarks.sets")
