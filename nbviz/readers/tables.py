"""From the columns of any table to the history of the runs in it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nbviz.core.config import as_config
from nbviz.core.history import History, HistoryData
from nbviz.core.internal import public
from nbviz.core.problems import LogError, LogWarnings
from nbviz.core.text import plural
from nbviz.readers import column_names as names
from nbviz.readers import splitting
from nbviz.readers.axes import WANDB_STEPS, Axis, choose_axis, times
from nbviz.readers.clocks import filled_forward, not_repeated
from nbviz.readers.merging import add_metrics
from nbviz.storage.cells import Columns, Labels, numeric_columns, select

if TYPE_CHECKING:
    import pandas as pd

_TUNE_LABELS = re.compile(r"config/.*|trial_id|experiment_id|experiment_tag|hostname|node_ip|pid")
_CHART_COLUMN = re.compile(r"(?P<run>.+) - (?P<metric>.+)")


def from_frame(frame: pd.DataFrame, name: str) -> tuple[list[History], str | None]:
    """The runs in a pandas table, read as a file's would be, and a warning about them."""
    if frame.columns.has_duplicates:
        raise LogError(f"{name} has two columns of the same name. Rename or remove one.")
    has_index = any(level is not None and level not in frame for level in frame.index.names)
    frame = frame.reset_index(drop=not has_index).select_dtypes(
        exclude=["datetime", "datetimetz", "timedelta"]
    )
    notes, labels = LogWarnings(), Labels()
    columns = numeric_columns(frame, Path(name), notes, (), labels)
    whole = from_columns(columns, labels, name, notes)
    whole.name = name
    return runs_of(whole), notes.message()


def runs_of(whole: HistoryData) -> list[History]:
    """A history for each of a table's runs. Any other history is one run."""
    for part in whole.parts:
        part.config = whole.config | part.config
        if part.split_by:
            part.name = f"{whole.name} {part.name}"
    return [public(History, part) for part in whole.parts or [whole]]


def from_columns(
    columns: Columns, labels: Labels, source: Path | str, notes: LogWarnings
) -> HistoryData:
    """With several runs it has all their rows, and each run is one of its ``parts``."""
    if is_tune_table(columns):
        return _tune_trial({k: v for k, v in columns.items() if k not in labels}, source, notes)
    if {"Name", "State"} <= labels.keys() and {"Runtime", "Created"} & columns.keys():
        raise LogError(
            f"{source} is wandb's table of runs, which has only each run's last values. For "
            "curves, export a chart as CSV, or save run.history() from wandb's API."
        )
    columns, labels = splitting.with_phases(columns, labels)
    parts = _chart_runs({k: v for k, v in columns.items() if k not in labels}, source, notes)
    if len(parts) == 1:
        parts[0].name = None
        return parts[0]
    if not parts and len(runs := splitting.split_runs(columns, labels)) > 1:
        for keys, own in runs:
            title = ", ".join(f"{key} {value}" for key, value in keys.items())
            part = _one_run(own, labels, f"{source} ({title})", notes)
            part.name, part.config = title, as_config(keys) | part.config
            part.split_by = list(keys)
            if len(seeds := names.every(keys, names.SEEDS[:4])) == 1:
                part.config["seed"] = part.config.pop(seeds[0])
            parts.append(part)
    whole = _one_run(columns, labels, source, LogWarnings() if parts else notes)
    whole.parts = parts
    return whole


def is_tune_table(columns: Columns) -> bool:
    return "training_iteration" in columns and "time_total_s" in columns


def _one_run(
    columns: Columns,
    labels: Labels,
    source: Path | str,
    notes: LogWarnings,
    axis: Axis | None = None,
) -> HistoryData:
    history = HistoryData()
    if key := splitting.series_column(columns, labels):
        columns = splitting.spread(columns, labels, key)
    history.config = as_config(splitting.constants(columns, labels))
    whole, columns = columns, {k: v for k, v in columns.items() if k not in labels}
    axis, time = axis or choose_axis(columns), times(columns)
    step = axis.values
    if axis.row_is != "step" and (name := splitting.tie_breaker(whole, step)):
        notes.add(
            f"{source} has several rows for each of its {axis.label}, which differ in {name!r}, "
            f"and they are taken for one curve. If they are separate runs, rename {name!r} to "
            "'run', or pass nbviz.compare a pandas table for each."
        )
    if len(drops := np.flatnonzero(step[1:] < step[:-1])):
        notes.add(
            f"The {axis.label} in {source} go back from {step[drops[0]]:,.0f} to "
            f"{step[drops[0] + 1]:,.0f}, so its curves overlap. It holds a second training, or its "
            "rows were sorted. With SB3, continue a run with learn(reset_num_timesteps=False)."
        )
    add_metrics(history, columns, step, time)
    history.x_label, history.x_doubt = axis.label, axis.doubt and f"{source} {axis.doubt}"
    if axis.row_is != "step":  # There, "reward" is what one step gave.
        _name_series(history, axis)
    else:
        history.aliases["return"] = ""
    score = history.aliases.get("return")
    if (
        axis.row_is == "episode"
        and score
        and names.returns([score])
        and not names.is_averaged(score)
    ):
        length = columns[axis.length] if axis.length else np.nan
        history.episodes.extend(step=step, episode_return=columns[score], length=length, time=time)
    return history


def _name_series(history: HistoryData, axis: Axis) -> None:
    """Say which columns are the return, the evaluations' return and the length, if that is sure."""
    training = names.returns(history.metrics)
    held_out = names.returns(history.metrics, held_out=True)
    found = {"return": training or held_out, "eval_return": held_out}
    history.aliases = {alias: found[alias][0] for alias in found if len(found[alias]) == 1}
    if axis.length in history.metrics and axis.length:
        history.aliases["length"] = axis.length
    plumbing = names.every(history.metrics, (*names.COUNTS, *names.TIMES, *names.SEEDS))
    rest = [name for name in history.metrics if name not in plumbing]
    if len(rest) == 1 and names.pick(rest, ("value", "values", "y")):
        history.aliases["return"] = history.y_label = rest[0]


def _chart_runs(columns: Columns, source: Path | str, notes: LogWarnings) -> list[HistoryData]:
    """wandb's export of a chart has its x first, and then a column "run - metric" for each line."""
    matches = [match for name in columns if (match := _CHART_COLUMN.fullmatch(name))]
    rest = [name for name in columns if not _CHART_COLUMN.fullmatch(name)]
    x = names.pick(rest, names.COUNTS) or next(iter(rest), None)
    is_sure = any(match[0].endswith("__MIN") for match in matches)
    if x is None or not (is_sure or (matches and rest == [x] and names.pick(rest, names.COUNTS))):
        return []
    runs: dict[str, Columns] = {}
    for match in matches:
        if not match["metric"].endswith(("__MIN", "__MAX")):
            runs.setdefault(match["run"], {x: columns[x]})[match["metric"]] = columns[match[0]]
    parts = []
    for run, own in runs.items():
        known = choose_axis({x: own[x]}).label
        label = WANDB_STEPS if x.lower() == "step" else x if known == "rows" else known
        part = _one_run(own, {}, source, notes, Axis(filled_forward(own[x]), label))
        drawn = [name for name in own if name not in (x, names.WANDB_STEP)]
        if len(drawn) == 1 and "return" not in part.aliases:
            part.aliases["return"] = part.y_label = drawn[0]
        part.name = run
        parts.append(part)
    return parts


def _tune_trial(columns: Columns, source: Path | str, notes: LogWarnings) -> HistoryData:
    """A trial's results without its settings, and without rows that it reported again later."""
    kept = not_repeated(filled_forward(columns["training_iteration"]))
    if not kept.all():
        notes.add(
            f"The trial in {source} was restored from a checkpoint, and its later results replace "
            f"{plural(int(np.count_nonzero(~kept)), 'row')}."
        )
    results = {name: values for name, values in columns.items() if not _TUNE_LABELS.fullmatch(name)}
    results = select(results, kept)
    history = _one_run(results, {}, source, notes)
    if "done" in results and results["done"][-1:].tolist() == [1]:
        history.finished = True
    return history
