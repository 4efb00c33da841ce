"""The numbers that a Hugging Face trainer logs: as it runs, and in its ``trainer_state.json``."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nbviz.core.history import HistoryData
from nbviz.core.problems import LogError, LogWarnings, quoted

STATE_FILE = "trainer_state.json"
X_LABEL = "optimizer steps"

_OF_THE_SUMMARY = ("train_loss", "total_flos")
"""They come once, at the end, and are of the whole training."""
_TIMINGS = ("_runtime", "_samples_per_second", "_steps_per_second", "_model_preparation_time")
_SINGLE_PRECISION = 1e-6
"""An event file has no more digits."""


class State(NamedTuple):
    history: HistoryData
    step: int
    is_final: bool


def new_points(history: HistoryData, entry: Mapping[str, object], step: float) -> dict[str, float]:
    """The numbers of one log entry that are points of curves, and that the history lacks.

    >>> entry = {"step": 9, "reward": 1, "kl": None, "train_loss": 0.2, "train_runtime": 5}
    >>> new_points(HistoryData(), entry, 9)
    {'reward': 1.0}
    """
    left_out = ("step", *(_OF_THE_SUMMARY if _is_summary(entry) else ()))
    points = {}
    for name, value in entry.items():
        is_number = isinstance(value, Real) or getattr(value, "shape", None) == ()
        if not is_number or name in left_out or name.endswith(_TIMINGS):
            continue
        number = float(value)  # type: ignore[arg-type]
        table = history.metrics.get(name)
        if not (table and (table.last("step"), table.last("value")) == (step, number)):
            points[name] = number
    return points


def _is_summary(entry: Mapping[str, object]) -> bool:
    return "train_loss" in entry and "train_runtime" in entry


def history_of_entries(entries: Iterable[Mapping[str, Any]], x: str = "step") -> HistoryData:
    history = HistoryData()
    history.x_label = X_LABEL if x == "step" else x
    for entry in entries:
        for name, value in new_points(history, entry, entry[x]).items():
            history.metric(name).append((entry[x], np.nan, value))
    return history


def read_state(path: Path, notes: LogWarnings, x: str = "step") -> State:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise LogError(f"{path} is not whole JSON ({error}). Use another checkpoint's.") from None
    log = content.get("log_history") if isinstance(content, dict) else None
    if not isinstance(log, list):
        raise LogError(f"{path} is not a trainer's state: it has no list named log_history.")
    entries = []
    for entry in map(_unquoted, log):
        if isinstance(entry, dict) and isinstance(entry.get(x), Real):
            entries.append(entry)
        else:
            notes.skip(path, 1, f"{quoted(entry)}, which has no number as its {x}")
    history = history_of_entries(entries, x)
    texts = {name for entry in entries for name, one in entry.items() if isinstance(one, str)}
    if texts:
        notes.add(f"Left out {quoted(min(texts))} of {path} where it is text, and not a number.")
    step, planned = (content.get(key) for key in ("global_step", "max_steps"))
    step = step if isinstance(step, int) else int(last_step(history))
    has_summary = any(map(_is_summary, entries))
    return State(history, step, has_summary or (isinstance(planned, int) and 0 < planned <= step))


def _unquoted(entry: object) -> object:
    if not isinstance(entry, dict):
        return entry
    for name, value in entry.items():
        with suppress(ValueError):
            entry[name] = float(value) if isinstance(value, str) else value
    return entry


def last_step(history: HistoryData) -> float:
    return max((table.last("step") for table in history.metrics.values() if table), default=0)


def same_training(one: HistoryData, other: HistoryData) -> bool | None:
    """Whether each metric has one value where both last have it; ``None`` if they never meet."""
    verdicts = []
    for name in one.metrics.keys() & other.metrics.keys():
        ours, theirs = one.metrics[name], other.metrics[name]
        _, here, there = np.intersect1d(ours["step"], theirs["step"], return_indices=True)
        if len(here):
            values = ours["value"][here[-1]], theirs["value"][there[-1]]
            verdicts.append(np.isclose(*values, rtol=_SINGLE_PRECISION, equal_nan=True))
    return all(verdicts) if verdicts else None
