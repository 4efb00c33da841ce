"""The arguments that settle what a table's names leave in doubt, and the error that asks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from nbviz.core.problems import LogError

_LISTED = 40


@dataclass(frozen=True)
class TableOptions:
    """As ``load`` and ``compare`` were given them."""

    x: str | None = None
    metric: str | None = None
    run: tuple[str, ...] | None = None
    """Columns that tell repeats apart, as a seed does. If it is empty, a table is one run."""
    by: tuple[str, ...] = ()
    """Keys of the runs' settings. Those that are columns tell runs apart too."""
    for_curves: bool = False
    """Then ``x`` may be any series to plot against, and places the rows only in case of doubt."""


class DoubtError(LogError):
    """A table that its names do not explain."""

    def __init__(self, problem: str, columns: Iterable[str]) -> None:
        names = list(columns)
        listed = ", ".join(map(repr, names[:_LISTED])) + ", ..." * (len(names) > _LISTED)
        super().__init__(f"{problem} Its columns are {listed}.")


def run_columns(run: str | Iterable[str] | None) -> tuple[str, ...] | None:
    """The argument ``run``, checked."""
    if run is None:
        return None
    columns = tuple(run) if isinstance(run, list | tuple | dict) else (run,)
    if not all(isinstance(column, str) for column in columns):
        raise TypeError(f"run must name a column of the table, or several, not {run!r:.60}.")
    return tuple(map(str, columns))
