"""Counting the episodes of several sub-envs that step together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nbviz.adapters.observations import small_values
from nbviz.core.events import Need
from nbviz.core.numbers import to_numpy

Ended: TypeAlias = tuple[float, int, Sequence[Any], Sequence[Any]]
"""A training episode's return and length, and its actions and observations if they were kept."""
Mask: TypeAlias = NDArray[np.bool_]

_TRACED = 16
"""How many sub-envs' actions and observations are kept, so that thousands cost no more."""


class Tally:
    """The return and length so far of each sub-env's episode."""

    def __init__(self, size: int, needs: Need) -> None:
        self._returns = np.zeros(size)
        self._lengths = np.zeros(size, dtype=np.int64)
        traced = range(min(size, _TRACED))
        self._actions: list[list[Any]] = [[] for _ in traced if Need.ACTIONS in needs]
        self._observations: list[list[Any]] = [[] for _ in traced if Need.OBSERVATIONS in needs]

    def restart(self, which: Mask, observations: Any) -> None:
        """These sub-envs begin an episode."""
        for index in which.nonzero()[0].tolist():
            self._returns[index] = self._lengths[index] = 0
            if index < len(self._actions):
                self._actions[index] = []
            if index < len(self._observations):
                self._observations[index] = [small_values(sub_item(observations, index))]

    def count(self, live: Mask, rewards: Any) -> None:
        """One step of the live sub-envs."""
        np.add(self._returns, to_numpy(rewards).reshape(-1), out=self._returns, where=live)
        self._lengths += live

    def trace(self, live: Mask, actions: Any, observations: Any) -> None:
        """The same step's actions and observations, as far as a callback needs them."""
        if self._actions and not isinstance(actions, dict | tuple):
            rows = to_numpy(actions[:_TRACED]).tolist()
            for trail, row, counts in zip(self._actions, rows, live.tolist(), strict=False):
                if counts:
                    trail.append(row)
        for index, trail in enumerate(self._observations):
            if live[index]:
                trail.append(small_values(sub_item(observations, index)))

    def end(self, index: int, score: float | None = None, final_observation: Any = None) -> Ended:
        """Read off a finished episode. ``final_observation`` replaces one from after a reset."""
        actions = self._actions[index] if index < len(self._actions) else []
        observations = self._observations[index] if index < len(self._observations) else []
        if observations and final_observation is not None:
            observations[-1] = small_values(final_observation)
        total = float(self._returns[index]) if score is None else score
        return total, int(self._lengths[index]), actions, observations


def sub_item(batch: Any, index: int) -> Any:
    """One sub-env's part of a batch of observations or actions."""
    if isinstance(batch, dict):
        return {key: sub_item(part, index) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(sub_item(part, index) for part in batch)
    return batch[index]
