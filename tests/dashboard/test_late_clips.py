"""Clips that are rendered after their run has ended."""

import json
import os
import time

import gymnasium as gym
import ipywidgets
import numpy as np
from support.jobs import until

import nbviz
from nbviz.core.internal import internal


def test_each_is_shown_as_it_comes():
    trainer = os.getpid()

    class Slow(gym.Env):
        """In the worker, a clip takes longer than the pause between two showings."""

        metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
        observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(3)
        render_mode = "rgb_array"

        def reset(self, seed=None, options=None):
            return 0, {}

        def step(self, action):
            return 0, float(action), True, False, {}

        def render(self):
            time.sleep(0 if os.getpid() == trainer else 1.5)
            return np.zeros((8, 8, 3), np.uint8)

    action = [0]
    evaluator = nbviz.Evaluator(lambda _: action[0], Slow, episodes=1, every_steps=1)
    with nbviz.Run(evaluator=evaluator, output=ipywidgets.Output()) as run:
        for action[0] in (1, 2):
            run.advance(1)
    widget, seen = internal(run).dashboard.place._widget, []
    deadline = time.monotonic() + 120
    while not seen or seen[-1][1]:
        assert time.monotonic() < deadline
        coming = json.loads(widget.channel0)["head"]["clips_coming"]
        seen.append((widget.channel3.count("data:video/mp4"), coming))
        time.sleep(0.02)
    assert {count for count, coming in seen if coming} - {0, 3}
    until(lambda: widget.channel3.count("data:video/mp4") == 3)  # They are set after the state.
