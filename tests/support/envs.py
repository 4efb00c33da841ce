"""Small envs whose results can be worked out by hand."""

import gymnasium as gym
import numpy as np


class Countdown(gym.Env):
    """Episodes take their lengths from ``lengths`` in turn. Step k of an episode pays k."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 50}  # noqa: RUF012

    def __init__(self, lengths=(3,), render_mode=None, picture=None):
        self.observation_space = gym.spaces.Box(0, np.inf, (1,))
        self.action_space = gym.spaces.Discrete(2)
        self.lengths, self.render_mode, self.picture = lengths, render_mode, picture
        self.ended = self.t = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.t += 1
        over = self.t >= self.lengths[self.ended % len(self.lengths)]
        self.ended += over
        return np.full(1, self.t, np.float32), float(self.t), over, False, {"score": 100 + self.t}

    def render(self):
        if self.picture is not None:
            return self.picture
        return np.full((20, 30, 3), self.t % 256, np.uint8)


class Unseen(Countdown):
    """It renders nothing, so a run on it starts no worker."""

    metadata = {"render_modes": []}  # noqa: RUF012
    render = gym.Env.render


def drive(env, steps):
    """Take ``steps`` steps of a single env, always with action 0."""
    env.reset(seed=0)
    for _ in range(steps):
        if any(env.step(0)[2:4]):
            env.reset()
