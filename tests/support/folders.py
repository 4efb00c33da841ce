"""For the tests of run folders."""

import json

import pandas as pd

from support.envs import Countdown


def assert_same_tables(found, expected):
    for name in ("episodes", "metrics", "evaluations"):
        tables = (getattr(history, name) for history in (found, expected))
        pd.testing.assert_frame_equal(*tables, check_exact=True)


class Counter:
    """An agent whose one weight is the number of steps that it has learned from."""

    def __init__(self, after_step=lambda run: None):
        self.env, self.seen, self._after_step = Countdown((5,)), 0, after_step

    def act(self, observation):
        return 0

    def learn(self, run):
        env = run.watch(self.env)
        env.reset()
        for _ in run.steps():
            self.seen += 1
            run.log(seen=self.seen, step=run.step + 1)
            if env.step(0)[2]:
                env.reset()
            self._after_step(run)

    def save(self, path):
        path.write_text(json.dumps(self.seen))

    def load(self, path):
        self.seen = json.loads(path.read_text())
