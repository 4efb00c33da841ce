"""The separate runs, and the separate series, that one table holds."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbviz.core.config import Config
from nbviz.readers import column_names as names
from nbviz.readers.axes import row_count
from nbviz.storage.cells import Columns, Labels

Groups = NDArray[np.intp]
"""For each row, the number of its run."""

_MOST_RUNS, _MOST_TAGS, _MOST_TRIED = 10_000, 1_000, 30


def split_runs(columns: Columns, labels: Labels) -> list[tuple[Config, Columns]]:
    """Each run's rows, and the values that tell it from the others."""
    keys = _keys(columns, labels)
    if not keys:
        return [({}, columns)]
    groups = _groups(columns, keys)
    order = np.argsort(groups, kind="stable")
    each = sorted(np.split(order, np.flatnonzero(np.diff(groups[order])) + 1), key=lambda r: r[0])
    return [
        (
            {key: _value(columns[key][rows[0]], labels.get(key)) for key in keys},
            {name: values[rows] for name, values in columns.items() if name not in keys},
        )
        for rows in each
    ]


def constants(columns: Columns, labels: Labels) -> Config:
    """The seed, and text that is the same in every row, such as the env's name."""
    wanted = [name for name in columns if name in labels or names.pick([name], names.SEEDS)]
    return {
        name: _value(values[0], labels.get(name))
        for name in wanted
        if len(values := columns[name]) and (values == values[0]).all()
    }


def series_column(columns: Columns, labels: Labels) -> str | None:
    """A column that says whether a row is of training or evaluation, or which metric it holds."""
    for name in names.every(labels, names.PHASES):
        if {text.lower() for text in labels[name]} & names.HELD_OUT:
            return name
    tag = names.pick(labels, names.TAGS)
    return tag if tag and names.pick(columns, ["value"]) and len(labels[tag]) < _MOST_TAGS else None


def spread(columns: Columns, labels: Labels, key: str) -> Columns:
    """A column for each series that ``key`` names, with the rows in the order of their x."""
    counts = names.every(columns, names.COUNTS)
    shared = {*counts, *names.every(columns, names.TIMES), *labels}
    wide = {name: values for name, values in columns.items() if name in shared and name != key}
    value = names.pick(columns, ["value"]) if names.pick([key], names.TAGS) else None
    for code, text in enumerate(labels[key]):
        prefix = "" if text.lower() in ("train", "training") else f"{text.lower()}/"
        own = {text: value} if value else {prefix + n: n for n in columns if n not in shared}
        for name, source in own.items():
            wide[name] = np.where(columns[key] == code, columns[source], wide.get(name, np.nan))
    order = np.argsort(columns[counts[0]], kind="stable") if counts else slice(None)
    return {name: values[order] for name, values in wide.items()}


def _keys(columns: Columns, labels: Labels) -> list[str]:
    """The columns that tell runs apart."""
    counts = [columns[name] for name in names.every(columns, names.COUNTS)]
    keys, _ = _keys_for(counts, columns, labels)
    # Where the runs' rows are mixed and sorted by step, only the episodes' numbers repeat.
    if len(counts) > 1 and (episodes := names.pick(columns, names.EPISODES)):
        by_episode, repeats = _keys_for([columns[episodes]], columns, labels)
        runs = _groups(columns, by_episode).max(initial=0) + 1
        if not repeats and set(keys) < set(by_episode) and runs <= row_count(columns) / 2:
            return by_episode
    return keys


def _keys_for(
    counts: list[NDArray[Any]], columns: Columns, labels: Labels
) -> tuple[list[str], int]:
    """Those that let one of these counters move on at each row, and how often it still does not."""
    rows, series = row_count(columns), series_column(columns, labels)
    base = [series] if series else []

    def repeats(keys: list[str]) -> int:
        """How often the best counter fails to move on within a run."""
        groups = _groups(columns, [*base, *keys], rows)
        return min((_stalls(values, groups) for values in counts), default=0)

    def kinds(name: str) -> int:
        return len(np.unique(columns[name]))

    keys = [name for name in names.every(columns, names.SEEDS) if 1 < kinds(name) <= _MOST_RUNS]
    if keys and not repeats([]):  # These may be the seeds of one run's episodes.
        episodes = names.pick(columns, names.EPISODES)
        keys = [key for key in keys if kinds(key) <= rows / 2 and not episodes]
    if not (left := repeats(keys)):
        return keys, 0
    # Settings such as the algorithm: in a table with seeds, they may be numbers too.
    skipped = {*base, *keys, *names.every(columns, names.COUNTS)}
    settings = [name for name in columns if name not in skipped and (keys or name in labels)]
    settings = [
        name
        for name in sorted(settings, key=lambda name: name not in labels)[:_MOST_TRIED]
        if 1 < kinds(name) <= min(rows / 2, _MOST_RUNS) and not names.mentions_return(name)
        if not np.isnan(columns[name]).any()
    ]
    more: list[str] = []
    every = [columns[name] for name in names.every(columns, names.COUNTS)]
    for name in sorted(settings, key=lambda name: (name not in labels, kinds(name))):
        if (fewer := repeats([*keys, *more, name])) < left and _is_steady(columns[name], every):
            more, left = [*more, name], fewer
    return keys if left else [*more, *keys], left


def _is_steady(values: NDArray[Any], counts: list[NDArray[Any]]) -> bool:
    """Whether a column changes only where a counter stalls, unless the runs' rows are mixed."""
    changes = np.diff(values) != 0
    return any(
        not (np.diff(count)[changes] > 0).any() or not (np.diff(count) < 0).any()
        for count in counts
    )


def _groups(columns: Columns, keys: list[str], rows: int | None = None) -> Groups:
    groups = np.zeros(row_count(columns) if rows is None else rows, dtype=np.intp)
    for key in keys:
        kinds, codes = np.unique(columns[key], return_inverse=True)
        groups = np.unique(groups * len(kinds) + codes, return_inverse=True)[1]
    return groups


def _stalls(values: NDArray[Any], groups: Groups) -> int:
    known = np.isfinite(values)
    order = np.argsort(groups[known], kind="stable")
    same_run = np.diff(groups[known][order]) == 0
    return int(np.count_nonzero(same_run & (np.diff(values[known][order]) <= 0)))


def _value(number: float, texts: list[str] | None) -> object:
    if np.isnan(number):
        return None
    if texts is not None:
        return texts[int(number)]
    return int(number) if float(number).is_integer() else float(number)
