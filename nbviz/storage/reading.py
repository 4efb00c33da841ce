"""From a run folder to its history."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from nbviz.core.arrays import Floats
from nbviz.core.history import History, HistoryData
from nbviz.core.internal import internal
from nbviz.core.problems import LogWarnings
from nbviz.core.table import Table
from nbviz.core.text import plural
from nbviz.storage import media, played
from nbviz.storage.cells import Columns, select
from nbviz.storage.completions import CompletionReader
from nbviz.storage.kept import KeptReader
from nbviz.storage.manifest import Manifest, Status, set_folder
from nbviz.storage.rows import (
    EPISODES,
    EVALUATIONS,
    METRICS,
    SCHEMAS,
    SET_SCHEMAS,
    Rows,
    Schema,
    read_new_rows,
    read_table,
)
from nbviz.storage.settings import read_settings
from nbviz.storage.status import status_of

_DIGITS = 1e-14
_Head: TypeAlias = tuple[Status | None, Manifest]


class StoredRun:
    """A run folder's content at one moment. A run may be writing to the folder meanwhile.

    A further evaluation set is one too, and gets its ``head`` from its run.
    """

    def __init__(self, folder: Path, notes: LogWarnings, head: _Head | None = None) -> None:
        self._folder, self._notes = folder.absolute(), notes
        status, self.manifest = head or _read_head(folder)
        segments = len(self.manifest.rewinds)
        self.status = _if_current(status, self.manifest)
        self.tables = {
            schema: read_table(folder, schema, segments, notes, ended=self.finished)
            for schema in (SET_SCHEMAS if head else SCHEMAS)
        }
        self.sets = {
            name: StoredRun(set_folder(folder, name), notes, (status, further))
            for name, further in self.manifest.sets.items()
        }
        self._media = media.MediaReader(self._folder)
        self._kept = KeptReader(self._folder, self.manifest.id, notes)
        self._completions = CompletionReader(self._folder, self.manifest)
        self._latest_evaluation = self.tables[EVALUATIONS].columns["time"].max(initial=0)

    @property
    def finished(self) -> bool:
        return self.status is not None and self.status.finished

    def read_on(self, head: _Head | None = None) -> bool:
        """Hold the rows that were appended since, in place of the present ones, for ``fill``.

        It returns ``False``, and is of no further use, if earlier rows may have changed too.
        """
        status, manifest = head or _read_head(self._folder)
        if (manifest.id, manifest.rewinds) != (self.manifest.id, self.manifest.rewinds):
            return False
        had = self.manifest
        if manifest.sets.keys() != self.sets.keys() or repr(manifest.baselines) != repr(
            had.baselines
        ):
            return False
        if not all(self.sets[name].read_on((status, one)) for name, one in manifest.sets.items()):
            return False
        superseded = self._superseded()
        for schema, before in self.tables.items():
            rows = read_new_rows(self._folder, schema, before)
            if rows is None:
                return False
            self.tables[schema] = rows
        self.manifest = manifest
        self.status = _if_current(status, manifest)
        times = self.tables[EVALUATIONS].columns["time"]
        self._latest_evaluation = times.max(initial=self._latest_evaluation)
        return superseded == self._superseded()

    def forget_rows(self) -> None:
        """Keep only the place in each table."""
        for schema, rows in self.tables.items():
            rows.columns = Rows.empty(schema).columns
        for further in self.sets.values():
            further.forget_rows()

    def position(self) -> tuple[int, float]:
        """The step and the time that the run had reached."""
        rewinds, status = self.manifest.rewinds, self.status
        step, time = (status.step, status.time) if status else (0, -1.0)
        if not status and rewinds:
            step = max(rewinds[-1] or 0, 0)
        latest = 0.0
        parts = (self, *self.sets.values())
        tables = (part.kept_rows(schema) for part in parts for schema in part.tables)
        for rows in tables:  # A kill can leave rows ahead of the status.
            step = int(rows["step"][rows["time"] > time].max(initial=step))
            latest = float(rows["time"].max(initial=latest))
        return step, max(time, latest)

    def rewind(self, step: int | None) -> None:
        """Begin a segment which keeps the rows up to ``step``, or all of them."""
        self.manifest.rewinds.append(step)
        if step is not None:
            for manifest in (self.manifest, *self.manifest.sets.values()):
                manifest.cut_off_steps = [one for one in manifest.cut_off_steps if one <= step]
            firsts = self.manifest.not_finite.items()
            self.manifest.not_finite = {what: first for what, first in firsts if first <= step}
        self.status = None

    def next_evaluation_id(self) -> int:
        return int(self.tables[EVALUATIONS].columns["id"].max(initial=-1)) + 1

    def fill(self, history: History) -> None:
        """Add the rows that no rewind has dropped to a history that lacks them."""
        data = internal(history)
        data.name = data.name or self.manifest.name
        data.x_label = self.manifest.x_label if data.x_label == Manifest.x_label else data.x_label
        data.config = read_settings(self._folder, self._notes)[0]
        data.not_finite = dict(self.manifest.not_finite)
        _extend(data.episodes, self.kept_rows(EPISODES))
        self._kept.fill(data)
        data.media.expect(partial(self._media.restore, self.manifest.last_steps()))
        data.completions.expect(self._completions.new_groups)
        data.completions.archive = self._completions.all_groups
        self.fill_set(data)
        for name, further in self.sets.items():
            further.fill_set(data.further_set(name))

    def fill_set(self, data: HistoryData) -> None:
        data.set_name = data.set_name or self.manifest.set_name
        data.env_info = data.env_info or self.manifest.env
        data.env_check = data.env_check or self.manifest.env_check
        data.cut_off_steps = list(self.manifest.cut_off_steps)
        data.superseded = list(self.manifest.superseded)
        self._fill_baselines(data)
        self._fill_metrics(data)
        rows = self.kept_rows(EVALUATIONS)
        places = zip(rows["id"], rows["step"], rows["time"], strict=True)
        first = len(data.evaluations)
        _extend(data.evaluations, rows)
        for row, (number, step, time) in enumerate(places, first):
            if (path := played.path_of(self._folder, int(number))).is_file():
                stored = played.StoredEvaluation(path, self.manifest.id, int(step), float(time))
                stored.number, stored.env_info = row, data.env_info
                data.played.append(stored)
        if len(rows["id"]) and (missing := len(data.evaluations) - len(data.played)):
            self._notes.add(
                f"{self._folder / played.FOLDER} lacks the episodes of "
                f"{plural(missing, 'evaluation')}, so those have scores but no replay."
            )

    def _fill_baselines(self, data: HistoryData) -> None:
        """One that the history has already takes the place of what is stored."""
        for number, name in enumerate(self.manifest.baselines):
            path = played.baseline_path(self._folder, number)
            is_played = name in self.manifest.played_baselines and name not in data.baselines
            if is_played and path.is_file():
                data.played_baselines[name] = played.StoredEvaluation(path, self.manifest.id, 0, 0)
        data.baselines = self.manifest.baselines | data.baselines

    def _fill_metrics(self, data: HistoryData) -> None:
        rows, names = self.kept_rows(METRICS), self.tables[METRICS].names
        order = np.argsort(rows["name"], kind="stable")
        series = np.split(order, np.flatnonzero(np.diff(rows["name"][order])) + 1)
        for chosen in sorted(filter(len, series), key=lambda chosen: chosen[0]):
            table = data.metric(names[int(rows["name"][chosen[0]])])
            table.extend(**{name: rows[name][chosen] for name in table.names})

    def kept_rows(self, schema: Schema) -> Columns:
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
        """A spreadsheet keeps 15 digits."""
        found = np.zeros(len(times), dtype=bool)
        for time in self._superseded():
            found |= np.abs(times - time) <= time * _DIGITS
        return found

    def _superseded(self) -> list[float]:
        """After a kill, the later evaluation may be missing."""
        latest = self._latest_evaluation
        return [time for time in self.manifest.superseded if latest > time * (1 + _DIGITS)]


class RunReader:
    """Keeps a history up to date with a run's folder, and reads each row once.

    Attributes:
        history: It grows in place. After a rewind, an overwrite or an edit it is a new one.
        notes: What is wrong with the folder.
        progress: The run's status file, if that is of the present segment.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.history = History()
        self.notes = LogWarnings()
        self.progress: Status | None = None
        self._stored: StoredRun | None = None

    def update(self) -> History:
        stored = self._stored
        self._stored = None  # After an error, its place may be ahead of the history.
        if stored is None or not stored.read_on():
            notes = LogWarnings()
            stored = StoredRun(self.folder, notes)
            self.history = History()
            self.notes = notes
        stored.fill(self.history)
        status = status_of(self.folder, stored.manifest)
        # The rows may be from just before the end.
        ended_since = status in ("finished", "interrupted") and not stored.finished
        data = internal(self.history)
        manifests = [stored.manifest, *stored.manifest.sets.values()]
        for evaluated, manifest in zip(data.sets().values(), manifests, strict=False):
            evaluated.env_info = manifest.env
            evaluated.env_check = manifest.env_check
        data.finished = stored.finished
        data.status = "running" if ended_since else status
        for further in data.other_sets.values():
            further.status = data.status
        data.name = data.name or Path(os.path.normpath(self.folder.absolute())).name
        self.progress = stored.status
        stored.forget_rows()
        self._stored = stored
        return self.history


def _read_head(folder: Path) -> _Head:
    """The status comes before the rows, so that a finished run has them all."""
    return Status.read(folder), Manifest.read(folder)


def _if_current(status: Status | None, manifest: Manifest) -> Status | None:
    return status if status and status.segment == len(manifest.rewinds) - 1 else None


def _extend(table: Table, rows: Columns) -> None:
    if len(rows["step"]):
        table.extend(**{name: rows[name] for name in table.names})
