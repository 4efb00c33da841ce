"""Evaluations saved by numpy: SB3's evaluations.npz and ElegantRL's recorder.npy."""

from __future__ import annotations

import math
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from nbviz.core.arrays import Floats
from nbviz.core.history import History
from nbviz.core.internal import internal
from nbviz.core.problems import LogError, Notes

MAX_VALUES = 2**25
"""256 MiB of float64."""

# What numpy and zipfile raise on damaged bytes. An encrypted member is a RuntimeError.
_DAMAGE = (
    *(ValueError, EOFError, RuntimeError, SyntaxError, TypeError, OverflowError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)


def read_evaluations(path: Path, notes: Notes) -> History:
    arrays = _read_archive(path, notes)
    steps = arrays.pop("timesteps").ravel()
    history = History()
    episodes: dict[str, Floats] = {}
    for name, array in arrays.items():
        if array.ndim and len(array) == len(steps) and (array.size or not len(steps)):
            # Results have a third axis where the env gave its rewards as arrays.
            episodes[name] = array.reshape(len(steps), -1) if len(steps) else np.empty((0, 1))
            continue
        problem = f"{path} has {len(steps):,} timesteps, but its {name} have shape {array.shape}"
        if name == "results":
            raise LogError(f"{problem}. It should have one row of returns for each.")
        notes.add(f"{problem}, so they were left out.")
    returns = episodes.pop("results")
    lengths = episodes.pop("ep_lengths", np.full((len(steps), 1), np.nan))
    with np.errstate(invalid="ignore", over="ignore"):  # An infinite return has no deviation.
        internal(history).evaluations.extend(
            step=steps,
            return_mean=returns.mean(axis=1),
            return_std=returns.std(axis=1),
            return_min=returns.min(axis=1),
            return_max=returns.max(axis=1),
            length_mean=lengths.mean(axis=1),
            length_std=lengths.std(axis=1),
        )
        for name, array in episodes.items():
            internal(history).metric(name).extend(step=steps, value=array.mean(axis=1))
    return history


def read_recorder(path: Path) -> History:
    with path.open("rb") as file:
        rows = _read_array(file, str(path))
    history = History()
    if rows.shape == (0,):
        return history
    if rows.ndim != 2 or not 5 <= rows.shape[1] <= 16:
        raise LogError(
            f"{path} is not ElegantRL's recorder: it has shape {rows.shape}, where a recorder has "
            "one row of 5 to 16 numbers for each evaluation."
        )
    steps, deviations = rows[:, 0], rows[:, 2]
    counted = np.isfinite(steps).all() and (steps >= 0).all() and (steps == np.floor(steps)).all()
    if not counted or (deviations < 0).any():
        raise LogError(
            f"{path} is not ElegantRL's recorder: its first column is not a count of steps, or its "
            "third is not a deviation."
        )
    if rows.shape[1] == 5:
        names = ["objA", "objC"]
    else:
        names = ["expR", "objC", "objA", *(f"column_{i + 1}" for i in range(6, rows.shape[1]))]
    rows = rows[~((steps == 0) & np.isneginf(rows[:, 1]))]  # The placeholder for "no best yet".
    internal(history).evaluations.extend(
        step=rows[:, 0], return_mean=rows[:, 1], return_std=rows[:, 2]
    )
    if len(rows):
        for name, values in zip(names, rows[:, 3:].T, strict=True):
            internal(history).metric(name).extend(step=rows[:, 0], value=values)
    return history


def _read_archive(path: Path, notes: Notes) -> dict[str, Floats]:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
            if (size := sum(info.file_size for info in members.values())) > MAX_VALUES * 8:
                raise LogError(
                    f"{path} is too large: it unpacks to {size >> 20:,} MiB, and the limit is "
                    f"{MAX_VALUES >> 17} MiB."
                )
            if not members.keys() >= {"timesteps", "results"}:
                raise LogError(
                    f"{path} is not SB3's evaluations.npz: it lacks timesteps or results. It has "
                    f"{', '.join(map(repr, list(members)[:10])) or 'nothing'}."
                )
            for name, info in members.items():
                try:
                    with archive.open(info) as file:
                        arrays[name] = _read_array(file, f"The array {name!r} in {path}")
                except LogError as error:
                    if name in ("timesteps", "results"):
                        raise
                    notes.add(f"{error} It was left out.")
    except LogError:
        raise
    except _DAMAGE as error:
        raise LogError(
            f"{path} is not a whole .npz archive ({error}). If its run is writing it, try again."
        ) from None
    return arrays


def _read_array(file: IO[bytes], what: str) -> Floats:
    """One array, judged by its header before any memory is spent on it."""
    try:
        major, _ = npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise LogError(
                f"{what} holds pickled objects, such as rows of unequal length. Unpickling can run "
                "code, so nbviz never does it. Save it as a plain array of numbers."
            )
        if dtype.kind not in "biuf":
            raise LogError(f"{what} holds {dtype}, not numbers.")
        if math.prod(max(size, 1) for size in shape) > MAX_VALUES:
            raise LogError(
                f"{what} is too large: its shape is {shape}; the limit is {MAX_VALUES:,} values."
            )
        file.seek(0)
        return npy.read_array(file, allow_pickle=False).astype(np.float64, copy=False)
    except LogError:
        raise
    except _DAMAGE as error:
        raise LogError(f"{what} is cut short, or is not a numpy array ({error}).") from None
