"""Runs that are handed over as data: an array, a pandas table of points, or a table of runs."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from nbviz.comparison.settings import Settings
from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.history import History
from nbviz.core.internal import internal, public
from nbviz.core.numbers import to_numpy
from nbviz.core.problems import LogWarnings
from nbviz.readers.column_names import ALGORITHMS, ENVS, RUNS, SEEDS, pick
from nbviz.readers.options import TableOptions
from nbviz.storage.cells import cleaned

if TYPE_CHECKING:
    import pandas as pd

POINTS = "points"
"""What the x of an array counts, since nothing says whether its values are episodes."""
RESULTS = ("path", "name", "status", "steps", "final", "best", "final_window")
"""The columns of :func:`nbviz.runs` that are not settings."""
_TABLE = "The table"


@dataclass
class ListedRun:
    """A row of a table of runs."""

    path: str
    name: str | None
    """Tells apart the runs that share a file."""
    settings: Settings


@dataclass
class GivenRun:
    history: History
    problem: str | None = None


def from_data(given: Any, role: str, options: TableOptions) -> list[ListedRun | GivenRun] | None:
    """``None`` if ``given`` is not data, as a list of paths is not."""
    if pandas := sys.modules.get("pandas"):
        if hasattr(given, "ngroups"):
            raise TypeError(f"{role} is a pandas groupby. Pass the table itself, and by= a column.")
        if isinstance(given, pandas.Series):
            given = _from_series(given)
        if isinstance(given, pandas.DataFrame):
            if given.empty:
                raise ValueError(f"{role} is an empty table. If it was filtered, no row passed.")
            given = _unless_wide(given)
        if isinstance(given, pandas.DataFrame):
            if levels := [name for name in given.index.names if name and name not in given]:
                given = given.reset_index(levels)
            return [*(_listed(given) if _lists_runs(given) else _from_table(given, role, options))]
    if hasattr(given, "detach"):
        given = given.detach().cpu().double()
    if isinstance(given, Sequence) and not isinstance(given, bytes) and _has_numbers(given):
        given = np.array([None if one is None else to_numpy(one) for one in given], np.float64)
    if hasattr(given, "__array__") and (values := np.asanyarray(given)).dtype.kind in "fiub":
        return [*_from_array(np.ma.filled(values.astype(np.float64), np.nan), role)]
    return None


def _has_numbers(items: Sequence[object]) -> bool:
    known = [item for item in items if item is not None]
    return bool(known) and all(isinstance(one, Real) or _is_scalar_array(one) for one in known)


def _is_scalar_array(item: object) -> bool:
    return getattr(item, "shape", None) == () and to_numpy(item).dtype.kind in "fiub"


def _from_series(values: pd.Series[Any]) -> pd.Series[Any] | pd.DataFrame | Floats:
    """One row of a table of runs, or one run's values, whose index may hold their steps."""
    import pandas as pd

    index = values.index
    if "path" in index:
        return values.to_frame().T
    if values.dtype.kind not in "fiub":
        return values
    if index.name is None and isinstance(index, pd.RangeIndex):
        return values.to_numpy(np.float64, na_value=np.nan)
    names = [index.name or "step"] if index.nlevels == 1 else index.names
    return values.rename("return").rename_axis(names).reset_index()


def _unless_wide(table: pd.DataFrame) -> pd.DataFrame | Floats:
    """A pivot has a column or a row for each run. A table with no labels at all is an array."""
    import pandas as pd

    if any(dtype.kind not in "fiub" for dtype in table.dtypes):
        return table
    names = table.index.name, table.columns.name
    if all(names) and pick(map(str, names), (*ALGORITHMS, *ENVS, *RUNS, *SEEDS)):
        return table.melt(value_name="return", ignore_index=False).dropna().reset_index()
    if not any(names) and all(isinstance(axis, pd.RangeIndex) for axis in table.axes):
        values = table.to_numpy(np.float64, na_value=np.nan)
        return values[:, 0] if values.shape[1] == 1 else values
    return table


def _from_array(values: Floats, role: str) -> list[GivenRun]:
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(
            f"{role} is an array of shape {values.shape}, and must hold one run's points, or a row "
            "of points for each run."
        )
    rows = np.atleast_2d(values)
    if len(rows) > 5 * rows.shape[1] > 5:
        checks.warn(
            f"{role} is read as {len(rows):,} runs of {rows.shape[1]} points. If each column is a "
            "run, pass its transpose. If one holds the steps, pass a pandas table that names it."
        )
    runs = []
    for number, row in enumerate(rows):
        history = History()
        data = internal(history)
        data.name = f"run {number}" if values.ndim == 2 else None
        data.x_label = POINTS
        data.metric("return").extend(step=np.arange(1, len(row) + 1), value=row)
        runs.append(GivenRun(history))
    return runs


def _lists_runs(table: pd.DataFrame) -> bool:
    """A table of points may have a path too, but then in many rows."""
    if list(table.columns).count("path") != 1:
        return False
    are_paths = all(isinstance(path, str | os.PathLike) for path in table["path"])
    if not are_paths or "final" in table or "status" in table:
        return are_paths
    rows = table.astype(str).drop_duplicates()
    return not rows.duplicated([name for name in ("path", "name", "seed") if name in rows]).any()


def _listed(table: pd.DataFrame) -> list[ListedRun]:
    import pandas as pd

    runs = []
    for row in table.to_dict("records"):
        known = {str(k): v for k, v in row.items() if not pd.api.types.is_scalar(v) or pd.notna(v)}
        path = os.fspath(known.pop("path"))
        name = known.pop("name", None)
        runs.append(ListedRun(path, None if name is None else str(name), known))
    return runs


def _from_table(table: pd.DataFrame, role: str, options: TableOptions) -> list[GivenRun]:
    from nbviz.readers.tables import histories_in

    table = table.rename(columns=str).reset_index(drop=True)
    if not table.columns.is_unique:
        twice = table.columns[table.columns.duplicated()][0]
        raise ValueError(f"{role} has two columns named {twice!r}. Rename or remove one.")
    notes = LogWarnings()
    keys = [name for name in options.by if name in table and table[name].dtype.kind == "O"]
    dates = table.select_dtypes(["datetime", "datetimetz", "timedelta"]).columns
    plain = cleaned(table.drop(columns=[*keys, *dates]), _TABLE, notes)
    histories = histories_in(plain.join(table[keys]), _TABLE, options, notes)
    for history in histories:
        history.name = history.name or "table"
    return [GivenRun(public(History, history), notes.message()) for history in histories]
