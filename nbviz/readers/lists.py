"""Numbers with no names: a list of returns in a .npy, text or JSON file."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.history import HistoryData
from nbviz.core.problems import LogError, LogWarnings
from nbviz.readers import column_names
from nbviz.readers.merging import add_metrics

_NOT_RETURNS = {
    *("loss", "losses", "length", "lengths", "steps", "timesteps", "epsilon", "epsilons"),
    *("accuracy", "acc", "entropy", "time", "times", "success", "successes", "q"),
}
_WIDEST = 16
"""A wider array has a row for each run, and a narrower one a column for each quantity."""
_NUMBER = rb"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf)"
_NUMBERS = re.compile(
    rb"""[\s,;"\[(]*+%b(?:[\s,;"\])]++%b)*+[\s,;"\])]*+""" % (_NUMBER, _NUMBER), re.I
)
_NUMPY_SCALAR = re.compile(rb"np\.(?:float|int)\d+\(([^()]*)\)")


def numbers_in(line: bytes) -> list[float] | None:
    """A line's numbers, if it has nothing else. It may be a printed list."""
    line = _NUMPY_SCALAR.sub(rb"\1", line)
    if not _NUMBERS.fullmatch(line):
        return None
    if b";" in line or b"\t" in line.strip():  # Then a comma is a decimal mark.
        line = line.replace(b",", b".") if b"." not in line and b", " not in line else line
    return [float(number) for number in re.findall(_NUMBER, line, re.IGNORECASE)]


def from_array(array: Floats, path: Path, notes: LogWarnings) -> HistoryData:
    if array.ndim > 1:
        array = array.reshape(-1) if array.size == max(array.shape) else array
    if array.ndim == 1:
        return _of_values(np.arange(1.0, len(array) + 1), array, "episodes", path)
    if array.ndim != 2 or not array.size:
        raise LogError(
            f"{path} holds an array of shape {array.shape}, and a list of returns has one "
            "dimension. Pass nbviz.compare the part that you mean, as an array of runs by points."
        )
    if array.shape[1] > _WIDEST:
        if len(array) > _WIDEST or not _counts_up(array[0]) or all(map(_counts_up, array)):
            return _of_runs(array, path)
        array = array.T  # As from np.save(path, [steps, returns]).
    x = array[:, 0]
    counts = _counts_up(x)
    label = "episodes" if counts and x[0] in (0, 1) and (np.diff(x) == 1).all() else "column_1"
    if counts and array.shape[1] == 2:
        return _of_values(x, array[:, 1], label, path)
    history, rows = HistoryData(), np.arange(1.0, len(array) + 1)
    columns = {f"column_{number}": values for number, values in enumerate(array.T, 1)}
    add_metrics(history, columns, x if counts else rows, np.full(len(array), np.nan))
    history.x_label = label if counts else "rows"
    return history


def _counts_up(x: Floats) -> bool:
    return bool((abs(x) < 2**53).all() and (x == np.floor(x)).all() and (np.diff(x) > 0).all())


def _of_values(x: Floats, values: Floats, label: str, path: Path) -> HistoryData:
    """They are returns, unless the file's name says otherwise."""
    history, words = HistoryData(), set(column_names.words(path.stem))
    history.x_label = label
    if (other := words & _NOT_RETURNS) and not column_names.mentions_return(path.stem):
        history.y_label = history.aliases["return"] = min(other)
        history.metric(min(other)).extend(step=x, value=values)
    elif label == "episodes":
        history.episodes.extend(step=x, episode_return=values)
    else:
        history.metric("return").extend(step=x, value=values)
    return history


def _of_runs(array: Floats, path: Path) -> HistoryData:
    if len(array) > array.shape[1]:
        raise LogError(
            f"{path} holds an array of shape {array.shape}, and its runs could be the rows or the "
            "columns. Pass nbviz.compare the array itself, as runs by points."
        )
    x = np.arange(1.0, array.shape[1] + 1)
    whole = _of_values(np.tile(x, len(array)), array.ravel(), "episodes", path)
    for number, values in enumerate(array):
        part = _of_values(x, values, "episodes", path)
        part.name, part.config, part.split_by = f"run {number}", {"run": number}, ["run"]
        whole.parts.append(part)
    return whole
