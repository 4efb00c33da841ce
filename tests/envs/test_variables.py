"""State that an env or a policy keeps in variables of its code, and not in attributes."""

import array
import io
import itertools
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pygame
import pytest
import torch

import nbviz


class Paying(gym.Env):
    """Two steps, each of which pays what ``pay`` gives for its action."""

    observation_space, action_space = gym.spaces.Discrete(3), gym.spaces.Discrete(99)

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return 0, {}

    def step(self, action):
        self.t += 1
        return self.t, float(self.pay(action)), self.t == 2, False, {}

    def pay(self, action):
        return action


def first_item(items):
    def count():
        with torch.no_grad():
            items[0] += 1
        return int(items[0])

    return count


def taking_from(iterator):
    return lambda: int(next(iterator))


def in_a_long_list():
    jobs = [{"done": 0} for _ in range(2_000)]

    def count():
        jobs[0]["done"] += 1
        return jobs[0]["done"]

    return count


def in_text():
    text = io.StringIO()
    return lambda: text.write("x") * text.tell()


def in_a_dataclass():
    @dataclass
    class Agent:
        count = 0

        def choose(self):
            Agent.count += 1
            return Agent.count

    return Agent().choose


def in_an_object_with_a_finaliser():
    class Agent:
        count = 0

        def choose(self):
            self.count += 1
            return self.count

        def __del__(self):
            pass

    return Agent().choose


COUNTERS = {
    "large array": lambda: first_item(np.zeros(100_000)),
    "masked array": lambda: first_item(np.ma.zeros(2)),
    "large tensor": lambda: first_item(torch.zeros(100_000)),
    "parameter": lambda: first_item(torch.nn.Parameter(torch.zeros(2))),
    "bytearray": lambda: first_item(bytearray(2)),
    "array": lambda: first_item(array.array("d", [0])),
    "rect": lambda: first_item(pygame.Rect(0, 0, 1, 1)),
    "map": lambda: taking_from(map(sum, zip(itertools.count(1), itertools.repeat(0)))),
    "chain": lambda: taking_from(itertools.chain([1], range(2, 99))),
    "text": in_text,
    "dataclass": in_a_dataclass,
    "finaliser": in_an_object_with_a_finaliser,
}


def scores(env, policy=lambda _: 0):
    with nbviz.Run(evaluator=nbviz.Evaluator(policy, episodes=1), show=False) as run:
        run.watch(env)
        run.advance()
    return run.history.evaluations.return_mean.tolist()


def paying(count):
    class Counting(Paying):
        def pay(self, action):
            return count()

    return Counting()


@pytest.mark.parametrize("make", [*COUNTERS.values(), in_a_long_list], ids=[*COUNTERS, "long list"])
def test_each_copy_of_an_env_counts_from_the_same_place(make):
    count = make()
    assert (scores(paying(count)), count()) == ([1 + 2] * 2, 1)


@pytest.mark.parametrize("kind", COUNTERS)
def test_each_copy_of_a_policy_counts_from_where_the_policy_is(kind):
    count = COUNTERS[kind]()
    assert count() == 1
    assert (scores(Paying(), lambda _: count()), count()) == ([2 + 3] * 2, 2)


def test_a_copy_reads_a_file_from_the_same_place(tmp_path):
    (tmp_path / "prices").write_text("1\n2\n3\n")
    with (tmp_path / "prices").open() as file:
        file.readline()
        assert (scores(paying(file.readline)), file.readline()) == ([2 + 3] * 2, "2\n")


@pytest.mark.parametrize("user", ["env", "policy"])
def test_a_generator_has_no_copy_and_loses_no_item(user):
    count = taking_from(number for number in range(9))
    with pytest.raises(ValueError, match=r"cannot copy <generator.*eval_episodes=0"):
        scores(paying(count)) if user == "env" else scores(Paying(), lambda _: count())
    assert count() == 0


def test_an_env_is_told_that_it_may_only_read_a_huge_variable():
    with pytest.raises(ValueError, match="make it an attribute of the env"):
        scores(paying(first_item(np.zeros(5_000_000))))


def test_a_dataclass_of_the_copy_equals_one_of_the_original():
    @dataclass
    class Place:
        x: int

    places = [Place(1)] * 2_000  # The items of so long a list are shared.
    assert scores(Paying(), lambda _: (places[0] == Place(1)) + (Place(2) != places[0])) == [4, 4]


def test_a_constructor_that_runs_again_changes_neither_its_arguments_nor_its_class():
    class Scaling(Paying):
        metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
        made = 0

        def __init__(self, prices, render_mode=None):
            Scaling.made += 1
            prices *= 2
            self.prices, self.render_mode = prices, render_mode

        def pay(self, action):
            return self.prices[0]

    spec = gym.envs.registration.EnvSpec("Scaling-v0", Scaling)
    env = gym.make(spec, prices=(prices := np.ones(1)))
    assert (scores(env), prices[0], Scaling.made) == ([4, 4], 2, 1)


def test_an_env_may_hold_a_tensor_that_a_network_gave():
    env = Paying()
    env.latent = torch.ones(1, requires_grad=True) * 2
    assert scores(env, lambda _: 3) == [6, 6]
