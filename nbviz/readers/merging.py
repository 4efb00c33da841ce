"""One history from all the files of another tool's run, with nothing counted twice."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.history import HistoryData
from nbviz.core.problems import LogError, LogWarnings, check_size, unreadable
from nbviz.core.table import Table
from nbviz.readers.options import TableOptions

if TYPE_CHECKING:
    import pandas as pd

FilesByRole: TypeAlias = dict[str, list[Path]]
"""The role is "" for training, and else ``eval``, ``test`` or the like."""

_T = TypeVar("_T")


@dataclass
class Merger:
    """Collects what the readers find in one run. One bad file does not stop the others."""

    history: HistoryData
    notes: LogWarnings
    options: TableOptions
    named: dict[str, HistoryData] = field(default_factory=dict)
    """The runs of tables that hold several. Rows of one name are of one run, in any file."""
    failures: list[Exception] = field(default_factory=list)
    any_read: bool = False
    is_tune_trial: bool = False
    """Ray Tune writes the same results in several formats, of which only the first is read."""

    def add_files(
        self,
        files: FilesByRole,
        parse: Callable[[Path, LogWarnings], HistoryData | list[HistoryData]],
    ) -> None:
        """For a format whose files can be read one at a time."""
        for role, paths in files.items():
            for parsed in self.parse_each(paths, parse):
                for part in parsed if isinstance(parsed, list) else [parsed]:
                    self.add(part, role)

    def parse_each(
        self, paths: Iterable[Path], parse: Callable[[Path, LogWarnings], _T]
    ) -> list[_T]:
        """The results for the files that can be read. The others go into ``failures``."""
        results = []
        for path in paths:
            try:
                check_size(path)
                results.append(parse(path, self.notes))
                self.any_read = True
            except LogError as error:
                self.failures.append(error)
            except ValueError as error:  # From pandas, on what no check here foresaw.
                self.failures.append(LogError(f"{path} cannot be parsed: {error}"))
            except OSError as error:
                self.failures.append(unreadable(path, error))
        return results

    def add(self, part: HistoryData, role: str) -> None:
        """Of two copies of a table the longer is kept, and of equals the one added first."""
        history = self.named.setdefault(part.name, HistoryData()) if part.name else self.history
        if is_empty(history):
            history.x_label, history.y_label = part.x_label, part.y_label
        elif part.metrics and part.x_label != history.x_label:
            self.notes.add(
                f"The logs of one run count both {history.x_label} and {part.x_label}, and "
                f"{next(reversed(part.metrics))!r} is among the series that count {part.x_label}. "
                "To see those on their own axis, pass their file alone."
            )
        history.config = part.config | history.config
        for curve, name in part.aliases.items():
            history.aliases.setdefault(f"eval_{curve}" if role else curve, _in_role(name, role))
        for name, table in part.metrics.items():
            name = _in_role(name, role)
            if name not in history.metrics or _count(table) > _count(history.metrics[name]):
                history.metrics[name] = table
        if not role:  # These episodes are those of training.
            history.episodes = max(history.episodes, part.episodes, key=len)
        if len(part.evaluations) > len(history.evaluations):
            history.evaluations, history.logged_episodes = part.evaluations, part.logged_episodes
        history.finished = history.finished or part.finished


def is_empty(history: HistoryData) -> bool:
    return not (history.metrics or len(history.episodes) or len(history.evaluations))


def add_metrics(
    history: HistoryData, table: pd.DataFrame, steps: Floats, times: Floats, prefix: str = ""
) -> None:
    """Make a metric of each column of numbers, without its empty cells."""
    numbers = table.select_dtypes([float, bool])
    for name, values in zip(numbers.columns, numbers.to_numpy(float).T, strict=True):
        if (rows := ~np.isnan(values)).any():
            metric = history.metric(f"{prefix}{name}")
            metric.extend(step=steps[rows], time=times[rows], value=values[rows])


def _in_role(name: str, role: str) -> str:
    return f"{role}/{name}" if role and not name.startswith(f"{role}/") else name


def _count(table: Table) -> int:
    return int(np.count_nonzero(~np.isnan(table["value"])))
