"""Bringing the tables and episodes of a run, or of a further evaluation set, up to date."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nbviz.core.episode import Evaluation
from nbviz.core.history import HistoryData
from nbviz.core.table import Table
from nbviz.storage import files, played, rows
from nbviz.storage.manifest import Manifest
from nbviz.storage.offloading import offloaded
from nbviz.storage.reading import StoredRun
from nbviz.storage.rows import EPISODES, EVALUATIONS, METRICS, Schema

_CHUNK = 20_000
"""Rows to a write, so that a long backlog costs little while the disk is still full."""


class TableWriter:
    """Each ``write`` adds what is missing, after a failure or a deletion.

    Attributes:
        full: Why a table takes no more rows.
    """

    def __init__(
        self,
        folder: Path,
        history: HistoryData,
        schemas: Sequence[Schema],
        manifest: Manifest,
        earlier: StoredRun | None,
    ) -> None:
        self.full: dict[Schema, str] = {}
        self._folder = folder
        self._history = history
        self._schemas = schemas
        self._run_id = manifest.id
        self._segment = len(manifest.rewinds) - 1
        self._next_id = earlier.next_evaluation_id() if earlier else 0
        self._to_open = {schema: earlier.tables[schema] if earlier else None for schema in schemas}
        tables = (history.episodes, history.evaluations, *history.metrics.values())
        self._written = {table: len(table) if earlier else 0 for table in tables}
        self._last_times = {table: table.last("time") for table in tables if earlier and len(table)}
        self._baselines: dict[str, Evaluation] = dict(history.played_baselines) if earlier else {}
        self._offloaded = 0

    def write(self) -> bool:
        """Says whether there were new rows."""
        self._notice_deletions()
        self._open()
        self._step_back()
        before = sum(self._written.values())
        self._append(EPISODES, {None: self._history.episodes})
        self._append(METRICS, dict(list(self._history.metrics.items())))
        self._append_evaluations()
        return before != sum(self._written.values())

    def write_baselines(self, names: Sequence[str]) -> None:
        """Each file is numbered by its place in ``names``."""
        for number, name in enumerate(names):
            evaluation = self._history.played_baselines.get(name)
            if evaluation is not None and evaluation is not self._baselines.get(name):
                played.write(played.baseline_path(self._folder, number), evaluation, self._run_id)
                self._baselines[name] = evaluation

    def _notice_deletions(self) -> None:
        """A file that is gone counts as never written."""
        history = self._history
        tables = {
            EPISODES: [history.episodes],
            METRICS: list(history.metrics.values()),
            EVALUATIONS: [history.evaluations],
        }
        for schema in self._schemas:
            if not (self._folder / schema.file).exists():
                self._to_open[schema] = None
                self.full.pop(schema, None)
                for table in tables[schema]:
                    self._written[table] = 0
                    self._last_times.pop(table, None)

    def _open(self) -> None:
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
        while schema not in self.full and (blocks := {n: b for n, b in blocks.items() if b.size}):
            size = max(_CHUNK // len(blocks), 1)
            taken = {name: block[:, :size].copy() for name, block in blocks.items()}
            text = "".join(schema.lines(part, self._segment, name) for name, part in taken.items())
            if path.stat().st_size + len(data := text.encode()) > rows.MAX_BYTES:
                self.full[schema] = (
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
            # The episodes come first, so that no row lacks them.
            if evaluation is not None and (evaluation.episodes or evaluation.logged):
                path = played.path_of(self._folder, self._next_id)
                played.write(path, evaluation, self._run_id)
            line = EVALUATIONS.lines(np.append(row, self._next_id)[:, None], self._segment)
            files.append(self._folder / EVALUATIONS.file, line.encode())
            self._next_id += 1
            self._last_times[table] = row[1]
            self._written[table] += 1
        all_played = self._history.played
        while self._offloaded < len(all_played) - 1:  # Plots read the latest.
            all_played[self._offloaded] = offloaded(all_played[self._offloaded])
            self._offloaded += 1
