"""``run.watch_model``: its numbers, and that it leaves no trace."""

import copy
import pickle

import pytest
import torch
from stable_baselines3 import PPO
from torch import nn
from torch.nn.modules import module as torch_modules
from torch.optim import optimizer as torch_optimizers

from nbviz import Run, agents, load
from nbviz.integrations.sb3 import SB3Callback


def hooks():
    kinds = (torch_modules._global_forward_hooks, torch_modules._global_forward_pre_hooks)
    kinds += (torch_optimizers._global_optimizer_pre_hooks,)
    kinds += (torch_optimizers._global_optimizer_post_hooks,)
    return sum(map(len, kinds)) + torch._C._len_torch_function_stack()


def firsts(run):
    return run.history.metrics.groupby("name").value.first()


def fit(run, network, optimizer, inputs, steps=1):
    for _ in range(steps):
        optimizer.zero_grad()
        network(inputs).square().mean().backward()
        optimizer.step()
        run.advance()


class Functional(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(3, 8), nn.Linear(8, 1)

    def forward(self, inputs):
        return self.last(self.first(inputs).relu())


@pytest.mark.parametrize("closure", [False, True])
def test_the_norms_are_those_worked_out_by_hand(closure):
    layer = nn.Linear(2, 1, bias=False)
    layer.weight.data = torch.tensor([[6.0, 8.0]])
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)

    def backward():
        layer(torch.tensor([[3.0, 4.0]])).sum().backward()

    with Run(show=False) as run:
        run.watch_model(layer)
        optimizer.step(backward if closure else backward())
    expected = {"model/grad_norm/Linear": 5.0, "model/update_ratio/Linear": 0.5 / 10}
    assert firsts(run).to_dict() == pytest.approx(expected)
    assert run.step == 0


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (Functional, (3,)),
        (lambda: nn.Sequential(nn.Linear(3, 8), nn.ReLU(inplace=True), nn.Linear(8, 1)), (3,)),
        (
            lambda: nn.Sequential(
                nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(32, 1)
            ),
            (1, 6, 6),
        ),
    ],
)
def test_three_dead_units_of_eight_are_counted(make, shape):
    torch.manual_seed(0)
    network = make()
    next(network.children()).bias.data = torch.tensor([-99.0] * 3 + [2.0] * 5)
    with Run(show=False) as run:
        run.watch_model(network)
        fit(run, network, torch.optim.Adam(network.parameters()), torch.randn(32, *shape))
    assert firsts(run).filter(like="dormant").tolist() == [3 / 8]


def test_it_samples_and_leaves_no_hooks_even_after_an_error(tmp_path):
    network, before = Functional(), hooks()
    plain = pickle.dumps(network)
    with pytest.raises(RuntimeError, match="shapes"), Run(directory=tmp_path, show=False) as run:
        run.watch_model(network)
        assert pickle.dumps(network) == plain
        fit(run, network, torch.optim.SGD(network.parameters(), 0.01), torch.randn(32, 3), 255)
        network(torch.randn(1, 5))
    assert hooks() == before
    counts = load(tmp_path).metrics.groupby("name").size()
    assert len(counts) == 5
    assert counts.between(8, 60).all()
    titles = [axes.get_title("left") or axes.get_title() for axes in run.figure.axes]
    assert len(titles) == 3


@pytest.mark.parametrize("kind", ["PPO", "DQN", "SB3"])
def test_the_weights_end_bit_identical(kind):
    weights = []
    for watched in (False, True):
        if kind == "SB3":
            agent = PPO("MlpPolicy", "CartPole-v1", seed=0, n_steps=128, n_epochs=2, device="cpu")
        else:
            agent = getattr(agents, kind)("CartPole-v1", seed=0, rollout_steps=128)
        with Run(total_steps=256, show=False) as run:
            if watched:
                run.watch_model(agent)
            if kind == "SB3":
                agent.learn(256, callback=SB3Callback(run))
            else:
                agent.learn(run)
        network = agent.policy if kind == "SB3" else agent.network
        weights.append(nn.utils.parameters_to_vector(network.parameters()))
    assert weights[0].equal(weights[1])
    assert len(firsts(run).filter(like="dormant")) == (2 if kind == "DQN" else 4)


def test_two_modules_keep_their_names_apart_and_one_that_is_never_updated_is_named():
    actor = Functional()
    critic, idle = copy.deepcopy(actor), nn.Linear(1, 1)
    with pytest.warns(UserWarning, match="no optimiser update this Linear"), Run(show=False) as run:
        for network in (actor, critic, actor, idle):
            run.watch_model(network)
        for network in (actor, critic):
            fit(run, network, torch.optim.SGD(network.parameters(), 0.1), torch.randn(32, 3))
    layers = [name.rpartition("/")[2] for name in firsts(run).filter(like="grad_norm").index]
    assert layers == ["Functional_2.first", "Functional_2.last", "first", "last"]


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_compiled_module_has_its_own_names_and_draws_no_warning():
    network = torch.compile(Functional(), backend="eager")
    with Run(show=False) as run:
        run.watch_model(network)
        fit(run, network, torch.optim.SGD(network.parameters(), 0.1), torch.randn(32, 3))
    assert firsts(run).filter(like="grad_norm").index.str[16:].tolist() == ["first", "last"]


def test_what_is_no_module_is_refused():
    with Run(show=False) as run, pytest.raises(TypeError, match="torch module"):
        run.watch_model(agents.QLearning("FrozenLake-v1"))
