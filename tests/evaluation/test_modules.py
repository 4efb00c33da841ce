import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

from nbviz import Evaluator


class OneStep(gym.Env):
    def __init__(self, observation_space, observation, action_space=None):
        self.observation_space, self.observation = observation_space, observation
        self.action_space = action_space or spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return self.observation, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observation, 1.0, True, False, {}


@pytest.fixture(params=["single", "vector"])
def play(request):
    def once(module, *arguments):
        def make():
            return OneStep(*arguments)

        env = make() if request.param == "single" else gym.vector.SyncVectorEnv([make] * 3)
        return Evaluator(module, env, episodes=2).evaluate().episodes[1]

    return once


def identity(width):
    layer = nn.Linear(width, width, bias=False)
    nn.init.eye_(layer.weight)
    return nn.Sequential(layer)


BOX = spaces.Box(-9, 9, (2,))
POINT = np.array([0.5, 2.0], np.float32)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_the_highest_score_is_the_action(play, dtype):
    episode = play(identity(2).to(dtype), BOX, POINT, spaces.Discrete(2, start=-1))
    assert episode.actions.tolist() == [0]
    assert episode._reasons["scores"].tolist() == [[0.5, 2.0]]


def test_continuous_outputs_are_clipped_to_the_space(play):
    assert play(identity(2), BOX, POINT, spaces.Box(-1, 1, (2,))).actions.tolist() == [[0.5, 1.0]]


def test_each_part_of_a_multi_discrete_action_has_its_own_scores(play):
    scores = np.array([1, 0, 0, 0, 3], np.float32)
    episode = play(identity(5), spaces.Box(0, 9, (5,)), scores, spaces.MultiDiscrete([2, 3]))
    assert episode.actions.tolist() == [[0, 2]]


NESTED = spaces.Dict(place=BOX, rest=spaces.Tuple([spaces.Discrete(3), BOX]))
NESTED_POINT = {"place": POINT, "rest": (2, -POINT)}


def test_a_modules_own_forward_gets_dicts_tuples_and_indices(play):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding.from_pretrained(torch.arange(6.0).reshape(3, 2))

        def forward(self, batch):
            index, other = batch["rest"]
            return self.table(index) + 2 * batch["place"] + other

    assert play(Net(), NESTED, NESTED_POINT)._reasons["scores"].tolist() == [[4.5, 7.0]]


@pytest.mark.parametrize(
    ("space", "observation", "row"),
    [
        (NESTED, NESTED_POINT, spaces.flatten(NESTED, NESTED_POINT).tolist()),
        (NESTED, NESTED_POINT, [0.5, 2, 2, -0.5, -2]),
        (spaces.Discrete(3, start=1), 2, [0, 1, 0]),
        (spaces.Box(0, 9, (2, 2), np.uint8), np.array([[1, 2], [3, 4]], np.uint8), [1, 2, 3, 4]),
    ],
)
def test_a_plain_stack_of_layers_gets_one_flat_row(play, space, observation, row):
    episode = play(identity(len(row)), space, observation, spaces.Discrete(len(row)))
    assert episode._reasons["scores"].tolist() == [row]


def test_inputs_go_to_the_modules_device(play):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight, self.seen = nn.Parameter(torch.empty(1, device="meta")), set()

        def forward(self, batch):
            self.seen |= {part.device.type for part in (batch["place"], *batch["rest"])}
            return torch.zeros(len(batch["place"]), 2)

    play(net := Net(), NESTED, NESTED_POINT)
    assert net.seen == {"meta"}


def test_outputs_that_fit_no_action_are_refused(play):
    with pytest.raises(ValueError, match=r"gave 5 outputs, which do not fit Discrete\(2\)"):
        play(nn.Linear(2, 5), BOX, POINT)
