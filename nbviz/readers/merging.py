"""One history from all the files of another tool's run, with nothing counted twice."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.history import HistoryData
from nbviz.core.problems import LogError, LogWarnings, check_size, unreadable
from nbviz.core.table import Table
from nbviz.storage.cells import Columns

FilesByRole: TypeAlias = dict[str, list[Path]]
"""The role is "" for training, and else ``eval``, ``test`` or the like."""

_T = TypeVar("_T")


@dataclass
class Merger:
    """Collects what the readers find in one run. One bad file does not stop the others."""

    history: HistoryData
    notes: LogWarnings
    failures: list[Exception] = field(default_factory=list)
    any_read: bool = False
    is_tune_trial: bool = False
    """Ray Tune writes the same results in several formats, of which only the first is read."""

    def add_files(
        self, files: FilesByRole, parse: Callable[[Path, LogWarnings], HistoryData]
    ) -> None:
        """For a format whose files can be read one at a time."""
        for role, paths in files.items():
            for part in self.parse_each(paths, parse):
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
        history = self.history
        if not (role or history.metrics or len(history.episodes) or len(history.evaluations)):
            history.x_label, history.x_doubt = part.x_label, part.x_doubt
            history.y_label, history.parts = part.y_label, part.parts
        elif part.metrics and part.x_label != history.x_label:
            history.x_doubt = (
                f"The logs of one run count both {history.x_label} and {part.x_label}, and "
                f"{next(reversed(part.metrics))!r} is among the series that count {part.x_label}. "
                "To see those on their own axis, pass their file alone."
            )
        history.config = part.config | history.config
        aliases = part.aliases
        if role:
            aliases = (
                {"eval_return": _in_role(aliases["return"], role)} if "return" in aliases else {}
            )
        history.aliases = aliases | history.aliases
        for name, table in part.metrics.items():
            name = _in_role(name, role)
            if name not in history.metrics or _count(table) > _count(history.metrics[name]):
                history.metrics[name] = table
        if not role:  # These episodes are those of training.
            history.episodes = max(history.episodes, part.episodes, key=len)
        if len(part.evaluations) > len(history.evaluations):
            history.evaluations, history.logged_episodes = part.evaluations, part.logged_episodes
        history.finished = history.finished or part.finished


def add_metrics(
    history: HistoryData, columns: Columns, steps: Floats, times: Floats, prefix: str = ""
) -> None:
    """Make a metric of each column, without its empty cells."""
    for name, values in columns.items():
        if (rows := ~np.isnan(values)).any():
            table = history.metric(prefix + name)
            table.extend(step=steps[rows], time=times[rows], value=values[rows])


def _in_role(name: str, role: str) -> str:
    return f"{role}/{name}" if role and not name.startswith(f"{role}/") else name


def _count(table: Table) -> int:
    return int(np.count_nonzero(~np.isnan(table["value"])))
