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
_MOST_SETTINGS = 20
"""The most values that a column of numbers may have, to be taken for a setting."""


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


def with_phases(columns: Columns, labels: Labels) -> tuple[Columns, Labels]:
    """A flag such as ``is_eval`` becomes a column of text that says ``train`` or ``eval``."""
    for name in names.every(columns, (*names.EVALUATION_FLAGS, *names.TRAINING_FLAGS)):
        is_flag = name not in labels and np.array_equal(np.unique(columns[name]), [0, 1])
        if is_flag and not names.pick(columns, ["phase"]):
            texts = (
                ["eval", "train"] if names.pick([name], names.TRAINING_FLAGS) else ["train", "eval"]
            )
            renamed = {"phase" if key == name else key: one for key, one in columns.items()}
            return renamed, labels | {"phase": texts}
    return columns, labels


def tie_breaker(columns: Columns, x: NDArray[Any]) -> str | None:
    """Where many rows share their x, a column that tells those rows apart."""
    if np.count_nonzero(np.diff(x) == 0) < max(len(x) / 3, 2):
        return None
    tried = [name for name in _others(columns) if len(np.unique(columns[name])) <= len(x) / 2]
    return next((name for name in tried if not _stalls(x, _groups(columns, [name]))), None)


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
    if not counts:
        return _keys_without_x(columns, labels)
    keys, _ = _keys_for(counts, columns, labels)
    # Where the runs' rows are mixed and sorted by step, only the episodes' numbers repeat.
    if len(counts) > 1 and (episodes := names.pick(columns, names.EPISODES)):
        by_episode, repeats = _keys_for([columns[episodes]], columns, labels)
        runs = _groups(columns, by_episode).max(initial=0) + 1
        if not repeats and set(keys) < set(by_episode) and runs <= row_count(columns) / 2:
            return by_episode
    return keys


def _keys_without_x(columns: Columns, labels: Labels) -> list[str]:
    """Each run has one row, as in a table of final scores, or as many rows as each other run."""
    rows = row_count(columns)
    kinds = {name: len(np.unique(values)) for name, values in columns.items()}
    seeds = [name for name in names.every(columns, names.SEEDS) if 1 < kinds[name] <= _MOST_RUNS]
    skipped = (*seeds, series_column(columns, labels))
    others = [n for n in _others(columns) if n not in skipped and 1 < kinds[n] <= rows / 2]
    texts = [name for name in others if name in labels]
    numbers = [
        name for name in others if seeds and name not in labels and _is_setting(columns[name])
    ]

    def sizes(keys: list[str]) -> set[int]:
        return set(np.bincount(_groups(columns, keys)).tolist())

    for keys in ([*texts, *seeds], [*texts, *numbers, *seeds]):
        if keys and rows <= _MOST_RUNS and sizes(keys) == {1}:
            return keys
    keys = seeds
    for name in texts:
        if len(found := sizes([name, *keys])) == 1 and rows / min(found) <= _MOST_RUNS:
            keys = [name, *keys]
    return keys


def _others(columns: Columns) -> list[str]:
    """The full columns that are not known to hold a count, a time or an episode's result."""
    known = names.every(columns, (*names.COUNTS, *names.TIMES, *names.LENGTHS))
    others = (name for name in columns if name not in known and not names.mentions_return(name))
    return [name for name in others if not np.isnan(columns[name]).any()][:_MOST_TRIED]


def _is_setting(values: NDArray[Any]) -> bool:
    """Whether numbers look like a sweep's, and not like an index or a count."""
    kinds = np.unique(values)
    if not (1 < len(kinds) <= _MOST_SETTINGS and np.isfinite(kinds).all()):
        return False
    gaps = np.diff(kinds)
    return not ((gaps == 1).all() or (len(kinds) > 3 and np.allclose(gaps, gaps[0], atol=0)))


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
    # Settings such as the algorithm. With no seeds, numbers must look like one, and many rows tie.
    skipped = {*base, *keys, *names.every(columns, names.COUNTS)}
    many_tie = len(np.unique(counts[0])) <= rows * 2 / 3
    swept = [name for name in _others(columns) if _is_setting(columns[name])] if many_tie else []
    settings = [n for n in columns if n not in skipped and (keys or n in labels or n in swept)]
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
