"""ElegantRL's recorder.npy: one row for each evaluation."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from nbviz.core.history import HistoryData
from nbviz.core.problems import LogError, LogWarnings
from nbviz.readers.arrays import read_array
from nbviz.readers.merging import FilesByRole, Merger
from nbviz.readers.protocol import Match, Reader


class RecorderReader(Reader):
    patterns = ("recorder.npy",)
    has_roles = False

    def read(self, files: FilesByRole, merger: Merger) -> None:
        merger.add_files(files, _parse)

    def match_content(self, path: Path, head: bytes) -> Match:
        return Match.YES if path.suffix == ".npy" and "recorder" in path.stem else Match.NO


def _parse(path: Path, notes: LogWarnings) -> HistoryData:
    with path.open("rb") as file:
        rows = read_array(file, str(path))
    history = HistoryData()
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
    history.evaluations.extend(step=rows[:, 0], return_mean=rows[:, 1], return_std=rows[:, 2])
    if len(rows):
        for name, values in zip(names, rows[:, 3:].T, strict=True):
            history.metric(name).extend(step=rows[:, 0], value=values)
    return history
