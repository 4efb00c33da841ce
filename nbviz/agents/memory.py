"""DQN's replay buffer."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch

_MOST_BYTES = 2**30


class Transitions(NamedTuple):
    states: torch.Tensor
    actions: torch.Tensor
    gains: torch.Tensor
    next_states: torch.Tensor
    discounts: torch.Tensor


class Memory:
    """The newest ``capacity`` transitions, a row each."""

    def __init__(self, capacity: int, features: int) -> None:
        self._widths = [features, 1, 1, features, 1]
        row_bytes = 4 * sum(self._widths)
        if capacity * row_bytes > _MOST_BYTES:
            raise ValueError(
                f"A buffer of {capacity:,} steps of {features:,} numbers would take over 1 GiB. "
                f"Pass buffer_size={_MOST_BYTES // row_bytes} or less, or shrink the observations."
            )
        self._rows = np.zeros((capacity, sum(self._widths)), np.float32)
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, len(self._rows))

    def add(self, state: Any, action: int, gain: float, next_state: Any, discount: float) -> None:
        row = (state, (action, gain), next_state, (discount,))
        self._rows[self._added % len(self._rows)] = np.concatenate(row)
        self._added += 1

    def sample(self, count: int, rng: np.random.Generator) -> Transitions:
        # Counted from the oldest, so that a saved and restored memory gives the same draws.
        chosen = (self._added - len(self) + rng.integers(len(self), size=count)) % len(self._rows)
        states, actions, gains, next_states, discounts = torch.from_numpy(self._rows[chosen]).split(
            self._widths, dim=1
        )
        return Transitions(states, actions.long(), gains, next_states, discounts)

    def contents(self) -> torch.Tensor:
        """A copy of the rows, oldest first."""
        return torch.from_numpy(np.roll(self._rows[: len(self)], -self._added, axis=0))

    def refill(self, contents: torch.Tensor) -> None:
        newest = contents[-len(self._rows) :].numpy()
        self._rows[: len(newest)], self._added = newest, len(newest)
