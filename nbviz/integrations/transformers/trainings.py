"""One ``Run`` through a trainer's trainings: each ``train()`` begins anew, or at a checkpoint."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nbviz.core import checks
from nbviz.core.groups import Group
from nbviz.core.history import HistoryData
from nbviz.core.internal import internal, replace_internal
from nbviz.core.problems import LogError
from nbviz.readers import trainer_files, trainer_log
from nbviz.run.run import Run
from nbviz.run.state import RunState
from nbviz.storage.manifest import is_run_folder
from nbviz.storage.reading import RunReader

Entries = Sequence[Mapping[str, Any]]
_NOTHING = -1
"""The step to rewind to that keeps no row, not even one of step 0."""


class Trainings:
    """It takes the trainer's steps.

    Args:
        output: The trainer's folder, if nbviz is to choose the run's own inside it.
    """

    def __init__(self, run: Run, output: Path | None) -> None:
        self.run = run
        self.is_under_way = False
        self._output = output
        self._ends_run = False
        self._offset = 0
        """The step at which a run that was open already saw the trainer begin."""
        self._last_batch = 0

    @property
    def _state(self) -> RunState:
        return internal(self.run)

    def begin(self, step: int, last_step: int, log: Entries, settings: object) -> None:
        """``log`` is what the trainer has logged up to ``step``, perhaps unwatched."""
        was_open = self._state.phase.is_open
        if step == 0:
            self._offset = self.run.step if was_open else 0
        start = self._offset + step
        goes_on = was_open and max(self.run.step, self._last_batch) <= start
        earlier = self._state.history
        if not goes_on:
            self._state.end(None)
            self._renew(start, trainer_log.history_of_entries(log))
        state = self._state
        state.history.x_label = trainer_log.X_LABEL
        state.train.total_steps = state.arguments.get("total_steps") or self._offset + last_step
        state.config.add(settings, as_defaults=True)
        if not goes_on:
            self.run.start()
        state.reporter.steps.make_real()
        self._ends_run = not was_open
        self._last_batch = 0
        self.is_under_way = True
        if self._output is not None and state.folder is not None:
            trainer_files.mark_latest(state.folder)
        if step and state.folder is None and state.history is not earlier:
            _carry_over(earlier, state, start)
        self._add_missing(log)
        self._state.train.step = start
        self._state.train.start = start, state.train.time  # The speed is of new steps alone.

    def report(self, step: int, groups: Sequence[Group], entry: Mapping[str, object]) -> None:
        """An evaluation before or after ``train()`` counts only in a run that is open."""
        state = self._state
        if not state.phase.is_open:
            return
        step += self._offset
        with state.dashboard.held():  # What missed this update would wait a whole step.
            state.reporter.advance(max(step - state.train.step, 0))
            for own_step, batch in itertools.groupby(groups, lambda group: group.step):
                self._last_batch = self._offset + own_step
                state.reporter.log_completions(list(batch), self._last_batch)
            if points := trainer_log.new_points(state.history, entry, step):
                state.reporter.log(points, step)

    def flush(self) -> None:
        """So that a kill leaves the run no further back than the trainer's checkpoint."""
        if (flush := self._state.context.storage.flush) is not None:
            flush()

    def end(self, error: BaseException | None) -> None:
        self.is_under_way = False
        if self._ends_run:
            self._state.end(error)

    def _renew(self, start: int, logged: HistoryData) -> None:
        """Leave a run that has not begun, whose folder is set to keep the rows up to ``start``."""
        state = self._state
        folder, resumes = self._folder(start, logged)
        if state.phase.has_begun or folder != state.folder:
            another = Run(**state.arguments, directory=folder, resume=resumes)
            replace_internal(self.run, internal(another))
        writer = self._state.reporter.writer
        if writer is not None and folder is not None and resumes and is_run_folder(folder):
            writer.rewind = min(start, _read(folder)[1]) if start else _NOTHING

    def _folder(self, start: int, logged: HistoryData) -> tuple[Path | None, bool]:
        """Where this training goes, and whether it takes up what is there."""
        state = self._state
        if self._output is not None:
            found = _folder_of(logged, start, self._output) if start else None
            return found or trainer_files.next_watched(self._output), found is not None
        if state.folder is None:
            return None, False
        if not state.phase.has_begun:
            return state.folder, state.folder_options.resume is not False
        if start:
            return state.folder, True
        names = (f"{state.folder.name}-{number}" for number in itertools.count(2))
        free = next(path for path in map(state.folder.with_name, names) if not path.exists())
        checks.warn(f"The trainer begins anew, so its run moves on from {state.folder} to {free}.")
        return free, False

    def _add_missing(self, log: Entries) -> None:
        history = self._state.history
        known = trainer_log.last_step(history) if history.metrics else -1
        for entry in log:
            if (step := self._offset + entry["step"]) > known:
                self._state.reporter.note(trainer_log.new_points(history, entry, step), step)


def _folder_of(logged: HistoryData, step: int, output: Path) -> Path | None:
    """That of the training which wrote the checkpoint. It need not be the last one begun."""
    reached: dict[Path, int] = {}
    for folder in reversed(trainer_files.watched_runs(output)):
        with suppress(LogError):
            history, last = _read(folder)
            verdict = trainer_log.same_training(history, logged)
            if verdict or (verdict is None and last >= step):
                reached[folder] = min(last, step)
    return max(reached, key=reached.__getitem__, default=None)


def _read(folder: Path) -> tuple[HistoryData, int]:
    """A stored run, and the step that it has reached."""
    reader = RunReader(folder)
    history = internal(reader.update())
    return history, reader.progress.step if reader.progress else int(trainer_log.last_step(history))


def _carry_over(earlier: HistoryData, state: RunState, step: int) -> None:
    """What a rewind does for a run that has a folder."""
    for name, table in earlier.metrics.items():
        kept = table["step"] <= step
        if kept.any():
            state.history.metric(name).extend(**{key: table[key][kept] for key in table.names})
    sample = sorted(earlier.completions.sample(), key=lambda group: group.number)
    completions = state.history.completions
    for group in sample:
        if group.step <= step:
            completions.add(group)
    sampled = sum(len(group.completions) for group in sample)
    completions.totals.completions += earlier.completions.totals.completions - sampled
