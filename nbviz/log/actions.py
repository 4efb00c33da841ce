"""What a training episode's actions were on average."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.context import AgentContext


class ActionSums(NamedTuple):
    """Over ``steps`` steps: how often each discrete action was taken, or each dimension's sum."""

    sums: Floats
    steps: int
    names: Sequence[str] | None
    """Of the discrete actions; ``None`` for any other kind."""

    @property
    def means(self) -> Floats:
        return self.sums / self.steps

    def plus(self, other: ActionSums | None) -> ActionSums:
        if other is None or other.sums.shape != self.sums.shape:
            return self
        return ActionSums(self.sums + other.sums, self.steps + other.steps, self.names)


def of_last_episode(context: AgentContext) -> ActionSums | None:
    """``None`` where the actions are unknown, as after ``log_episode``, or are not numbers."""
    taken: Any = context.train.actions if context.train else None
    if not taken or isinstance(taken[0], dict | tuple):
        return None
    try:
        rows = np.array(taken, dtype=np.float64).reshape(len(taken), -1)
    except (TypeError, ValueError):
        return None
    info = context.env_info
    if info is None or not info.action_names or rows.shape[1] != 1:
        return ActionSums(rows.sum(axis=0), len(rows), None)
    names, places = info.action_names, rows[:, 0] - info.first_action
    known = places[(places >= 0) & (places < len(names))].astype(np.intp)
    return ActionSums(np.bincount(known, minlength=len(names)).astype(float), len(rows), names)
