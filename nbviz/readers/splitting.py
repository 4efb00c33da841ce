"""The separate runs that one table holds. Only columns with a known name tell them apart."""

from __future__ import annotations

from typing import NamedTuple

import pandas as pd

from nbviz.core import names
from nbviz.core.problems import LogError
from nbviz.readers import column_names
from nbviz.readers.axes import ROWS, Counts, counts_up
from nbviz.readers.column_names import EPISODES, RUNS, SEEDS, SETTINGS, every, is_among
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
    certain = [*(key for key in options.by if key in own), *every(own, column_names.ALGORITHMS)]
    certain += options.run or ()
    counts = Counts(table)
    x = options.x if options.x in table else counts.episode or next(iter(counts.columns), None)
    # An env with a number is a worker's.
    envs = [name for name in every(own, column_names.ENVS) if table[name].dtype.kind != "f"]
    for name in dict.fromkeys([*certain, *envs, *every(own, RUNS + SEEDS + SETTINGS)]):
        found = []
        for part in parts:
            is_key = name in certain or _tells_runs_apart(part, name, x, table)
            found += _grouped(part, name, source) if is_key else [part]
        parts = found
    for part in parts if options.x != ROWS else ():
        if keys := _unknown_keys(part, x, table) if x else _unknown_labels(part, table):
            raise DoubtError(
                f"{source} may have a curve for each value of {keys[0]!r}. If that is a setting, "
                f"pass compare by={keys[0]!r}. If it tells repeats apart, as a seed does, pass "
                f"run={keys[0]!r}. If all is one run, pass run=[].",
                table.columns,
            )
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


def _unknown_keys(part: Part, x: str, table: pd.DataFrame) -> list[str]:
    """Settings that take turns; or where rows share their x, columns that tell them all apart."""
    rows = part.rows
    if rows[x].is_unique or not rows.duplicated([x, *Counts(rows).columns]).any():
        return [name for name in every(rows.columns, SETTINGS) if _take_turns(rows[name], rows[x])]
    first = rows[rows[x] == rows[x].min()].dropna(axis=1)
    varying = [name for name in first.columns[first.nunique() > 1] if not _is_result(name)]
    keys = [name for name in varying if first[name].nunique() == rows[name].nunique() < len(table)]
    return [] if rows.duplicated([x, *keys]).any() else keys


def _take_turns(setting: pd.Series, count: pd.Series) -> bool:
    """As in runs that were sorted by step. A cyclic schedule does so only at even intervals."""
    if count.dtype.kind != "f" or setting.nunique() < 2:
        return False
    gaps = count.diff().dropna()
    if (gaps == gaps.median()).mean() > 0.5:
        return False
    spans = count.groupby(setting, observed=True).agg(["min", "max"])
    known = setting.dropna()
    turns = (known != known.shift()).sum()
    return bool(spans["min"].max() < spans["max"].min() and turns > 2 * len(spans))


def _unknown_labels(part: Part, table: pd.DataFrame) -> list[str]:
    """In a table with no x, text that comes again in each run, or as often for each value."""
    varying = part.rows.loc[:, part.rows.nunique() > 1]
    if numbered := every(varying.columns, _NUMBERED):
        return numbered
    if Counts(varying).first_column():
        return []
    texts = [n for n in varying.columns if varying[n].dtype.kind == "O" and not table[n].is_unique]
    return [name for name in texts if part.keys or varying[name].value_counts().nunique() == 1]


def _is_result(name: str) -> bool:
    of_episodes = {"episode", "ep", "time", "step", "steps"}.intersection(names.words(name))
    return bool(of_episodes) or names.mentions_return(name)


def _grouped(part: Part, key: str, source: str) -> list[Part]:
    groups = part.rows.groupby(key, sort=False, dropna=False, observed=True)
    if groups.ngroups > MAX_RUNS:
        raise LogError(
            f"{source} has {groups.ngroups:,} values of {key!r}, and the limit is {MAX_RUNS:,} "
            "runs. If it is one run, pass run=[]."
        )
    return [Part(rows, (*part.keys, key)) for _, rows in groups]
