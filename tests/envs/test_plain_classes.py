"""An object with ``reset`` and ``step`` is an env."""

import random

import numpy as np
import pytest
from gymnasium import spaces
from support.envs import drive
from torch import nn

import nbviz
from nbviz.core.internal import internal


class Corridor:
    """Has no spaces, no ``options``, no render mode and no ``close``."""

    def __init__(self, length=3):
        self.length = length

    def reset(self, seed=None):
        self.place = 0
        return self.place, {}

    def step(self, action):
        self.place += 1
        return self.place, action, self.place >= self.length, False, {}

    def render(self):
        return np.full((8, 8, 3), 40 * self.place, np.uint8)

    def __call__(self):
        raise AssertionError("An env is no factory.")


class Slotted:
    __slots__ = ("place",)
    length = 3
    reset, step, render = Corridor.reset, Corridor.step, Corridor.render


class Unseeded(Corridor):
    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def reset(self):
        self.place, self.length = 0, random.randint(2, 6)
        return np.float32([0]), {}

    def step(self, action):
        return np.float32([random.random()]), *super().step(action)[1:]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [Corridor, Slotted])
def test_it_is_watched_evaluated_on_a_checked_copy_and_replayed(kind, tmp_path):
    evaluator = nbviz.Evaluator(lambda place: place, episodes=2)
    with nbviz.Run(evaluator=evaluator, directory=tmp_path, show=False) as run:
        env = run.watch(kind())
        env.reset(0)
        for _ in range(3):
            env.step(2)
    assert run.history.episodes.episode_return.tolist() == [6]
    assert run.history.evaluations.return_mean.tolist() == [0 + 1 + 2] * 2
    assert internal(run.history).env_check.same
    assert nbviz.replay(run).episodes[0].clip.frames == 4
    assert run.figure.axes


@pytest.mark.parametrize("source", [Corridor(), Corridor, lambda: Corridor()])
def test_an_instance_a_class_or_a_factory_is_played(source):
    assert nbviz.play(lambda place: 2, source).episodes[0].episode_return == 6
    assert nbviz.Evaluator(lambda place: 2, source, episodes=1).evaluate().returns == [6]


def test_its_own_attributes_can_be_read_and_set_through_the_watched_env():
    own = Corridor()
    with nbviz.Run(show=False) as run:
        env = run.watch(own)
        env.length = 2
        drive(env, 4)
        assert (own.length, env.place) == (2, own.place)
    assert run.history.episodes.length.tolist() == [2, 2]


def test_one_that_draws_from_the_global_generator_repeats_and_takes_a_network():
    evaluator = nbviz.Evaluator(nn.Linear(1, 2), Unseeded(), episodes=5)
    first, second = evaluator.evaluate().lengths, evaluator.evaluate().lengths
    assert first.tolist() == second.tolist() == [random.Random(n).randint(2, 6) for n in range(5)]


def test_one_that_only_prints_plays_without_frames():
    env = type("Printing", (Corridor,), {"render": lambda self: None})()
    assert nbviz.play(lambda place: 0, env).episodes[0].why_no_frames


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"reset": lambda self, seed=None: 0}, "old gym API"),
        ({"step": lambda self, action: (0, 1, True, {})}, "old gym API"),
        ({"step": lambda self, action: (0, [1, 2], np.ones(2, bool), False, {})}, "several envs"),
        ({"step": lambda self, key, state, action: None, "__call__": None}, "not a Gymnasium env"),
        ({"num_envs": 2}, "not a Gymnasium env"),
    ],
)
def test_another_api_is_refused(changed, message):
    env = type("Other", (Corridor,), changed)()
    with nbviz.Run(show=False) as run, pytest.raises(TypeError, match=message):
        drive(run.watch(env), 2)


def test_a_network_needs_the_spaces():
    with pytest.raises((TypeError, ValueError), match="action_space"):
        nbviz.play(nn.Linear(1, 2), Corridor())
