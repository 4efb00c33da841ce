"""Which column of a table is its x. Names decide, among the columns that count up."""

from __future__ import annotations

from functools import cache
from itertools import islice

import numpy as np
import pandas as pd

from nbviz.core import names
from nbviz.core.arrays import Floats
from nbviz.readers import column_names
from nbviz.readers.clocks import continued
from nbviz.readers.column_names import OFTEN_LENGTHS, SOMETIMES_LENGTHS, every, is_among, unit
from nbviz.readers.options import DoubtError

ROWS = "rows"
_PANDAS_INDEX = ("Unnamed: 0", "index")


class Counts:
    """The columns of a table that count something, and what they say of its rows."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table
        self._values = cache(self._read)
        self.columns = self._filled(every(table.columns, column_names.COUNTS))
        self.episode = min(
            every(self.columns, column_names.EPISODES), key=self._falls, default=None
        )
        named = self._filled(names.likeliest(table.columns, "length"))
        self.length = (
            named[0] if len(named) == 1 else next(filter(self._are_lengths, self.columns), None)
        )

    def axis(self, x: str | None, source: str) -> tuple[Floats, str]:
        """The x of each row, and what it counts. ``x`` is a column, or what one counts."""
        column = self._choose(source) if x is None else self._find(x, source)
        if column is None:
            return np.arange(1.0, len(self._table) + 1), ROWS
        if x is None and unit(column) not in ("steps", "frames") and self._has_every_length():
            return self._values(str(self.length)).cumsum(), "steps"
        return _filled_forward(self._values(column)), unit(column)

    def times(self) -> Floats:
        """Seconds since the start, or NaN."""
        for name in self._filled(every(self._table.columns, column_names.TIMES)):
            time, known = self._read(name), self._known(name)
            if self._falls(name) <= max(2, known.size / 4):  # Else it has durations.
                start = known[0] if known[0] > 1e9 else 0  # 1e9 is a Unix time.
                time[~np.isnan(time)] = continued(known - start)
                return _filled_forward(time)
        return np.full(len(self._table), np.nan)

    def are_of_steps(self) -> bool:
        """Whether there is a row for each step, so that ``reward`` is no return."""
        for name in every(self.columns, column_names.STEPS):
            between, within = self._changes(name)
            starts_again = (within > 0).all() and (between < 0).any()
            if within.size > between.size and (starts_again or (within == 1).all()):
                return True
        return False

    def first_column(self) -> str | None:
        """The first that varies, if it counts up and its name means nothing else."""
        own = (name for name in self._table.columns if name not in _PANDAS_INDEX)
        varying = list(islice((name for name in own if len(set(self._known(name))) > 1), 2))
        if len(varying) < 2 or not counts_up(self._table[varying[0]]):
            return None
        name = varying[0]
        return None if names.quantity_in(name) != "return" or names.mentions_return(name) else name

    def _find(self, x: str, source: str) -> str | None:
        fitting = [x] if x in self._table else [name for name in self.columns if unit(name) == x]
        column = next(iter(self._filled(fitting)), None)
        if column is None and x != ROWS:
            problem = f"{source} has no column of numbers {x!r}. Pass x= another, or x='rows'."
            raise DoubtError(problem, self._table.columns)
        return column

    def _choose(self, source: str) -> str | None:
        running = [name for name in self.columns if self._is_running(name)]
        if self.are_of_steps():
            return next((n for n in running if unit(n) == "steps" and not self._falls(n)), None)
        if self.columns and not running:
            raise DoubtError(
                f"{source} has a column {self.columns[0]!r} that does not count up, so it may hold "
                "each episode's length. Pass x= the column that orders the rows, or x='rows' to "
                "keep their order.",
                self._table.columns,
            )
        return min(running, key=self._faults) if running else self.first_column()

    def _faults(self, name: str) -> tuple[int, bool]:
        """A count should not go back. Unless it is of steps, it should move on at every row."""
        stalls = not np.diff(self._known(name)).all()
        return self._falls(name), stalls and unit(name) not in ("steps", "frames")

    def _is_running(self, name: str) -> bool:
        """Lengths can rise too, so under a name that they often have, there must be no doubt."""
        values = self._known(name)
        if not is_among(name, OFTEN_LENGTHS) or values.size < 2:
            return name != self.length
        if self.episode is None:
            return not self._falls(name) and values[0] < values[-1]
        changes = self._changes(name)[0]
        first = values[0] / max(self._known(self.episode)[0], 1)
        return not changes.size or (changes.min() > 0 and first <= 3 * changes.max())

    def _are_lengths(self, name: str) -> bool:
        changes = self._changes(name)[0]
        if is_among(name, OFTEN_LENGTHS) and changes.size and not changes.any():
            return True
        goes_up_and_down = 10 * np.count_nonzero(changes < 0) > np.count_nonzero(changes > 0)
        return bool(goes_up_and_down) and is_among(name, OFTEN_LENGTHS + SOMETIMES_LENGTHS)

    def _has_every_length(self) -> bool:
        if self.episode is None or self.length is None:
            return False
        lengths = self._values(self.length)
        are_whole = ((lengths >= 0) & (lengths % 1 == 0)).all()
        return bool(are_whole) and is_consecutive(self._table[self.episode])

    def _changes(self, name: str) -> tuple[Floats, Floats]:
        """How a column changes from each episode to the next, and from row to row within one."""
        values = self._values(name)
        episodes = self._values(self.episode) if self.episode else values * np.nan
        both = ~np.isnan(values + episodes)
        changes, passed = np.diff(values[both]), np.diff(episodes[both])
        return changes[passed > 0], changes[passed == 0]

    def _falls(self, name: str) -> int:
        return int(np.count_nonzero(np.diff(self._known(name)) < 0))

    def _filled(self, columns: list[str]) -> list[str]:
        return [name for name in columns if self._known(name).size]

    def _known(self, name: str) -> Floats:
        values = self._values(name)
        return values[~np.isnan(values)]

    def _read(self, name: str) -> Floats:
        """A copy in which text, and numbers past exact counting, are NaN."""
        values = self._table[name].to_numpy()
        if values.dtype.kind != "f":
            return np.full(len(values), np.nan)
        return np.where(abs(values) < 2**53, values, np.nan)


def counts_up(column: pd.Series) -> bool:
    """In whole numbers, at each row."""
    if column.dtype.kind != "f":
        return False
    return column.is_monotonic_increasing and column.is_unique and bool((column % 1 == 0).all())


def is_consecutive(column: pd.Series) -> bool:
    return len(column) > 0 and column.iloc[0] in (0, 1) and bool((column.diff()[1:] == 1).all())


def _filled_forward(values: Floats) -> Floats:
    return np.array(pd.Series(values).ffill().fillna(0), np.float64)
