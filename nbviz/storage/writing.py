"""Bringing a run folder up to date with a history."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path

from nbviz.core.context import AgentContext
from nbviz.core.history import HistoryData
from nbviz.core.problems import LogError
from nbviz.storage import files
from nbviz.storage.completions import CompletionWriter
from nbviz.storage.kept import KeptWriter
from nbviz.storage.manifest import (
    STATUS_FILE,
    Manifest,
    Results,
    Status,
    is_run_folder,
    set_folder,
    this_machine,
)
from nbviz.storage.media import MediaWriter
from nbviz.storage.reading import StoredRun
from nbviz.storage.rows import SCHEMAS, SET_SCHEMAS
from nbviz.storage.settings import SettingsWriter
from nbviz.storage.status import mark_begun
from nbviz.storage.table_writer import TableWriter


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
        self._manifest.dry_run |= storage.dry_run
        storage.run_id = self._manifest.id
        self._segment = len(self._manifest.rewinds) - 1
        self.media = MediaWriter(folder, self._segment)
        self.completions = CompletionWriter(folder, self._manifest)
        self._kept = KeptWriter(folder, context, self._manifest.id)
        self._settings = SettingsWriter(folder, self._segment)
        self._stored_manifest: Manifest | None = None
        self._status: Status | None = None
        self._tables = {data: TableWriter(folder, data, SCHEMAS, self._manifest, earlier)}
        stored_sets = earlier.sets if earlier else {}
        for name, further in data.other_sets.items():
            place, stored = set_folder(folder, name), stored_sets.get(name)
            self._tables[further] = TableWriter(place, further, SET_SCHEMAS, self._manifest, stored)

    def write(
        self,
        step: int,
        time: float,
        *,
        finished: bool = False,
        paused: bool = False,
        results: Results | None = None,
    ) -> None:
        self._make_set_folders()
        self._write_manifest()
        self._settings.write(self._history.config)
        sample = self._history.kept  # Before the rows, so that it names none that are missing.
        grown = [tables.write() for tables in self._tables.values()]
        self._kept.write(sample)
        last = self._status if (self._folder / STATUS_FILE).exists() else None
        is_same = last is not None and (last.step, last.paused) == (step, paused)
        if finished or not is_same or any(grown):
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
        if full := [why for tables in self._tables.values() for why in tables.full.values()]:
            raise ValueError(full[0])

    def is_untouched(self) -> bool:
        """Whether the folder's manifest is still the one that this wrote."""
        try:
            found = Manifest.read(self._folder)
        except LogError:
            return False
        return (found.id, found.rewinds) == (self._manifest.id, self._manifest.rewinds)

    def _write_manifest(self) -> None:
        """After the baselines' episodes, so that it names none that are missing."""
        main, *further = (self._described(history) for history in self._tables)
        manifest = replace(
            main,
            name=self._history.name,
            dry_run=self._manifest.dry_run,
            x_label=self._history.x_label,
            not_finite=dict(self._history.not_finite),
            info=self._info.in_use(),
            sets={str(one.set_name): one for one in further},
        )
        if manifest != self._stored_manifest or not is_run_folder(self._folder):
            manifest.write(self._folder)
            self._stored_manifest = manifest

    def _described(self, history: HistoryData) -> Manifest:
        baselines = dict(history.baselines)
        self._tables[history].write_baselines(list(baselines))
        return Manifest(
            self._manifest.id,
            rewinds=self._manifest.rewinds,
            set_name=history.set_name,
            env=history.env_info,
            env_check=history.env_check,
            cut_off_steps=list(history.cut_off_steps),
            superseded=list(history.superseded),
            baselines=baselines,
            played_baselines=[name for name in baselines if name in history.played_baselines],
        )

    def _make_set_folders(self) -> None:
        """Not the run's own folder, which the user may have deleted on purpose."""
        for name in self._history.other_sets:
            place = set_folder(self._folder, name)
            place.parent.mkdir(exist_ok=True)
            place.mkdir(exist_ok=True)
