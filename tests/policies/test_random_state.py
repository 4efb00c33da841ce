import dataclasses
import functools
import importlib
import random
import sys
import weakref
from collections import deque
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn

from nbviz import Evaluator
from nbviz.core.random_state import isolated, seed_globals

FIRST_DRAW = np.random.default_rng(0).random()


def evaluate(policy):
    Evaluator(policy, "CartPole-v1", episodes=1).evaluate()


def coin(rng):
    return int(rng.random() < 0.5)


def in_a_slot(rng):
    class Policy:
        __slots__ = ("__rng",)

        def __init__(self, given):
            self.__rng = given

        def __call__(self, _):
            return coin(self.__rng)

    return Policy(rng)


def in_a_base_class(rng):
    class Base:
        shared = rng

    class Policy(Base):
        def act(self, _):
            return coin(self.shared)

    return Policy()


def in_a_static_method(rng):
    class Policy:
        @staticmethod
        def __call__(_):
            return coin(rng)

    return Policy()


def in_a_dataclass(rng):
    held = dataclasses.make_dataclass("Settings", ["rng"], slots=True, frozen=True)(rng)
    return lambda _: coin(held.rng)


def in_a_deep_layer(rng):
    class Noise(nn.Module):
        def forward(self, batch):
            return batch[:, :2] + self.rng.random()

    net = Noise()
    net.rng = rng
    for _ in range(12):
        net = nn.Sequential(net)
    return net


def in_a_forward_hook(rng):
    net = nn.Linear(4, 2)
    net.register_forward_hook(lambda _, __, output: output + rng.random())
    return net


def behind_a_large_table(rng):
    table = [[(row, column) for row in range(150)] for column in range(150)]
    held = SimpleNamespace(table=table, inner=SimpleNamespace(more={"rng": [rng]}))
    return lambda _: coin(held.inner.more["rng"][0])


PLACES = {
    "keyword default": lambda rng: lambda _, *, own=rng: coin(own),
    "closure": lambda rng: lambda _: coin(rng),
    "decorated": lambda rng: torch.no_grad()(lambda _: coin(rng)),
    "partial": lambda rng: functools.partial(lambda _, own: coin(own), own=rng),
    "bound method": lambda rng: lambda _, draw=rng.random: int(draw() < 0.5),
    "deque": lambda rng: lambda _, held=deque([rng]): coin(held[0]),
    "set": lambda rng: lambda _, held=frozenset([rng]): coin(*held),
    "long list": lambda rng: lambda _, held=(rng,) * 500: coin(held[-1]),
}
for place in (in_a_slot, in_a_base_class, in_a_static_method, in_a_dataclass):
    PLACES[place.__name__] = place
for place in (in_a_deep_layer, in_a_forward_hook, behind_a_large_table):
    PLACES[place.__name__] = place


@pytest.mark.parametrize("place", PLACES)
def test_a_generator_is_left_alone_in(place):
    rng = np.random.default_rng(0)
    evaluate(PLACES[place](rng))
    assert rng.random() == FIRST_DRAW


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("make", "draw"),
    [
        (lambda: np.random.PCG64(0), lambda bits: bits.random_raw()),
        (lambda: np.random.RandomState(np.random.PCG64(0)), lambda rng: rng.randint(10**9)),
        (lambda: random.Random(0), lambda rng: rng.randrange(10**9)),
        (lambda: torch.Generator().manual_seed(0), lambda g: torch.randint(10**9, (), generator=g)),
    ],
)
def test_each_kind_of_generator_is_left_alone(make, draw):
    rng = make()
    evaluate(lambda _: int(draw(rng)) % 2)
    assert draw(rng) == draw(make())


HELPERS = """
import numpy as np
rng = np.random.default_rng(0)
def act():
    return int(rng.integers(2))
"""


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    (tmp_path / "my_project").mkdir()
    (tmp_path / "my_project" / "helpers.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("my_project.helpers")
    del sys.modules["my_project.helpers"], sys.modules["my_project"]


@pytest.mark.parametrize(
    "cell",
    [
        "from my_project import helpers\npolicy = lambda _: helpers.rng.integers(2)",
        "import my_project.helpers\npolicy = lambda _: my_project.helpers.act()",
        "from my_project.helpers import act\npolicy = lambda _: act()",
        "def policy(_):\n from my_project.helpers import act\n return act()",
        "from my_project import helpers\nheld = [helpers]\npolicy = lambda _: held[0].act()",
    ],
)
def test_the_generator_of_a_users_module_is_left_alone(helpers, cell):
    exec(cell, notebook := {"__name__": "__main__"})
    evaluate(notebook["policy"])
    assert helpers.rng.random() == FIRST_DRAW


def test_the_action_space_of_an_env_is_left_alone():
    env, twin = gym.make("CartPole-v1"), gym.make("CartPole-v1")
    env.action_space.seed(0), twin.action_space.seed(0)
    evaluate(lambda _: env.action_space.sample())
    assert env.action_space.np_random.random() == twin.action_space.np_random.random()


def test_copying_runs_none_of_the_users_code_and_survives_a_dead_proxy():
    class Touchy:
        def __getattribute__(self, name):
            raise RuntimeError(name)

    rng = np.random.default_rng(0)
    held = [Touchy(), weakref.proxy(Touchy()), random.SystemRandom(), rng]
    evaluate(lambda _: coin(held[-1]))
    assert rng.random() == FIRST_DRAW


@pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs an Apple GPU")
def test_an_apple_gpus_state_is_seeded_and_put_back():
    draws = []
    for seed in (1, 2):
        torch.mps.manual_seed(seed)
        before = torch.mps.get_rng_state()
        with isolated():
            seed_globals(0)
            draws.append(torch.rand(1, device="mps").item())
        assert torch.mps.get_rng_state().equal(before)
    assert draws[0] == draws[1]
