"""The states of a live view as messages: what has changed, and now and then all of it.

A message has one of three levels. Level 0 is a whole state, and each other holds the edits since
the last message of the level before it. Each level has an output of its own, so the three outputs
always add up to the newest state: in a saved notebook, and in a page that skips updates. After a
lost message, the next of its level puts things right.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic

import numpy as np

from nbviz.charts import edits
from nbviz.charts.encoding import Json, to_json

LEVELS = 3
OLD_AGE = 600.0
"""Seconds. Until it is so old, a view is allowed ever fewer bytes."""
_WHOLE_RATES = 8_000, 3_500
"""Bytes a second for whole states, in a new view and in an old one. A reloaded page awaits one."""


def allowance(age: float, rates: tuple[int, int]) -> float:
    """Bytes a second, from the rates of a new view and an old one."""
    return float(np.interp(age, (0, OLD_AGE), rates))


@dataclass(eq=False)
class _Sent:
    count: object
    parts: Sequence[str]
    message: str
    time: float
    spent: int = 0
    """The letters of all messages that have been based on it."""


class Stream:
    def __init__(self) -> None:
        self._begun = monotonic()
        self._newest: list[_Sent] = []
        """By level. Each is based on the one before."""

    @property
    def bases(self) -> list[str]:
        """The messages that later ones may be based on. Any thread may ask."""
        return [sent.message for sent in self._newest[: LEVELS - 1]]

    def add(self, head: Json, parts: Sequence[str], *, whole: bool = False) -> tuple[int, str]:
        """The level and the message for a state, whose body is JSON in ``parts``.

        The ``head`` is never edited, so a page that lacks the base still has the progress line.
        """
        level = 0 if whole else self._next_level()
        base = self._newest[level - 1] if level else None
        changes = edits.between(base.parts if base else [], parts)
        message = to_json(
            {"level": level, "base": base and base.count, "head": head, "edits": changes}
        )
        if base is not None:
            base.spent += len(message)
        self._newest = [*self._newest[:level], _Sent(head["count"], parts, message, monotonic())]
        return level, message

    def _next_level(self) -> int:
        """Edits grow with their base's age. It is renewed when they have cost as much as it did."""
        if not self._newest or self._whole_is_due(self._newest[0]):
            return 0
        for level, sent in enumerate(self._newest[: LEVELS - 1]):
            if sent.spent >= len(sent.message):
                return level
        return min(len(self._newest), LEVELS - 1)

    def _whole_is_due(self, last: _Sent) -> bool:
        now = monotonic()
        return (now - last.time) * allowance(now - self._begun, _WHOLE_RATES) >= len(last.message)
