"""Whether a long run's memory grows: ``python -m benchmarks.memory``.

Each figure is the memory that Python and numpy still hold at the end, by tracemalloc, for a run and
for one ten times as long. The env has Hopper's sizes and episodes of 1,000 steps.
"""

import gc
import tempfile
import tracemalloc

import gymnasium as gym
import numpy as np
import torch

import nbviz


class Walker(gym.Env):
    observation_space, action_space = gym.spaces.Box(-9, 9, (11,)), gym.spaces.Box(-1, 1, (3,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(11, np.float32), {}

    def step(self, action):
        return self.np_random.random(11, np.float32), 1.0, False, False, {}


def held():
    gc.collect()
    return tracemalloc.get_traced_memory()[0] / 1e6


def evaluations(count):
    evaluator = nbviz.Evaluator(torch.nn.Linear(11, 3), Walker, max_steps=1000)
    with tempfile.TemporaryDirectory() as folder:
        with nbviz.Run(evaluator=evaluator, directory=folder, show=False) as run:
            for _ in range(count - 1):
                run.evaluate()
        return held()


def endless_episode(steps):
    with nbviz.Run([nbviz.plot.Actions()], show=False) as run:
        env = run.watch(Walker())
        env.reset()
        for _ in range(steps):
            env.step(np.zeros(3, np.float32))
        return held()


if __name__ == "__main__":
    for work, size in ((evaluations, 4), (endless_episode, 50_000)):
        work(2)  # So that imports are not counted.
        figures = []
        for times in (1, 10):
            tracemalloc.start()
            figures.append(f"{size * times:,}: {work(size * times):.2f} MB")
            tracemalloc.stop()
        print(work.__name__, *figures, sep="; ")
