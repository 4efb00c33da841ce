"""Bringing a run folder up to date with a history."""

from __future__ import annotations

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from nbviz.core.context import AgentContext
from nbviz.core.problems import LogError
from nbviz.core.table import Table
from nbviz.storage import files, played, rows
from nbviz.storage.manifest import (
    STATUS_FILE,
    Manifest,
    Results,
    Status,
    is_run_folder,
    this_machine,
)
from nbviz.storage.media import MediaWriter
from nbviz.storage.offloading import offloaded
from nbviz.storage.reading import StoredRun
from nbviz.storage.rows import EPISODES, EVALUATIONS, METRICS, SCHEMAS, Schema
from nbviz.storage.settings import SettingsWriter
from nbviz.storage.status import mark_begun

_CHUNK = 20_000
"""Rows to a write, so that a long backlog costs little while the disk is still full."""


def create(folder: Path) -> None:
    """Make a new folder appear with its manifest in it, so that a kill never leaves it empty."""
    manifest = Manifest(rewinds=[None])
    draft = folder.with_name(f".{manifest.id}{files.PARTIAL}")
    try:
        draft.mkdir(parents=True)
        mark_begun(draft)
        manifest.write(draft)
        draft.rename(folder)
    except OSError as error:
        shutil.rmtree(draft, ignore_errors=True)
        raise OSError(error.errno, error.strerror, str(folder)) from None


class Writer:
    """Writes one segment. Each ``write`` adds what is missing, after a failure or a deletion."""

    def __init__(self, folder: Path, context: AgentContext, earlier: StoredRun | None) -> None:
        storage = context.storage
        self._info = context.info
        self._folder = folder
        self._total_steps = context.train.total_steps if context.train else None
        self._history = data = context.history_data
        self._manifest = earlier.manifest if earlier else Manifest(rewinds=[None])
        self._manifest.name = data.name
        self._manifest.dry_run |= storage.dry_run
        storage.run_id = self._manifest.id
        self._segment = len(self._manifest.rewinds) - 1
        self.media = MediaWriter(folder, self._segment)
        self._settings = SettingsWriter(folder, self._segment)
        self._next_id = earlier.next_evaluation_id() if earlier else 0
        self._to_open = {schema: earlier.tables[schema] if earlier else None for schema in SCHEMAS}
        self._stored_manifest: Manifest | None = None
        self._status: Status | None = None
        tables = (data.episodes, data.evaluations, *data.metrics.values())
        self._written = {table: len(table) if earlier else 0 for table in tables}
        self._last_times = {table: table.last("time") for table in tables if earlier and len(table)}
        self._offloaded = 0
        self._full: dict[Schema, str] = {}

    def write(
        self,
        step: int,
        time: float,
        *,
        finished: bool = False,
        paused: bool = False,
        results: Results | None = None,
    ) -> None:
        self._notice_deletions()
        self._begin()
        self._settings.write(self._history.config)
        self._step_back()
        before = sum(self._written.values())
        self._append(EPISODES, {None: self._history.episodes})
        self._append(METRICS, dict(list(self._history.metrics.items())))
        self._append_evaluations()
        last = self._status
        is_same = last is not None and (last.step, last.paused) == (step, paused)
        if finished or not is_same or before != sum(self._written.values()):
            ending = self._history.status if finished else None
            status = Status(
                self._segment,
                step,
                time,
                finished,
                ending,
                this_machine(),
                results,
                self._total_steps,
                paused,
            )
            status.write(self._folder)
            self._status = status
        if self._full:
            raise ValueError(next(iter(self._full.values())))

    def is_untouched(self) -> bool:
        """Whether the folder's manifest is still the one that this wrote."""
        try:
            found = Manifest.read(self._folder)
        except LogError:
            return False
        return (found.id, found.rewinds) == (self._manifest.id, self._manifest.rewinds)

    def _notice_deletions(self) -> None:
        """A file that is gone counts as never written."""
        if not is_run_folder(self._folder):
            self._stored_manifest = None
        if not (self._folder / STATUS_FILE).exists():
            self._status = None
        history = self._history
        tables = {
            EPISODES: [history.episodes],
            METRICS: list(history.metrics.values()),
            EVALUATIONS: [history.evaluations],
        }
        for schema, own in tables.items():
            if not (self._folder / schema.file).exists():
                self._to_open[schema] = None
                self._full.pop(schema, None)
                for table in own:
                    self._written[table] = 0
                    self._last_times.pop(table, None)

    def _begin(self) -> None:
        manifest = replace(
            self._manifest,
            env=self._history.env_info,
            env_check=self._history.env_check,
            cut_off_steps=list(self._history.cut_off_steps),
            not_finite=dict(self._history.not_finite),
            superseded=list(self._history.superseded),
            info=self._info.in_use(),
        )
        if manifest != self._stored_manifest:
            manifest.write(self._folder)
            self._stored_manifest = manifest
        for schema, earlier in list(self._to_open.items()):
            path = self._folder / schema.file
            if earlier is None or earlier.valid_bytes == 0:
                files.replace(path, schema.header)
            elif earlier.valid_bytes is None:  # Rows in our form cannot follow those in another.
                shutil.copyfile(path, path.with_suffix(f".before-segment-{self._segment}.csv"))
                files.replace(path, earlier.text(schema), durable=True)
            else:
                os.truncate(path, earlier.valid_bytes)
            del self._to_open[schema]

    def _step_back(self) -> None:
        """A row that was replaced after it was written is written again, below the old one."""
        for table, time in list(self._last_times.items()):
            is_old = time in self._history.superseded
            if is_old and table["time"][self._written[table] - 1] != time:
                self._written[table] -= 1
                del self._last_times[table]

    def _append(self, schema: Schema, tables: dict[str | None, Table]) -> None:
        blocks = {name: t.columns(self._written.get(t, 0)) for name, t in tables.items()}
        path = self._folder / schema.file
        while schema not in self._full and (blocks := {n: b for n, b in blocks.items() if b.size}):
            size = max(_CHUNK // len(blocks), 1)
            taken = {name: block[:, :size].copy() for name, block in blocks.items()}
            text = "".join(schema.lines(part, self._segment, name) for name, part in taken.items())
            if path.stat().st_size + len(data := text.encode()) > rows.MAX_BYTES:
                self._full[schema] = (
                    f"{schema.file} has reached the {rows.MAX_BYTES / 2**30:g} GiB that load "
                    "opens, and takes no more rows; log less often"
                )
                return
            files.append(path, data)
            for name, part in taken.items():
                table = tables[name]
                self._written[table] = self._written.get(table, 0) + part.shape[1]
                self._last_times[table] = part[table.names.index("time"), -1]
                blocks[name] = blocks[name][:, size:]

    def _append_evaluations(self) -> None:
        table = self._history.evaluations
        for row in table.columns(self._written[table]).T.copy():
            evaluation = next((e for e in reversed(self._history.played) if e.time == row[1]), None)
            if evaluation is not None and evaluation.episodes:  # First, so no row lacks them.
                path = played.path_of(self._folder, self._next_id)
                played.write(path, evaluation, self._manifest.id)
            line = EVALUATIONS.lines(np.append(row, self._next_id)[:, None], self._segment)
            files.append(self._folder / EVALUATIONS.file, line.encode())
            self._next_id += 1
            self._last_times[table] = row[1]
            self._written[table] += 1
        all_played = self._history.played
        while self._offloaded < len(all_played) - 1:  # Plots read the latest.
            all_played[self._offloaded] = offloaded(all_played[self._offloaded])
            self._offloaded += 1
