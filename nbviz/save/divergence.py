"""Noticing that a model's weights have become NaN or infinite."""

from __future__ import annotations

import numpy as np

from nbviz.core import checks
from nbviz.core.context import AgentContext
from nbviz.core.internal import internal
from nbviz.policies.weights import not_finite


class DivergenceCheck:
    """What is not finite from the start, such as a mask of -inf, is taken to be meant."""

    def __init__(self, model: object) -> None:
        self._model, self._meant = model, not_finite(model)
        self._finite_at: int | None = None

    def has_diverged(self, context: AgentContext, step: int, consequence: str) -> bool:
        """A run warns of it once."""
        if not (names := not_finite(self._model) - self._meant):
            self._finite_at = step
            return False
        if not (storage := context.storage).diverged:
            storage.diverged = True
            since = "" if self._finite_at is None else f", and were finite at {self._finite_at:,}"
            checks.warn(
                f"The weights ({min(names)}) are NaN or infinite at step {step:,}{since}."
                f"{_first_sign(context)} {consequence} Try a lower learning rate."
            )
        return True


def _first_sign(context: AgentContext) -> str:
    """The earliest metric that stopped being finite for good."""
    signs = []
    for name, table in list(internal(context.history).metrics.items()):
        finite = np.flatnonzero(np.isfinite(table["value"]))
        if len(finite) and finite[-1] + 1 < len(table):
            signs.append((table["step"][finite[-1] + 1], name))
    return " {1!r} has not been finite since step {0:,.0f}.".format(*min(signs)) if signs else ""
