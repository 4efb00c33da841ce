"""A run's completions: a bounded sample in memory, and the way to all of them in its folder."""

from __future__ import annotations

import heapq
import math
import pickle
import secrets
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from nbviz.core import checks
from nbviz.core.groups import Group, plain

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = Callable[[], Iterable[Group]]
SAMPLE_BYTES = 8_000_000
_NEWEST_BYTES = 500_000
"""So much of the newest step comes before the earlier ones."""
_LARGE_BYTES = SAMPLE_BYTES // 2
"""One group of this size must not push all others out. It stays only until the next."""


class GroupSample:
    """Whole groups: those of the newest step, and as many of the earlier ones as fit.

    Every step keeps one group before any keeps two, and then the steps are thinned evenly. Within
    a step the prompt alone decides, so a prompt that recurs tends to be kept each time.
    """

    def __init__(self) -> None:
        self._newest: list[tuple[int, int, Group]] = []
        """A heap, by a hash of the prompt."""
        self._earlier: list[tuple[float, int, Group]] = []
        """A heap, with the least needed first."""
        self._newest_size = self._earlier_size = self._steps = 0

    def by_need(self) -> list[Group]:
        """Any start of this order is a fair sample too."""
        newest = [entry[-1] for entry in sorted(self._newest, reverse=True)]
        earlier = [entry[-1] for entry in sorted(self._earlier, reverse=True)]
        leading = bisect_left(list(accumulate(group.size for group in newest)), _NEWEST_BYTES) + 1
        return [*newest[:leading], *earlier, *newest[leading:]]

    def add(self, group: Group) -> None:
        if self._newest and self._newest[0][-1].step != group.step:
            self._end_step()
        key = zlib.crc32(plain(group.prompt).encode(errors="replace"))
        heapq.heappush(self._newest, (key, -group.number, group))
        self._newest_size += group.size
        while self._newest_size + self._earlier_size > SAMPLE_BYTES:
            if self._newest_size > _NEWEST_BYTES and len(self._newest) > 1:
                self._newest_size -= heapq.heappop(self._newest)[-1].size
            elif self._earlier and group.size < _LARGE_BYTES:
                self._earlier_size -= heapq.heappop(self._earlier)[-1].size
            else:
                return

    def _end_step(self) -> None:
        """With its bits in reverse, a count falls between the earlier ones as evenly as can be."""
        turn = int(f"{self._steps:032b}"[::-1], 2) / 2**32
        for rank, (*_, group) in enumerate(sorted(self._newest, reverse=True)):
            need = -rank - turn if group.size < _LARGE_BYTES else -math.inf
            heapq.heappush(self._earlier, (need, group.number, group))
        self._earlier_size += self._newest_size
        self._newest = []
        self._newest_size = 0
        self._steps += 1


@dataclass
class Totals:
    """Of all completions, and not of the sample.

    Attributes:
        by_step: How many completions each step has.
        next_group: The number that the next group gets.
        ranges: The lowest and the highest score of each reward function; NaN if it gave none.
        best: The highest reward.
    """

    completions: int = 0
    by_step: Counter[int] = field(default_factory=Counter)
    next_group: int = 0
    best: float = math.nan
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)

    def add(self, group: Group) -> None:
        self.completions += len(group.completions)
        self.by_step[group.step] += len(group.completions)
        self.next_group = max(self.next_group, group.number + 1)
        self.best = _range([self.best, *group.rewards])[1]
        for name, scores in (group.scores or {"reward": group.rewards}).items():
            self.ranges[name] = _range([*self.ranges.get(name, ()), *scores])


def _range(values: list[float]) -> tuple[float, float]:
    known = [value for value in values if not math.isnan(value)]
    return (min(known), max(known)) if known else (math.nan, math.nan)


class Snapshot(NamedTuple):
    """For a view.

    Attributes:
        id: Tells these groups from those that had their numbers before a rewind.
        groups: The sample, the most needed first.
        counts: Of all completions, by step.
        has_all: Whether a folder has what the sample lacks.
    """

    id: str
    groups: list[Group]
    logged: int
    counts: Mapping[int, int]
    has_all: bool


class Completions:
    """Those of a folder are read when they are first asked for.

    Attributes:
        archive: Reads all groups, where a folder has them.
    """

    def __init__(self) -> None:
        self.archive: Source | None = None
        self._id = secrets.token_hex(4)
        self._unread: Source | None = None
        self._sample = GroupSample()
        self._totals = Totals()

    @classmethod
    def stored(cls, read: Source) -> Completions:
        """Those of another tool's files. ``read`` yields them oldest first, with their steps."""
        completions = cls()
        completions.archive = partial(_numbered, read)
        completions.expect(completions.archive)
        return completions

    @property
    def totals(self) -> Totals:
        self._read()
        return self._totals

    def sample(self) -> list[Group]:
        """The most needed first."""
        self._read()
        return self._sample.by_need()

    def snapshot(self) -> Snapshot | None:
        if not (totals := self.totals).completions:
            return None
        has_all = self.archive is not None
        return Snapshot(self._id, self.sample(), totals.completions, totals.by_step, has_all)

    def expect(self, unread: Source) -> None:
        """Add these groups before the sample is next used."""
        self._unread = unread

    def add(self, group: Group) -> None:
        self._read()
        self._totals.add(group)
        self._sample.add(group)

    def table(self) -> pd.DataFrame:
        """All that can be had. It warns if that is only a part."""
        copies = pickle.loads(pickle.dumps(self.sample()))  # The user may change a chat's list.
        groups: dict[int, Group] = {group.number: group for group in copies}
        logged = self._totals.completions
        if self.archive is not None and _count(groups.values()) < logged:
            last = self._totals.next_group  # The folder may have grown since.
            groups |= {group.number: group for group in self.archive() if group.number < last}
        if (count := _count(groups.values())) < logged:
            why = "Give the run a directory to keep all."
            if self.archive is not None:
                why = "The others are no longer in the run's folder."
            checks.warn(
                f"This is a sample of {count:,} of the {logged:,} completions, in whole groups: "
                f"memory keeps {SAMPLE_BYTES / 1e6:g} MB of them. {why}"
            )
        frame = _frame([groups[number] for number in sorted(groups)])
        frame.attrs["logged"] = logged
        return frame

    def _read(self) -> None:
        unread, self._unread = self._unread, None
        for group in unread() if unread else ():
            self.add(group)


def _numbered(read: Source) -> Iterator[Group]:
    for number, group in enumerate(read()):
        yield replace(group, number=number)


def _count(groups: Iterable[Group]) -> int:
    return sum(len(group.completions) for group in groups)


def _frame(groups: list[Group]) -> pd.DataFrame:
    import pandas as pd

    def column(read: Callable[[Group], list[Any] | None], dtype: Any) -> pd.Series[Any]:
        lists = (read(group) or [None] * len(group.completions) for group in groups)
        return pd.Series([value for values in lists for value in values], dtype=dtype)

    def repeated(read: Callable[[Group], object], dtype: Any) -> pd.Series[Any]:
        return column(lambda group: [read(group)] * len(group.completions), dtype)

    columns = {
        "step": repeated(lambda group: group.step, "int64"),
        "group": repeated(lambda group: group.number, "int64"),
        # pandas's own type for text refuses a lone surrogate.
        "prompt": repeated(lambda group: group.prompt, object),
        "completion": column(lambda group: group.completions, object),
        "reward": column(lambda group: group.rewards, float),
        "advantage": column(lambda group: group.advantages, float),
    }
    for name in dict.fromkeys(name for group in groups for name in group.scores):
        columns[f"reward/{name}"] = column(partial(_scores, name), float)
    if any(group.tokens for group in groups):
        columns["tokens"] = column(lambda group: group.tokens, float)
    if any(group.cut_off for group in groups):
        columns["cut_off"] = column(lambda group: group.cut_off, "boolean")
    return pd.DataFrame(columns)


def _scores(name: str, group: Group) -> list[float] | None:
    return group.scores.get(name)
