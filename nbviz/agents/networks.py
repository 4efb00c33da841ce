"""Plumbing that the torch agents share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import nn


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Make networks from an agent's own random numbers, leaving torch's global ones alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        yield


def mlp(inputs: int, hidden: int, outputs: int, activation: type[nn.Module]) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden),
        activation(),
        nn.Linear(hidden, hidden),
        activation(),
        nn.Linear(hidden, outputs),
    )


def features(space: spaces.Space[Any], observation: Any) -> torch.Tensor:
    """An observation as one flat vector. A discrete one is one-hot."""
    return torch.from_numpy(np.array(spaces.flatten(space, observation), dtype=np.float32))
