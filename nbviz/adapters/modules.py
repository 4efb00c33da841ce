"""A bare torch module as a policy."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from nbviz.adapters.envs import spaces_of
from nbviz.core.episode import Decision
from nbviz.core.numbers import to_numpy


class ModulePolicy:
    """Feeds a batch of one, on the module's device, and reads the output as scores or action."""

    def __init__(self, module: torch.nn.Module, env: Any) -> None:
        self.module = module
        self.action_space = spaces_of(env)[1]

    def __call__(self, observation: Any) -> Any:
        like = next(self.module.parameters(), torch.empty(0))
        output = self.module(_batch(observation, like))
        if not isinstance(output, torch.Tensor):
            raise TypeError(
                f"{type(self.module).__name__} returned a {type(output).__name__}, not one tensor "
                "of scores or actions. Pass a function that calls it and returns the action."
            )
        values, space = to_numpy(output).ravel(), self.action_space
        if isinstance(space, spaces.Discrete) and values.size == space.n:
            return Decision(int(space.start + values.argmax()), scores=values)
        if isinstance(space, spaces.Box) and values.size == space.low.size:
            return np.clip(values.reshape(space.shape), space.low, space.high).astype(space.dtype)
        raise ValueError(
            f"{type(self.module).__name__} gave {values.size} outputs, which do not fit {space}. "
            "Pass a function that calls it and returns the action."
        )


def _batch(observation: Any, like: torch.Tensor) -> Any:
    if isinstance(observation, dict):
        return {key: _batch(part, like) for key, part in observation.items()}
    if isinstance(observation, tuple):
        return tuple(_batch(part, like) for part in observation)
    if isinstance(observation, int | np.integer):  # A discrete state stays an index.
        return torch.tensor([observation], device=like.device)
    if not isinstance(observation, torch.Tensor):
        observation = torch.tensor(np.ascontiguousarray(observation))
    return observation.to(device=like.device, dtype=like.dtype).unsqueeze(0)
