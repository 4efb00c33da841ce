"""The env that train evaluates on must show its own state, never the training env's."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers

import nbviz

PLACES = spaces.Box(0, 9, (1,))


class Walk(gym.Env):
    observation_space, action_space = PLACES, spaces.Discrete(2)
    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode=None):
        self.render_mode, self.x = render_mode, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0
        return np.float32([self.x]), {}

    def step(self, action):
        self.x += 1
        return np.float32([self.x]), 1.0, self.x == 3, False, {}

    def render(self):
        return np.full((2, 2, 3), self.x, dtype=np.uint8)


class Looker:
    def __init__(self, env):
        self.env, self.seen = env, []

    def act(self, observation):
        self.seen.append(np.max(observation))
        return 0

    def learn(self, run):
        pass


@pytest.fixture(autouse=True)
def _registered():
    gym.register("Walk-v0", Walk)
    yield
    del gym.registry["Walk-v0"]


def closure(base):
    return wrappers.TransformObservation(base, lambda _: np.float32([base.unwrapped.x]), PLACES)


def in_a_notebook(base):
    cell = {"base": base, "np": np}
    read = eval("lambda _: np.float32([base.unwrapped.x])", cell)
    return wrappers.TransformObservation(base, read, PLACES)


@pytest.mark.parametrize("make", [Walk, lambda mode: gym.make("Walk-v0", render_mode=mode)])
@pytest.mark.parametrize(
    "wrap", [wrappers.AddRenderObservation, wrappers.FlattenObservation, closure, in_a_notebook]
)
def test_a_wrappers_function_reads_the_evaluation_env(make, wrap):
    agent = Looker(wrap(make("rgb_array")))
    nbviz.train(agent, total_steps=1, eval_episodes=1, show=False)
    assert agent.seen == [0, 1, 2]
    assert agent.env.unwrapped.x == 0


def test_a_function_that_cannot_be_turned_to_the_copy_asks_for_eval_env():
    held = {"env": Walk()}
    env = wrappers.TransformObservation(held["env"], lambda _: np.float32([held["env"].x]), PLACES)
    with pytest.raises(ValueError, match=r"reading the original.*eval_env="):
        nbviz.train(Looker(env), total_steps=1, show=False)
