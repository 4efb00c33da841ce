"""Plumbing that the torch agents share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate
from numpy.typing import NDArray
from torch import nn

from nbviz.agents import files

Vector: TypeAlias = NDArray[np.float32]

_NO_BOUND = 1e6
"""A bound this far out stands for none."""


class Features:
    """Observations as flat vectors: discrete parts one-hot, bounded parts scaled to -1..1."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        if not space.is_np_flattenable:
            raise TypeError(
                f"A network needs observations of a fixed size, and this env has {space}. "
                "Wrap it in gymnasium.wrappers.TransformObservation."
            )
        self._space, self._batch_space = space, batch_space(space)
        self.size = spaces.flatdim(space)
        self._middle, self._reach = np.zeros(self.size, np.float32), np.ones(self.size, np.float32)
        if isinstance(space, spaces.Box):
            low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
            bounded = (low > -_NO_BOUND) & (high < _NO_BOUND) & (low < high)
            self._middle[bounded] = (high[bounded] + low[bounded]) / 2
            self._reach[bounded] = (high[bounded] - low[bounded]) / 2

    def __call__(self, observation: object) -> Vector:
        if type(self._space) is not spaces.Box:
            return np.asarray(spaces.flatten(self._space, observation), np.float32)
        return (np.asarray(observation, np.float32).ravel() - self._middle) / self._reach

    def of_batch(self, observations: Any) -> Vector:
        """A row for each observation."""
        if type(self._space) is not spaces.Box:
            return np.array([self(one) for one in iterate(self._batch_space, observations)])
        rows = np.asarray(observations, np.float32).reshape(len(observations), -1)
        return (rows - self._middle) / self._reach


class Mlp(nn.Module):
    """Two hidden layers, of tanh or of ReLU units. Outputs bend away below a ``ceiling``."""

    def __init__(
        self,
        inputs: int,
        hidden: int,
        outputs: int,
        rng: np.random.Generator,
        *,
        tanh: bool,
        ceiling: float | None = None,
    ) -> None:
        super().__init__()
        self._tanh, self._ceiling = tanh, ceiling
        for layer, (fed, units) in enumerate(
            [(inputs, hidden), (hidden, hidden), (hidden, outputs)]
        ):
            # The usual start of nn.Linear, but from the agent's own random numbers.
            for name, shape in (("weight", (units, fed)), ("bias", (units,))):
                start = torch.tensor(rng.uniform(-1, 1, shape) / fed**0.5, dtype=torch.float32)
                self.register_parameter(f"{name}{layer}", nn.Parameter(start))

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        w0, b0, w1, b1, w2, b2 = self._weights()
        linear, bend = nn.functional.linear, torch.tanh if self._tanh else torch.relu
        output = linear(bend(linear(bend(linear(states, w0, b0)), w1, b1)), w2, b2)
        return output if self._ceiling is None else self._ceiling - nn.functional.softplus(-output)

    def one(self, state: Vector) -> Vector:
        """``forward`` for one state, in numpy: at this size that is several times quicker."""
        w0, b0, w1, b1, w2, b2 = [weight.numpy(force=True) for weight in self._weights()]
        bend: Any = np.tanh if self._tanh else _relu
        output: Vector = w2.dot(bend(w1.dot(bend(w0.dot(state) + b0)) + b1)) + b2
        return self._capped(output)

    def many(self, states: Vector) -> Vector:
        """``one``, for a row of each state."""
        w0, b0, w1, b1, w2, b2 = [weight.numpy(force=True) for weight in self._weights()]
        bend: Any = np.tanh if self._tanh else _relu
        output: Vector = bend(bend(states.dot(w0.T) + b0).dot(w1.T) + b1).dot(w2.T) + b2
        return self._capped(output)

    def _capped(self, output: Vector) -> Vector:
        if self._ceiling is None:
            return output
        return np.asarray(self._ceiling - np.logaddexp(0, -output), np.float32)

    def _weights(self) -> Any:
        return self._parameters.values()


def _relu(values: Vector) -> Vector:
    return np.maximum(values, 0)


def adam(network: nn.Module) -> torch.optim.Adam:
    return torch.optim.Adam(network.parameters(), eps=1e-5, fused=True)


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads only slow networks this small, most of all where a container lends one core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Learner(NamedTuple):
    """What a torch agent's file holds. ``kind`` is the name of its class."""

    kind: str
    network: nn.Module
    optimizer: torch.optim.Optimizer
    rng: np.random.Generator

    def save(self, path: files.FilePath, **more: object) -> None:
        state = {
            "agent": self.kind,
            "network": self.network.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "rng": self.rng.bit_generator.state,
        }
        files.write(path, lambda file: torch.save(state | more, file))

    def load(self, path: files.FilePath) -> dict[str, Any]:
        """Restore what ``save`` wrote, and return all of it. A refused file changes nothing."""
        saved = files.read(path, self.kind, lambda file: torch.load(file, "cpu", weights_only=True))
        files.check_shapes(path, saved["network"], self.network.state_dict())
        self.network.load_state_dict(saved["network"])
        self.optimizer.load_state_dict(saved["optimizer"])
        self.rng.bit_generator.state = saved["rng"]
        return saved
