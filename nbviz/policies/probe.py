"""A policy's actions on a few observations, which tell whether its weights have come back."""

from __future__ import annotations

import copy
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from nbviz.core.arrays import Array, Floats
from nbviz.core.protocols import CheckpointStore

_OBSERVATIONS, _LARGE_OBSERVATIONS = 32, 8
_LARGE = 1_000
"""Numbers in one observation."""
_TOLERANCE = 0.01
"""Another device rounds otherwise."""
_TIES = 1 / 8
"""The share of the actions that such rounding may turn into others."""


class Probe(NamedTuple):
    """Each has a flat row for every observation."""

    observations: Array
    actions: Floats

    def agrees_with(self, other: Probe) -> bool:
        if self.actions.shape != other.actions.shape:
            return False
        close = np.isclose(self.actions, other.actions, _TOLERANCE, _TOLERANCE / 10, equal_nan=True)
        return bool((~close.all(axis=1)).mean() <= _TIES)


def take(store: CheckpointStore, rows: Array | None = None) -> Probe | None:
    """On the ``observations`` of an earlier probe, or on new ones; ``None`` if it gives none."""
    with suppress(Exception):  # A policy may refuse a made-up observation in any way.
        if (space := store.observation_space) is not None:
            rows = _made_up(space) if rows is None else rows
            actions = store.actions([spaces.unflatten(space, row.copy()) for row in rows])
            return None if actions is None else Probe(rows, actions)
    return None


def _made_up(space: spaces.Space[Any]) -> Array:
    space = copy.deepcopy(space)  # The training may draw from its generator.
    space.seed(0)
    count = _LARGE_OBSERVATIONS if spaces.flatdim(space) > _LARGE else _OBSERVATIONS
    return np.array([spaces.flatten(space, _sample(space)) for _ in range(count)])


def _sample(space: Any) -> Any:
    """Near 0 where the bounds allow it, since huge numbers saturate every network alike."""
    if isinstance(space, spaces.Dict):
        return {key: _sample(part) for key, part in space.items()}
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        centre = np.clip(0, space.low, space.high)
        low, high = np.maximum(space.low, centre - 1), np.minimum(space.high, centre + 1)
        return space.np_random.uniform(low, high).astype(space.dtype)
    return space.sample()
