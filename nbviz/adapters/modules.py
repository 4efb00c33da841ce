"""A bare torch module as a policy."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from nbviz.adapters.envs import spaces_of
from nbviz.core.episode import Decision
from nbviz.core.numbers import to_numpy


class ModulePolicy:
    """Feeds a batch on the module's device, and reads the output as scores or actions.

    A module gets dicts and tuples as they are, and discrete values as indices. Only a plain stack
    of layers that begins with a ``Linear`` gets one flat row, one-hot if its width asks for that.
    """

    def __init__(self, module: nn.Module, env: Any) -> None:
        self.module = module
        self.observation_space, self.action_space = spaces_of(env)
        self._width = _first_width(module)

    def __call__(self, observation: Any) -> Decision:
        scores, actions = self._decide(observation, None)
        return Decision(actions[0], scores=None if scores is None else scores[0])

    def on_batch(self, observations: Any, size: int) -> Decision:
        """Each of the decision's fields has a row for each sub-env."""
        scores, actions = self._decide(observations, size)
        return Decision(actions, scores=scores)

    def _decide(self, given: Any, size: int | None) -> tuple[Any, Any]:
        tensors = itertools.chain(self.module.parameters(), self.module.buffers())
        like = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))
        inputs = _tensors(given, self.observation_space, like, batched=size is not None)
        is_row = isinstance(inputs, torch.Tensor) and inputs.is_floating_point()
        if self._width is not None and not (is_row and inputs.shape[-1] == self._width):
            inputs = _row(inputs, self.observation_space, like, one_hot=self._is_one_hot())
        output, name = self.module(inputs), type(self.module).__name__
        if not isinstance(output, torch.Tensor):
            raise TypeError(
                f"{name} returned a {type(output).__name__}, not one tensor of scores or actions. "
                "Pass a function that calls it and returns the action."
            )
        rows, space = to_numpy(output).reshape(size or 1, -1), self.action_space
        shape, width = (len(rows), *(space.shape or ())), rows.shape[1]
        if isinstance(space, spaces.Discrete) and width == space.n:
            return rows, space.start + rows.argmax(axis=1)
        if isinstance(space, spaces.Box) and width == space.low.size:
            return None, np.clip(rows.reshape(shape), space.low, space.high).astype(space.dtype)
        if isinstance(space, spaces.MultiDiscrete) and width == space.nvec.sum():
            parts = np.split(rows, np.cumsum(space.nvec)[:-1], axis=1)
            best = np.stack([part.argmax(axis=1) for part in parts], axis=1)
            return None, (space.start + best.reshape(shape)).astype(space.dtype)
        raise ValueError(
            f"{name} gave {width} outputs, which do not fit {space}. "
            "Pass a function that calls it and returns the action."
        )

    def _is_one_hot(self) -> bool:
        space = self.observation_space
        return space.is_np_flattenable and spaces.flatdim(space) == self._width


def _first_width(module: nn.Module) -> int | None:
    while type(module) is nn.Sequential and len(module):
        module = module[0]
    return module.in_features if type(module) is nn.Linear else None


def _tensors(given: Any, space: Any, like: torch.Tensor, *, batched: bool) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _tensors(given[key], space[key], like, batched=batched) for key in space}
    if isinstance(space, spaces.Tuple):
        pairs = zip(given, space.spaces, strict=True)
        return tuple(_tensors(part, own, like, batched=batched) for part, own in pairs)
    tensor = given if isinstance(given, torch.Tensor) else torch.from_numpy(np.array(given))
    tensor = tensor.to(like.device, torch.int64 if _is_discrete(space) else like.dtype)
    return tensor if batched else tensor.unsqueeze(0)


def _row(inputs: Any, space: Any, like: torch.Tensor, *, one_hot: bool) -> torch.Tensor:
    """In the order of ``gymnasium.spaces.flatten``."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: Any = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        return torch.cat([_row(inputs[k], space[k], like, one_hot=one_hot) for k in keys], dim=1)
    row: torch.Tensor = inputs.reshape(len(inputs), -1)
    if one_hot and _is_discrete(space):
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
        columns = zip(row.T, np.ravel(space.start).tolist(), sizes, strict=True)
        row = torch.cat([nn.functional.one_hot(x - start, n) for x, start, n in columns], dim=1)
    return row.to(like.dtype)


def _is_discrete(space: Any) -> bool:
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
