"""The run behind a ``SummaryWriter``, in a folder that may have been used before."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from nbviz.core import checks
from nbviz.core.history import HistoryData
from nbviz.core.internal import internal
from nbviz.core.names import of_each_episode
from nbviz.core.problems import LogError
from nbviz.integrations.tensorboard.tags import EpisodePairer, Point
from nbviz.readers.loading import load
from nbviz.run.run import Run
from nbviz.storage import is_run_folder

_MOST_WRITERS = 1_024
_latest: WeakValueDictionary[Path, FolderRun] = WeakValueDictionary()


class FolderRun:
    """Takes scalars, from any thread. ``options`` are keyword arguments of ``Run``.

    With no folder, it goes on from the run ``before``.
    """

    def __init__(
        self,
        folder: Path | None,
        purge_step: int | None,
        options: dict[str, Any],
        before: FolderRun | None,
    ) -> None:
        self.lock = threading.RLock()
        if folder is None:
            earlier = internal(before.run.history) if before else None
            self.run: Run = Run(**options).start()
        else:
            earlier = None if is_run_folder(folder) else _logged_by_torch(folder)
            self.run = _start(folder, purge_step, options)
            _latest[folder.resolve()] = self
        self._state = internal(self.run)
        self._history = internal(self.run.history)
        self._calls: Counter[str] = Counter()
        self._has_steps = False
        self._began: float | None = None
        """The ``walltime`` at which the run's clock stood at 0."""
        if earlier is not None and self._state.folder == folder:
            self._take_over(earlier, purge_step)
        self._pairer = EpisodePairer(self._add_episode, self._history.metrics)
        self.call_at_end(self._pairer.flush)
        metrics = self._history.metrics.items()
        self._reached = {tag: table.last("step") for tag, table in metrics if len(table)}
        """For each tag that only earlier writers have logged so far, its last step."""

    @staticmethod
    def open_in(folder: Path | None) -> FolderRun | None:
        found = _latest.get(folder.resolve()) if folder else None
        return found if found is not None and found.is_open else None

    @property
    def is_open(self) -> bool:
        return not self._history.finished

    def add(self, values: dict[str, float], step: int | None, walltime: float | None) -> None:
        """With no step, they go to the latest one; where none was ever given, the calls count."""
        with self.lock:
            watched = self._state.train.env is not None
            self._has_steps |= step is not None or watched
            time = None if walltime is None else self._time_of(float(walltime))
            for tag, value in values.items():
                at = self._step_for(tag) if step is None else step
                if self._reached and at < self._reached.pop(tag, 0):
                    self._warn_of_overlap(at)
                self._state.reporter.log({tag: value}, at, time)
                if not watched:  # Else the env reports its episodes itself.
                    self._pairer.add(tag, Point(at, value, time))

    def flush(self) -> None:
        with self.lock:
            self._pairer.flush()
            if write := self._state.context.storage.flush:
                write()

    def add_config(self, settings: Mapping[str, object]) -> None:
        self._state.config.add(settings)

    def has_logged(self, tag: str) -> bool:
        return tag in self._history.metrics

    def call_at_end(self, hook: Callable[[], None]) -> None:
        self._state.reporter.at_end.append(hook)

    def close(self, error: BaseException | None) -> None:
        with self.lock:
            if self.is_open:
                self.flush()
            self._state.end(error)

    def _step_for(self, tag: str) -> int:
        self._calls[tag] += 1
        return self.run.step if self._has_steps else self._calls[tag]

    def _time_of(self, walltime: float) -> float:
        """The first one stands for the moment of its call, and the others count from it."""
        if self._began is None:
            self._began = walltime - self._state.train.time
        return walltime - self._began

    def _add_episode(self, end: Point, length: float) -> None:
        self._state.reporter.report_episode(end.step, end.value, length, end.time)

    def _take_over(self, earlier: HistoryData, purge_step: int | None) -> None:
        """A run folder hides the event files beside it from ``load``, so it gets their scalars."""
        self._state.config.add(earlier.config, as_defaults=True)
        end = np.inf if purge_step is None else purge_step
        points: list[tuple[str, Point]] = []
        for tag, table in earlier.metrics.items():
            kept = (table["step"] >= 0) & (table["step"] < end)
            steps, times, values = table.columns()[:, kept]
            self._state.reporter.log_many(steps, {tag: values}, times)
            if of_each_episode(tag):
                columns = steps.astype(int).tolist(), values.tolist(), times.tolist()
                points += ((tag, point) for point in map(Point, *columns))
        pairer = EpisodePairer(self._add_episode, earlier.metrics)
        for tag, point in sorted(points, key=lambda pair: pair[1].step):
            pairer.add(tag, point)
        pairer.flush()

    def _warn_of_overlap(self, step: int) -> None:
        self._reached = {}
        checks.warn(
            f"{self._state.folder or 'The writer'} holds a run that reached step "
            f"{self.run.step:,}, and this one is at step {step:,}. Both are kept, and drawn as one "
            "curve, as TensorBoard does. "
            f"Give each run a log_dir of its own, or pass purge_step={step} to hide the old points."
        )


def _start(folder: Path, purge_step: int | None, options: dict[str, Any]) -> Run:
    """In a sub-folder, where another process is writing or the user's files are in the way."""
    try:
        if purge_step is not None and is_run_folder(folder):
            with suppress(ValueError):  # The run ended before that step.
                return _rewound(folder, purge_step - 1, options).start()
        return Run(directory=folder, resume=True, **options).start()
    except (FileExistsError, RuntimeError, LogError) as refusal:
        for number in range(1, _MOST_WRITERS):
            if not (place := folder / f"nbviz-{number}").exists():
                with suppress(FileExistsError):
                    place.mkdir()  # Of several processes, only one succeeds.
                    checks.warn(f"This run is kept in {place}. {str(refusal).partition('. ')[0]}.")
                    return Run(directory=place, **options).start()
        raise


def _rewound(folder: Path, last_step: int, options: dict[str, Any]) -> Run:
    """``resume=`` takes no -1, which keeps not even the rows of step 0."""
    run = Run(directory=folder, resume=True, **options)
    writer = internal(run).reporter.writer
    assert writer is not None
    writer.rewind = last_step
    return run


def _logged_by_torch(folder: Path) -> HistoryData | None:
    if not any(folder.glob("events.out.tfevents.*")):
        return None
    try:
        return internal(load(folder))
    except (LogError, ModuleNotFoundError):
        return None
