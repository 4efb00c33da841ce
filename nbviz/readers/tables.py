"""From any table, of a file or of pandas, to the history of each run in it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from nbviz.core import names
from nbviz.core.arrays import Floats
from nbviz.core.config import Config, as_config
from nbviz.core.history import HistoryData
from nbviz.core.problems import LogWarnings
from nbviz.readers.axes import ROWS, Counts
from nbviz.readers.column_names import SEEDS, every
from nbviz.readers.layouts import Plain, as_plain
from nbviz.readers.merging import add_metrics
from nbviz.readers.options import DoubtError, TableOptions
from nbviz.readers.series import logged_as
from nbviz.readers.splitting import Part, split_runs


def histories_in(
    table: pd.DataFrame, source: str, options: TableOptions, notes: LogWarnings
) -> list[HistoryData]:
    """``table`` has columns of floats, truth values or text. Several runs each get a name."""
    plain = as_plain(table, source, options, notes)
    if options.for_curves and options.x not in (None, ROWS):
        with suppress(DoubtError):
            return _histories(plain, source, replace(options, x=None), notes)
    return _histories(plain, source, options, notes)


def _histories(
    plain: Plain, source: str, options: TableOptions, notes: LogWarnings
) -> list[HistoryData]:
    options = replace(options, x=options.x or plain.x)
    parts = split_runs(plain.table, source, options)
    histories = []
    for part in parts:
        config = _config(part)
        name = ", ".join(f"{key} {config.get(key)}" for key in part.keys) if parts[1:] else None
        rows = part.rows.drop(columns=list(part.keys)) if part.keys else part.rows
        history = _history(rows, f"{source} ({name})" if name else source, options, notes)
        if plain.only and not (logged_as(history, "return") or logged_as(history, "eval_return")):
            history.aliases["return"] = history.y_label = plain.only
        history.name, history.config, history.finished = name, config, plain.finished
        histories.append(history)
    return histories


def _config(part: Part) -> Config:
    """What sets a run apart, its seed, and text that is the same in each of its rows."""
    seeds = every(part.rows.columns, SEEDS)
    texts = [str(name) for name, dtype in part.rows.dtypes.items() if dtype.kind == "O"]
    config: Config = {}
    for name in dict.fromkeys([*part.keys, *texts, *seeds]):
        values = part.rows[name].unique()
        if len(values) == 1 and pd.notna(values).all():
            value = values[0]
            config[name] = int(value) if isinstance(value, float) and value.is_integer() else value
    if len(seeds) == 1 and seeds[0] in config:
        config["seed"] = config[seeds[0]]
    return as_config(config)


def _history(
    table: pd.DataFrame, source: str, options: TableOptions, notes: LogWarnings
) -> HistoryData:
    counts = Counts(table)
    if counts.episode and table[counts.episode].is_unique:  # A spreadsheet may have sorted it.
        table = table.sort_values(counts.episode)
        counts = Counts(table)
    history, time = HistoryData(), counts.times()
    step, history.x_label = counts.axis(options.x, source)
    add_metrics(history, table, step, time)
    if options.x is None and (fault := _going_back(step, history.x_label, source)):
        problem, is_far = fault
        if is_far and options.for_curves:
            raise DoubtError(problem, table.columns)
        notes.add(problem)
    if counts.length and not counts.are_of_steps():
        history.aliases["length"] = counts.length
    if options.metric in history.metrics or counts.are_of_steps():
        history.aliases["return"] = options.metric or ""
    score = logged_as(history, "return")
    if score and counts.episode and _has_episodes(table[counts.episode], score):
        lengths = table[counts.length] if counts.length else np.nan
        episodes = pd.DataFrame(
            {"step": step, "episode_return": table[score], "length": lengths, "time": time}
        )
        history.episodes.extend(**dict(episodes[table[counts.episode].notna()]))
    return history


def _going_back(step: Floats, unit: str, source: str) -> tuple[str, bool] | None:
    """With whether it is too far for one curve, as workers or a resumed run would not go."""
    changes = np.diff(step)
    if not (changes < 0).any() or (changes.size > 1 and (changes < 0).all()):
        return None
    worst = changes.argmin()
    return (
        f"The {unit} in {source} go back from {step[worst]:,.0f} to {step[worst + 1]:,.0f}, so its "
        f"curves overlap. Pass x='rows' to keep the rows' order, or x={unit!r} to sort them into "
        "one curve. If a column tells runs apart, pass it as run=, or to compare as by=.",
        -changes[worst] > (step[worst] - step.min()) / 2,
    )


def _has_episodes(numbers: pd.Series, score: str) -> bool:
    """Whether each row is one. A table with every tenth is a sample, or has means."""
    meaning = names.meaning(score)
    gaps = numbers.dropna().diff().dropna()
    return not (meaning and meaning.averaged) and (gaps.empty or gaps.min() == 1)
