"""From a run folder to its history."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nbviz.core.arrays import Floats
from nbviz.core.history import History, HistoryData
from nbviz.core.internal import internal
from nbviz.core.media import Media
from nbviz.core.problems import LogWarnings
from nbviz.core.table import Table
from nbviz.core.text import plural
from nbviz.storage import files, media, played
from nbviz.storage.cells import Columns, select
from nbviz.storage.manifest import Manifest, Status
from nbviz.storage.rows import EPISODES, EVALUATIONS, METRICS, SCHEMAS, Schema, read_table
from nbviz.storage.settings import read_settings

_DIGITS = 1e-14


class StoredRun:
    """A run folder's content at one moment. A run may be writing to the folder meanwhile."""

    def __init__(self, folder: Path, notes: LogWarnings) -> None:
        self._folder, self._notes = folder.absolute(), notes
        status = Status.read(folder)  # Before the rows, so that a finished run has them all.
        self.manifest = Manifest.read(folder)
        segments = len(self.manifest.rewinds)
        self._status = status if status and status.segment == segments - 1 else None
        self.finished = bool(self._status and self._status.finished)
        self.tables = {
            schema: read_table(folder, schema, segments, notes, ended=self.finished)
            for schema in SCHEMAS
        }

    def position(self) -> tuple[int, float]:
        """The step and the time that the run had reached."""
        rewinds, status = self.manifest.rewinds, self._status
        step, time = (status.step, status.time) if status else (0, -1.0)
        if not status and rewinds:
            step = max(rewinds[-1] or 0, 0)
        latest = 0.0
        for rows in map(self._kept_rows, SCHEMAS):  # A kill can leave rows ahead of the status.
            step = int(rows["step"][rows["time"] > time].max(initial=step))
            latest = float(rows["time"].max(initial=latest))
        return step, max(time, latest)

    def rewind(self, step: int | None) -> None:
        """Begin a segment which keeps the rows up to ``step``, or all of them."""
        self.manifest.rewinds.append(step)
        if step is not None:
            self.manifest.cut_off_steps = [s for s in self.manifest.cut_off_steps if s <= step]
            firsts = self.manifest.not_finite.items()
            self.manifest.not_finite = {what: first for what, first in firsts if first <= step}
        self._status = None

    def next_evaluation_id(self) -> int:
        return int(self.tables[EVALUATIONS].columns["id"].max(initial=-1)) + 1

    def fill(self, history: History) -> None:
        """Put the rows that no rewind has dropped into an empty history."""
        data = internal(history)
        data.name = data.name or self.manifest.name
        data.env_info = data.env_info or self.manifest.env
        data.env_check = data.env_check or self.manifest.env_check
        data.config = read_settings(self._folder, self._notes)[0]
        data.cut_off_steps = list(self.manifest.cut_off_steps)
        data.superseded = list(self.manifest.superseded)
        data.not_finite = dict(self.manifest.not_finite)
        _extend(data.episodes, self._kept_rows(EPISODES))
        self._fill_metrics(data)
        data.media = Media(partial(media.restore, self._folder, self.manifest.last_steps()))
        rows = self._kept_rows(EVALUATIONS)
        _extend(data.evaluations, rows)
        present = set(files.entries(self._folder / played.FOLDER))
        for number, step, time in zip(rows["id"], rows["step"], rows["time"], strict=True):
            if (path := played.path_of(self._folder, int(number))) in present:
                stored = played.StoredEvaluation(path, self.manifest.id, int(step), float(time))
                data.played.append(stored)
        if missing := len(data.evaluations) - len(data.played):
            self._notes.add(
                f"{self._folder / played.FOLDER} lacks the episodes of "
                f"{plural(missing, 'evaluation')}, so those have scores but no replay."
            )

    def _fill_metrics(self, data: HistoryData) -> None:
        rows, names = self._kept_rows(METRICS), self.tables[METRICS].names
        order = np.argsort(rows["name"], kind="stable")
        series = np.split(order, np.flatnonzero(np.diff(rows["name"][order])) + 1)
        for chosen in sorted(filter(len, series), key=lambda chosen: chosen[0]):
            table = data.metric(names[int(rows["name"][chosen[0]])])
            table.extend(**{name: rows[name][chosen] for name in table.names})

    def _kept_rows(self, schema: Schema) -> Columns:
        """The rows that are part of the history, oldest first."""
        rows, last_steps = self.tables[schema].columns, self.manifest.last_steps()
        segments = np.minimum(rows["segment"], len(last_steps) - 1).astype(np.intp)
        rows = select(rows, rows["step"] <= last_steps[segments])
        if self.manifest.superseded and schema is not EPISODES:
            rows = select(rows, ~self._is_superseded(rows["time"]))
        if (np.diff(rows["time"]) < 0).any():
            order = np.argsort(rows["time"], kind="stable")
            return {name: values[order] for name, values in rows.items()}
        return rows

    def _is_superseded(self, times: Floats) -> NDArray[np.bool_]:
        """A spreadsheet keeps 15 digits. After a kill, the later evaluation may be missing."""
        latest = self.tables[EVALUATIONS].columns["time"].max(initial=0)
        found = np.zeros(len(times), dtype=bool)
        for time in self.manifest.superseded:
            if latest > time * (1 + _DIGITS):
                found |= np.abs(times - time) <= time * _DIGITS
        return found


def _extend(table: Table, rows: Columns) -> None:
    if len(rows["step"]):
        table.extend(**{name: rows[name] for name in table.names})
