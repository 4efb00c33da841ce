"""Tables of any layout, made into ones with a named column for each quantity."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbviz.core import names
from nbviz.core.problems import LogError, LogWarnings
from nbviz.core.text import plural
from nbviz.readers import column_names as known
from nbviz.readers.axes import counts_up, is_consecutive
from nbviz.readers.column_names import COUNTS, WANDB_STEP, every, pick
from nbviz.readers.options import TableOptions
from nbviz.storage.cells import check_width
from nbviz.storage.delimited import unnamed

TENSORBOARD = ("Wall time", "Step", "Value")
_TAG_IN_NAME = re.compile(r"run[-_].*[-_]tag[-_](.+?)(?: \(\d+\))?")
_TUNE_LABELS = r"^(config/.*|trial_id|experiment_id|experiment_tag|hostname|node_ip|pid)$"
_CHART_COLUMN = re.compile(r"(?P<run>.+) - (?P<metric>.+)")
_PLACING = (*COUNTS, *known.TIMES, *known.SEEDS, *known.RUNS)
_TRAINING = {"train", "training"}
_WIDEST = 16
"""A wider list has a row for each run, and a narrower one a column for each quantity."""


class Plain(NamedTuple):
    table: pd.DataFrame
    only: str | None = None
    """Its one series. That is drawn where a return is asked for, under its own name."""
    x: str | None = None
    finished: bool | None = None


def as_plain(table: pd.DataFrame, source: str, options: TableOptions, notes: LogWarnings) -> Plain:
    columns, title = set(table.columns), Path(source).stem
    if is_unnamed(table):
        quantity = names.quantity_in(title)
        table = _named(table, quantity) if set(table.dtypes) == {np.dtype(float)} else table
        return Plain(table, quantity if quantity in table else None)
    if is_tune_table(table):
        return _tune_trial(table, source, notes)
    if {"Name", "State"} <= columns and {"Runtime", "Created"} & columns:
        raise LogError(
            f"{source} is wandb's table of runs, which has only each run's last values. For "
            "curves, export a chart as CSV, or save run.history() from wandb's API."
        )
    # TensorBoard's download has its tag only in the file's name, if there.
    if columns == set(TENSORBOARD) and (tag := _TAG_IN_NAME.fullmatch(title)):
        return Plain(table.assign(**{tag[1]: table["Value"]}), tag[1])
    if chart := _wandb_chart(table):
        return chart
    table = _spread(table, source, options)
    rest = table.select_dtypes(float).columns.difference(every(table.columns, _PLACING))
    return Plain(table, pick(rest, ("value", "values", "y")) if len(rest) == 1 else None)


def is_unnamed(table: pd.DataFrame) -> bool:
    return table.shape[1] > 0 and list(table.columns) == unnamed(table.shape[1])


def is_tune_table(table: pd.DataFrame) -> bool:
    return "training_iteration" in table and "time_total_s" in table


def _named(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """One column is the values, two are x and the values, and a wide table has a run a row."""
    is_wide = table.shape[1] > max(_WIDEST, len(table)) and len(table) > 1
    if is_wide or len(table) == 1:
        table = pd.DataFrame(table.to_numpy().T, columns=unnamed(len(table)))
    first, last = table.iloc[:, 0], table.iloc[:, -1]
    if table.shape[1] == 2 and counts_up(first) and not (is_wide and counts_up(last)):
        return pd.DataFrame({"episode" if is_consecutive(first) else first.name: first, name: last})
    if table.shape[1] > 1 and not is_wide:
        return table
    run, row = np.indices(table.shape[::-1], dtype=float).reshape(2, -1)
    columns = {"episode": row + 1, name: table.to_numpy().T.ravel()}
    return pd.DataFrame(columns | {"run": run} if is_wide else columns)


def _tune_trial(table: pd.DataFrame, source: str, notes: LogWarnings) -> Plain:
    """A trial's results without its settings, and without rows that it reported again later."""
    iteration = table["training_iteration"].ffill().fillna(0)
    kept = iteration < iteration[::-1].cummin().shift(fill_value=np.inf)[::-1]
    if not kept.all():
        notes.add(
            f"The trial in {source} was restored from a checkpoint, and its later results replace "
            f"{plural(int((~kept).sum()), 'row')}."
        )
    results = table[kept].select_dtypes([float, bool])
    results = results.drop(columns=results.filter(regex=_TUNE_LABELS).columns)
    is_done = "done" in results and results["done"].tail(1).tolist() == [1]
    return Plain(results, finished=is_done or None)


def _wandb_chart(table: pd.DataFrame) -> Plain | None:
    """It has its x first, and then a column "run - metric" for each line."""
    lines = [match for name in table.columns if (match := _CHART_COLUMN.fullmatch(name))]
    rest = table.columns.drop([line[0] for line in lines]).tolist()
    count = pick(rest, COUNTS)
    has_bands = any(line["metric"].endswith("__MIN") for line in lines)
    lines = [one for one in lines if not re.fullmatch(r"_step|.*__MIN|.*__MAX", one["metric"])]
    if not (lines and rest and (has_bands or rest == [count])):
        return None
    x = count or rest[0]
    runs: dict[str, dict[str, pd.Series]] = {}
    for line in lines:
        own = runs.setdefault(line["run"], {WANDB_STEP if x.lower() == "step" else x: table[x]})
        own[line["metric"]] = table[line[0]]
    each = [pd.DataFrame(own).assign(run=run) for run, own in runs.items()]
    drawn = {line["metric"] for line in lines}
    return Plain(
        pd.concat(each, ignore_index=True),
        None if len(drawn) > 1 else drawn.pop(),
        None if count else x,
    )


def _spread(table: pd.DataFrame, source: str, options: TableOptions) -> pd.DataFrame:
    """A column for each series, where the rows name their metric, or their phase."""
    texts = table.select_dtypes(exclude=[float, bool]).columns
    phase, prefixes = _phases(table)
    value = pick(table.columns.difference(texts), ["value"])
    tag = pick(texts, known.TAGS) if value else None
    if table.empty or not (tag or phase):
        return table
    placing = every(table.columns, (*_PLACING, *known.ALGORITHMS, *known.ENVS, *known.SETTINGS))
    given = (options.x, *options.by, *(options.run or ()))
    own = [value] if tag else [n for n in table if n not in (*placing, *texts, *given, phase)]
    shared = table.drop(columns=[*own, tag, phase], errors="ignore")
    series = prefixes + table[tag].fillna("").astype(str) if tag else prefixes
    place = shared.assign(_=0).groupby([*shared.columns, "_"], dropna=False, sort=False).ngroup()
    turn = table.groupby([place, series]).cumcount()
    row = table.groupby([place, turn], sort=False).ngroup()
    check_width(source, series.nunique() * len(own), row.nunique())
    wide: Any = table[own].astype(float).set_index([row, series]).unstack()
    wide.columns = pd.Index([label + ("" if tag else name) for name, label in wide.columns])
    shared = shared[~row.duplicated()].reset_index(drop=True)
    table = shared.join(wide.drop(columns=["", *shared.columns], errors="ignore"))
    counts = sorted(
        every(table.columns, COUNTS), key=lambda n: known.is_among(n, known.OFTEN_LENGTHS)
    )
    return table.sort_values(counts[:1], kind="stable")


def _phases(table: pd.DataFrame) -> tuple[str | None, pd.Series]:
    """A column that says which rows are of evaluations, and ``eval/`` or the like for each row."""
    for name in table.columns:
        said = set(names.words(name)) - {"is"}
        if known.is_among(name, known.PHASES):
            phases = table[name].astype("string").fillna("train").str.lower()
            if phases.isin(names.HELD_OUT).any():
                return name, (phases + "/").where(~phases.isin(_TRAINING), "")
        is_flag = len(said) == 1 and said <= names.HELD_OUT | _TRAINING
        if is_flag and set(table[name].dropna().unique()) == {0, 1}:
            return name, (table[name] == bool(said & _TRAINING)).map({True: "", False: "eval/"})
    return None, pd.Series("", table.index)
