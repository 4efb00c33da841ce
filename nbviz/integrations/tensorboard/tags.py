"""A script's episodes, from the tags that it logs."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from nbviz.core import checks
from nbviz.core.names import of_each_episode

_RECENT = 1_024


class Point(NamedTuple):
    step: int
    value: float
    time: float | None
    """``None`` for now."""


class EpisodePairer:
    """Joins each return to the length of the same step, in whichever order the two are logged.

    Only the first tag of each kind counts, since a script may log one episode under two. The
    first ones may be among the ``earlier`` tags of the same run.
    """

    def __init__(self, report: Callable[[Point, float], None], earlier: Iterable[str] = ()) -> None:
        self._report = report
        self._tags: dict[str, str] = {}
        self._recent: deque[float] | None = deque(maxlen=_RECENT)
        """The latest returns that counted; ``None`` once the user knows that others do not."""
        self._step = -1
        self._returns: deque[Point] = deque()
        self._lengths: deque[float] = deque()
        self._has_no_lengths = False
        for tag in earlier:
            if kind := of_each_episode(tag):
                self._counts(kind, tag)

    def add(self, tag: str, point: Point) -> None:
        kind = of_each_episode(tag)
        if kind is None:
            return
        step, value, _ = point
        counts = self._counts(kind, tag)
        if kind == "return":
            self._compare(tag, value, counts=counts)
        if not counts:
            return
        if step != self._step:
            self._has_no_lengths |= bool(self._returns)
            self.flush()
            self._lengths.clear()
            self._step = step
        if kind == "return":
            self._returns.append(point)
        else:
            self._lengths.append(value if value >= 0 and value.is_integer() else math.nan)
        while self._returns and self._lengths:
            self._report(self._returns.popleft(), self._lengths.popleft())
        if "length" not in self._tags and self._has_no_lengths:
            self.flush()

    def flush(self) -> None:
        """Report the returns that are still waiting for a length."""
        while self._returns:
            self._report(self._returns.popleft(), math.nan)

    def _counts(self, kind: str, tag: str) -> bool:
        """One agent's return is not joined to another's length, as far as their numbers tell."""
        tags = self._tags
        if kind not in tags:
            tags[kind] = tag
            if len(tags) == 2 and _numbers(tags["length"]) not in ([], _numbers(tags["return"])):
                del tags["length"]
                self._lengths.clear()
        return self._tags.get(kind) == tag

    def _compare(self, tag: str, value: float, *, counts: bool) -> None:
        if self._recent is None or math.isnan(value):
            return
        if counts:
            self._recent.append(value)
        elif value not in self._recent:
            self._recent = None
            checks.warn(
                f"Both {self._tags['return']!r} and {tag!r} look like episodes' returns, and they "
                f"differ. The run's episodes and its Return are those of {self._tags['return']!r} "
                f"alone, which came first. The other is a metric: compare takes metric={tag!r}."
            )


def _numbers(tag: str) -> list[str]:
    return re.findall(r"\d+", tag)
