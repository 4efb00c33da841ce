"""A run's history as tagged series, for TensorBoard."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from nbviz.core import names
from nbviz.core.arrays import Floats
from nbviz.core.history import HistoryData
from nbviz.core.table import Table
from nbviz.curves.smoothing import smoothed

EVALUATION = "evaluation"
_GROUPS = {
    "learning_rate": r"lr|learning rate",
    "policy": r"epsilon|eps|exploration|entropy|ent coef|kl|clip|std|temperature|alpha|q|value"
    r"|explained variance|advantage",
}


@lru_cache(maxsize=4096)
def tag_of(metric: str) -> str:
    """
    >>> [tag_of(name) for name in ("criticLoss", "train/lr", "epsilon", "charts/SPS", "wins")]
    ['loss/criticLoss', 'learning_rate/train/lr', 'policy/epsilon', 'charts/SPS', 'metrics/wins']
    """
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", metric)).lower()
    known = (group for group, signs in _GROUPS.items() if re.search(rf"\b({signs})\b", words))
    group = "loss" if names.is_loss(metric) else next(known, None)
    if "/" in metric and group in (None, metric.partition("/")[0]):
        return metric
    return f"{group or 'metrics'}/{metric}"


class SeriesReader:
    """Returns each row of a history once. It only reads tables, so it may run on another thread.

    Attributes:
        extra: Series of step, time and value that the history does not hold, by tag.
    """

    def __init__(self, history: HistoryData, window: int) -> None:
        self._history, self._window = history, window
        self._taken: dict[Table, int] = {}
        self.extra: dict[str, Table] = defaultdict(lambda: Table("step", "time", "value"))

    def new_rows(self) -> Iterator[tuple[str, str | None, Floats]]:
        """A default tag, the metric's name if it is one, and rows of step, time and value."""
        history = self._history
        for name, values in self._episodes():
            yield f"environment/{name}", None, values
        yield from self._evaluations(history, f"{EVALUATION}/")
        for set_name, further in history.other_sets.items():
            yield from self._evaluations(further, f"{EVALUATION}/{set_name}/")
            for name, table in list(further.metrics.items()):
                if (rows := self._new(table)).size:
                    yield f"{set_name}/{name}", None, rows
        for tag, table in list(self.extra.items()):
            if (rows := self._new(table)).size:
                yield tag, None, rows
        for name, table in list(history.metrics.items()):
            if (rows := self._new(table)).size:
                yield tag_of(name), name, rows

    def _evaluations(self, history: HistoryData, prefix: str) -> Iterator[tuple[str, None, Floats]]:
        if (rows := self._new(history.evaluations)).size:
            for name, scores in zip(history.evaluations.names[2:], rows[2:], strict=True):
                # A logged evaluation lacks some of them. A mean that is NaN is a result.
                is_known = ~np.isnan(scores) | np.isnan(rows[2])
                if is_known.any():
                    yield prefix + name, None, np.array([rows[0], rows[1], scores])[:, is_known]

    def _new(self, table: Table) -> Floats:
        start = self._taken.get(table, 0)
        rows = table.columns(start)
        self._taken[table] = start + rows.shape[1]
        return rows

    def _episodes(self) -> Iterator[tuple[str, Floats]]:
        table, window = self._history.episodes, self._window
        start = self._taken.get(table, 0)
        if not (count := self._new(table).shape[1]):
            return
        first = max(start - window, 0)
        steps, returns, lengths, times = table.columns()[:, first : start + count]
        # Each episode's speed is taken since the end of the one a window before it.
        back = np.maximum(np.arange(len(steps)) + 1 - window, 0)
        moved, spent = steps - np.r_[0, steps][back], times - np.r_[0, times][back]
        with np.errstate(all="ignore"):
            series = {
                "return": (returns, True),
                "mean_return": (smoothed(returns, "mean", window), True),
                "length": (lengths, True),
                "reward_per_step": (returns / lengths, lengths > 0),
                "steps_per_second": (moved / spent, (moved > 0) & (spent > 0)),
            }
        new = np.arange(len(steps)) >= start - first
        for name, (values, known) in series.items():
            if (new & known).any():
                yield name, np.array([steps, times, values])[:, new & known]


class Windows:
    """Turns one series into the means over each ``size`` steps, placed at the windows' ends."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._open: Floats = np.empty((5, 0))
        """The newest window so far: its end, its last step and time, and its sum and count."""

    def add(self, rows: Floats) -> Floats:
        """The windows that these rows close."""
        steps, times, values = rows
        ends = np.maximum(np.ceil(steps / self._size), 1) * self._size
        parts = np.hstack([self._open, [ends, steps, times, values, np.ones_like(steps)]])
        starts = np.r_[0, np.flatnonzero(np.diff(parts[0])) + 1]
        with np.errstate(all="ignore"):
            sums = np.add.reduceat(parts[3:], starts, axis=1)
        windows = np.vstack([parts[:3, np.r_[starts[1:] - 1, -1]], sums])
        self._open, (ends, _, times, totals, counts) = windows[:, -1:], windows[:, :-1]
        return np.array([ends, times, totals / counts])

    def finish(self, step: int) -> Floats:
        """The last window, which ends where the run did."""
        ends, steps, times, totals, counts = self._open
        return np.array([np.minimum(ends, np.maximum(steps, step)), times, totals / counts])
