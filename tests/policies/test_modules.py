import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

import nbviz
from nbviz import Evaluator
from nbviz.policies.torch_module import ModulePolicy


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
    assert episode.reasons["scores"].tolist() == [[0.5, 2.0]]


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

    assert play(Net(), NESTED, NESTED_POINT).reasons["scores"].tolist() == [[4.5, 7.0]]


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
    assert episode.reasons["scores"].tolist() == [row]


def test_inputs_go_to_the_modules_device(play):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.empty(1, device="meta"))

        def forward(self, batch):
            seen.extend(part.device.type for part in (batch["place"], *batch["rest"]))
            return torch.zeros(len(batch["place"]), 2)

    seen = []
    play(Net(), NESTED, NESTED_POINT)
    assert set(seen) == {"meta"}


def test_outputs_that_fit_no_action_are_refused(play):
    with pytest.raises(ValueError, match=r"gave 5 outputs, which do not fit Discrete\(2\)"):
        play(nn.Linear(2, 5), BOX, POINT)


def compiled_in_place(net, example):
    net.compile(backend="eager")
    return net


FORMS = {
    "compiled": lambda net, example: torch.compile(net, backend="eager"),
    "compiled in place": compiled_in_place,
    "scripted": lambda net, example: torch.jit.script(net),
    "traced": lambda net, example: torch.jit.trace(net, example, check_trace=False),
    "frozen": lambda net, example: torch.jit.freeze(torch.jit.script(net.eval())),
    "exported": lambda net, example: torch.export.export(net, (example,)).module(),
}


@pytest.fixture(params=FORMS)
def convert(request):
    torch.compiler.reset()
    return FORMS[request.param]


@pytest.mark.parametrize("through_lambda", [False, True])
def test_a_converted_module_plays_as_the_original_and_keeps_its_modes(convert, through_lambda):
    net = nn.Sequential(nn.Linear(4, 2, bias=False), nn.Tanh())
    net[0].weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 0]])
    right = Evaluator(lambda o: int(o[2] > 0), "CartPole-v1", episodes=1).evaluate().lengths[0]
    module = convert(net, torch.zeros(1, 4))
    modes = [getattr(part, "training", None) for part in module.modules()]
    policy = (lambda o: module(torch.tensor(o)[None]).argmax()) if through_lambda else module
    assert Evaluator(policy, "CartPole-v1", episodes=1).evaluate().lengths[0] == right
    assert len(nbviz.play(policy, "CartPole-v1", seed=0).episodes[0]) == right
    assert [getattr(part, "training", None) for part in module.modules()] == modes


def test_a_converted_stack_of_layers_gets_one_flat_row_of_its_dtype(play, convert):
    module = convert(identity(3).double(), torch.zeros(1, 3).double())
    episode = play(module, spaces.Discrete(3), 1, spaces.Discrete(3))
    assert episode.reasons["scores"].tolist() == [[0, 1, 0]]


def test_only_a_module_with_no_graph_in_it_takes_batches(convert):
    env, module = OneStep(BOX, POINT), convert(identity(2), torch.zeros(1, 2))
    assert ModulePolicy(identity(2), env).takes_batches
    assert not ModulePolicy(module, env).takes_batches
    assert not ModulePolicy(nn.Sequential(nn.Tanh(), module), env).takes_batches


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("form", ["traced", "exported"])
@pytest.mark.parametrize("fixed", [1, 2])
def test_a_module_fixed_to_one_batch_size_answers_any(form, fixed):
    class Net(nn.Module):
        def forward(self, batch):
            return 2 * batch.view(len(batch), 2)

    policy = ModulePolicy(FORMS[form](Net(), torch.zeros(fixed, 2)), OneStep(BOX, POINT))
    assert policy(POINT).scores.tolist() == [1, 4]
    scores = policy.on_batch(np.arange(6).reshape(3, 2), 3).scores
    assert scores.tolist() == [[0, 2], [4, 6], [8, 10]]


def test_a_converted_modules_batch_norm_learns_nothing(play, convert):
    net = nn.Sequential(nn.BatchNorm1d(1), nn.Flatten())
    module = convert(net, torch.zeros(1, 1, 2))
    before = copy.deepcopy(module.state_dict())
    play(module, spaces.Box(-9, 9, (1, 2)), POINT[None])
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)


def test_a_modules_own_switch_of_mode_is_used_both_ways(play):
    class Noisy(nn.Module):
        noise = 5

        def train(self, mode=True):
            self.noise = 5 * mode
            return super().train(mode)

        def forward(self, batch):
            return batch + self.noise

    net = nn.Sequential(Noisy())
    assert play(net, BOX, POINT).reasons["scores"].tolist() == [[0.5, 2]]
    assert net[0].noise == 5


def test_a_train_method_that_learns_is_not_called(play):
    class Agent(nn.Sequential):
        def train(self, batch):
            raise AssertionError("It was made to learn.")

    assert play(Agent(nn.Dropout(1.0)), BOX, POINT).reasons["scores"].tolist() == [[0.5, 2]]


class ActorCritic(nn.Module):
    def get_action_and_value(self, batch):
        return batch.argmax(), batch.sum()


@pytest.mark.parametrize("make", [ActorCritic, nn.ModuleDict])
@pytest.mark.parametrize("wrap", [lambda net, _: net, FORMS["compiled"], FORMS["scripted"]])
def test_a_module_with_no_forward_is_refused(make, wrap):
    with pytest.raises(TypeError, match=f"{make.__name__} has no forward.*Pass a function"):
        Evaluator(wrap(make(), None), "CartPole-v1")


@pytest.mark.parametrize(
    ("answer", "name"),
    [(lambda x: (x, x), "tuple"), (torch.distributions.Categorical, "Categorical")],
)
def test_an_output_that_is_not_one_tensor_is_refused(play, answer, name):
    class Net(nn.Module):
        def forward(self, batch):
            return answer(batch)

    with pytest.raises(TypeError, match=f"Net returned a {name}.*Pass a function"):
        play(Net(), BOX, POINT)


def test_a_flipped_and_transposed_image_can_be_viewed_as_a_row(play):
    class Net(nn.Module):
        def forward(self, batch):
            return batch.view(len(batch), -1)

    image = np.array([[1, 2], [3, 4]], np.uint8)[::-1].T
    episode = play(Net(), spaces.Box(0, 9, (2, 2), np.uint8), image, spaces.Discrete(4))
    assert episode.reasons["scores"].tolist() == [[3, 1, 4, 2]]


def test_inputs_follow_a_module_that_is_changed_between_evaluations():
    class Net(nn.Module):
        def forward(self, batch):
            seen.append((batch.device.type, batch.dtype))
            return torch.zeros(1, 2)

    net, seen = Net(), []
    net.first = nn.Linear(2, 2)
    evaluator = Evaluator(net, OneStep(BOX, POINT), episodes=1)
    evaluator.evaluate()
    net.to("meta", torch.float64)
    evaluator.evaluate()
    del net.first
    net.second = nn.Linear(2, 2).half()
    evaluator.evaluate()
    assert seen == [("cpu", torch.float32), ("meta", torch.float64), ("cpu", torch.float16)]
