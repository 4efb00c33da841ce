"""The separate runs that one table holds. Only columns with a known name tell them apart."""

from __future__ import annotations

from typing import NamedTuple

import pandas as pd

from nbviz.core import names
from nbviz.core.problems import LogError
from nbviz.readers.axes import ROWS, Counts, counts_up
from nbviz.readers.column_names import (
    ALGORITHMS,
    ENVS,
    EPISODES,
    RUNS,
    SEEDS,
    SETTINGS,
    every,
    is_among,
)
from nbviz.readers.options import DoubtError, TableOptions

MAX_RUNS = 10_000
_NUMBERED = ("run", "trial")
"""Some scripts call an episode so."""


class Part(NamedTuple):
    """The rows of one run, and the columns that set it apart."""

    rows: pd.DataFrame
    keys: tuple[str, ...] = ()


def split_runs(table: pd.DataFrame, source: str, options: TableOptions) -> list[Part]:
    parts = [Part(table)]
    if missing := [name for name in options.run or () if name not in table]:
        raise DoubtError(f"{source} has no column {missing[0]!r} for run=.", table.columns)
    if options.run == () or table.empty:
        return parts
    own = [name for name in table.columns if name != options.x]
    certain = [*(key for key in options.by if key in own), *every(own, ALGORITHMS)]
    certain += options.run or ()
    counts = Counts(table)
    x = options.x if options.x in table else counts.episode or next(iter(counts.columns), None)
    envs = [name for name in every(own, ENVS) if table[name].dtype.kind != "f"]  # Else a worker's.
    for name in dict.fromkeys([*certain, *envs, *every(own, RUNS + SEEDS + SETTINGS)]):
        found = []
        for part in parts:
            is_key = name in certain or _tells_runs_apart(part, name, x, table)
            found += _grouped(part, name, source) if is_key else [part]
        parts = found
    for part in parts if options.x != ROWS else ():
        _check_one_curve(part, x, table, source)
    return parts


def _tells_runs_apart(part: Part, name: str, x: str | None, table: pd.DataFrame) -> bool:
    """A seed may be each episode's own, a task a stage of one training, and a rate a schedule."""
    column = part.rows[name]
    is_measure = column.dtype.kind == "f" and is_among(name, SETTINGS)
    if column.nunique() < 2:
        return False
    if x is None:
        if is_measure:
            return bool(part.keys) and not table[name].is_unique
        return bool(part.keys) or not (is_among(name, _NUMBERED) and counts_up(column))
    count = part.rows[x]
    is_repeat = is_among(name, RUNS + SEEDS)
    if counts_up(count) and (is_among(x, EPISODES) or not is_repeat):
        return False
    if count.nunique() == 1 or (is_repeat and count.min() > count.max() / 2):  # Final scores.
        return True
    spans = count.groupby(column).agg(["min", "max"]).sort_values(["min", "max"])
    overlap = (spans["min"] < spans["max"].shift()).any()
    return bool(overlap and not (is_measure and (spans["min"] == spans["max"]).any()))


def _check_one_curve(part: Part, x: str | None, table: pd.DataFrame, source: str) -> None:
    """Rows that share their x are several curves if another column tells them all apart."""
    rows = part.rows
    if x is not None and rows[x].is_unique:
        return
    if x is None:
        texts = [name for name in rows if rows[name].dtype.kind == "O" and rows[name].nunique() > 1]
        repeated = [name for name in texts if not table[name].is_unique]
        keys = [n for n in repeated if part.keys or rows[n].value_counts().nunique() == 1]
        keys = [] if Counts(rows).first_column() else keys
        keys += [name for name in every(rows.columns, _NUMBERED) if rows[name].nunique() > 1]
    else:
        counts = Counts(rows).columns
        first = rows[rows[x] == rows[x].min()]
        others = [name for name in rows if name not in (x, *counts) and not _is_result(str(name))]
        others = others if len(first) > 1 and rows.duplicated([x, *counts]).any() else []
        keys = [name for name in others if 1 < first[name].count() == len(first)]
        keys = [n for n in keys if 1 < first[n].nunique() == rows[n].nunique() < len(table)]
        keys = [] if keys and rows.duplicated([x, *keys]).any() else keys
    if keys:
        key = keys[0]
        raise DoubtError(
            f"{source} may have a curve for each value of {key!r}. If that is a setting, pass "
            f"compare by={key!r}. If it tells repeats apart, as a seed does, pass run={key!r}. If "
            "all is one run, pass run=[].",
            table.columns,
        )


def _is_result(name: str) -> bool:
    return bool({"episode", "ep", "time"} & set(names.words(name))) or names.mentions_return(name)


def _grouped(part: Part, key: str, source: str) -> list[Part]:
    groups = part.rows.groupby(key, sort=False, dropna=False, observed=True)
    if groups.ngroups > MAX_RUNS:
        raise LogError(
            f"{source} has {groups.ngroups:,} values of {key!r}, and the limit is {MAX_RUNS:,} "
            "runs. If it is one run, pass run=[]."
        )
    return [Part(rows, (*part.keys, key)) for _, rows in groups]
