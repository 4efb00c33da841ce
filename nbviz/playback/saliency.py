"""How much the chosen action depends on each number that the policy is given."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from gymnasium import spaces

from nbviz.core.arrays import Array, Floats
from nbviz.core.numbers import to_numpy
from nbviz.core.random_state import isolated
from nbviz.envs.api import AnyEnv, spaces_of
from nbviz.policies.adapters import AgentPolicy
from nbviz.policies.inspection import Path, inspector_for, parts, rebuilt
from nbviz.policies.isolation import is_module

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

_Change: TypeAlias = Callable[[Path, Array], float]
"""How far the explained quantity moves when one part of the observation gets other values."""

_MOST_PROBES = 1_024
"""Of one part, with no gradients to go by. Beyond that, pixels are nudged in squares."""
_MOST_VALUES = 16
"""Of a discrete feature, that are tried in place of its own."""
_NUDGE = 1e-2
_NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def check_saliency(policy: object, env: AnyEnv) -> None:
    Saliency(policy, env)


class Saliency:
    """Measures the chosen action's lead over the mean of the others, or a continuous action.

    A continuous input gets the size of the gradient. A discrete one has none, so it gets the mean
    change when it takes its other values.

    Attributes:
        discrete: The parts of the observation that are of the second kind.
        method: A few words for the picture.
    """

    def __init__(self, policy: Any, env: AnyEnv) -> None:
        inspector = inspector_for(policy, env)
        self._actions = spaces_of(env)[1]
        self._spaces = {at: one for at, one in parts(inspector.space) if isinstance(one, _NUMERIC)}
        self.discrete = {at for at, one in self._spaces.items() if not isinstance(one, spaces.Box)}
        self._module = policy.module if is_module(getattr(policy, "module", None)) else None
        self._network = inspector.network()
        self._agent: Any = None
        if self._module is not None and hasattr(policy, "inputs"):
            self._network = lambda batch: policy.module(policy.inputs(batch, batched=True))
        elif isinstance(policy, AgentPolicy) and _is_built_in(policy.agent):
            self._agent = policy.agent
        elif self._network is None:
            raise TypeError(
                "Saliency needs one agent on a Gymnasium env: a torch module, a built-in agent, or "
                "a Stable-Baselines3 model that is not recurrent. Pass the network itself, and not "
                "a function that calls it."
            )
        kinds = ["input gradient"] * (len(self.discrete) < len(self._spaces))
        self.method = " and ".join(kinds + ["trying other values"] * bool(self.discrete))

    def __call__(self, given: object, action: object) -> dict[Path, Floats]:
        """For each numeric part of ``given``, an array of its shape."""
        own = {path: to_numpy(part) for path, part in parts(given) if path in self._spaces}

        def outputs(changed: dict[Path, Array]) -> Floats:
            return self._outputs(given, own | changed)

        with isolated():
            usual = outputs({})
            weights = _weights(self._actions, action, usual.size)
            smooth = [path for path in own if path not in self.discrete]

            def change(path: Path, value: Array) -> float:
                return float(np.abs(weights @ (outputs({path: value}) - usual)).sum())

            found = {at: _swaps(change, at, own[at], self._spaces[at]) for at in self.discrete}
            if self._agent is not None:
                return found | {path: _nudges(change, path, own[path]) for path in smooth}
            return found | (self._gradients(given, own, smooth, weights) if smooth else {})

    def _outputs(self, given: object, leaves: dict[Path, Array]) -> Floats:
        if self._agent is None:
            output = to_numpy(self._forward(given, self._tensors(leaves)))
        else:
            decision = self._agent.act(rebuilt(given, {at: one[()] for at, one in leaves.items()}))
            output = decision.action if decision.q_values is None else decision.q_values
            if decision.probabilities is not None:  # Their logarithms differ as the logits do.
                output = np.log(np.maximum(decision.probabilities, 1e-38))
        return np.ravel(output).astype(np.float64)

    def _gradients(
        self, given: object, leaves: dict[Path, Array], wanted: list[Path], weights: Floats
    ) -> dict[Path, Floats]:
        """By ``autograd.grad``, which adds nothing to the weights' ``grad``."""
        import torch

        found = {path: np.zeros(leaves[path].shape) for path in wanted}
        with torch.inference_mode(False), torch.enable_grad():
            tensors = self._tensors(leaves)
            inputs = [tensors[path].requires_grad_() for path in wanted]
            output = self._forward(given, tensors).reshape(-1)
            if not output.requires_grad:
                raise ValueError("no gradient leads from the network's output back to its input")
            for row in torch.as_tensor(weights, dtype=output.dtype, device=output.device):
                each = torch.autograd.grad(
                    output, inputs, row, retain_graph=True, allow_unused=True
                )
                for path, gradient in zip(wanted, each, strict=True):
                    found[path] += 0 if gradient is None else np.abs(to_numpy(gradient)[0])
        return found

    def _tensors(self, leaves: dict[Path, Array]) -> dict[Path, Tensor]:
        torch = sys.modules["torch"]
        return {
            path: torch.from_numpy(
                np.array(part[None], np.int64 if path in self.discrete else np.float32, order="C")
            )
            for path, part in leaves.items()
        }

    def _forward(self, given: object, tensors: dict[Path, Tensor]) -> Tensor:
        assert self._network is not None
        with _attributes_kept(self._module):
            output: Tensor = self._network(rebuilt(given, tensors))
        return output


def _is_built_in(agent: object) -> bool:
    """Its ``act`` changes nothing, so it may be asked many times."""
    return str(getattr(getattr(agent, "act", None), "__module__", "")).startswith("nbviz.")


@contextmanager
def _attributes_kept(module: Module | None) -> Iterator[None]:
    """A module may keep a recurrent state, which one more pass must not move on."""
    layers = [] if module is None else list(module.modules())
    tables = [table for one in layers for table in (vars(one), vars(one).get("_buffers"))]
    saved = [(table, dict(table)) for table in tables if isinstance(table, dict)]
    try:
        yield
    finally:
        for table, before in saved:
            table.clear()
            table.update(before)


def _weights(space: object, action: object, outputs: int) -> Floats:
    """A row for each quantity to explain, as a sum over the network's outputs."""
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return np.eye(outputs)
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    rows = np.zeros((len(sizes), outputs))
    chosen = to_numpy(action).ravel() - np.ravel(space.start)
    for row, first, size, index in zip(rows, sizes.cumsum() - sizes, sizes, chosen, strict=True):
        row[first : first + size] = -1 / max(size - 1, 1)
        row[first + index] = 1
    return rows


def _swaps(change: _Change, path: Path, own: Array, space: Any) -> Floats:
    sizes = 2 if isinstance(space, spaces.MultiBinary) else getattr(space, "nvec", None)
    counts = np.broadcast_to(space.n if sizes is None else sizes, own.shape)
    starts = np.broadcast_to(getattr(space, "start", 0), own.shape)
    found = np.zeros(own.shape)
    for index in np.ndindex(own.shape):
        count = int(counts[index])
        values = np.linspace(0, count - 1, min(count, _MOST_VALUES)).round()
        changes = []
        for value in set(values + starts[index]) - {own[index]}:
            other = own.copy()
            other[index] = value
            changes.append(change(path, other))
        found[index] = np.mean(changes or [0.0])
    return found


def _nudges(change: _Change, path: Path, own: Array) -> Floats:
    """The gradient by finite differences."""
    values = own.astype(np.float64)
    found = np.zeros(own.shape)
    side = 1
    while np.prod([-(-length // side) for length in own.shape]) > _MOST_PROBES:
        side += 1
    for corner in np.ndindex(*(-(-length // side) for length in own.shape)):
        block = tuple(slice(place * side, (place + 1) * side) for place in corner)
        size = _NUDGE * max(float(np.abs(values[block]).max()), 0.1)
        other = values.copy()
        other[block] += size
        found[block] = change(path, other) / size / np.size(values[block])
    return found
