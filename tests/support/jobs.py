"""Agents for jobs, which start quickly and need no worker for clips."""

import time

from support.envs import Unseen
from support.folders import Counter


def counter(pause=0.0, after_step=lambda run: None):
    """It learns for ``pause`` seconds a step."""
    agent = Counter(lambda run: (time.sleep(pause), after_step(run)))
    agent.env = Unseen((5,))
    return agent


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never came true."
        time.sleep(0.05)
    return result


def steps_of(job):
    return len(job.history.metrics.query("name == 'seen'"))
