"""The run behind a ``SummaryWriter``, in a folder that may have been used before."""

from __future__ import annotations

import itertools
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
from nbviz.core.problems import LogError
from nbviz.integrations.tensorboard.tags import EpisodePairer, quantity
from nbviz.readers.loading import load
from nbviz.run.run import Run
from nbviz.storage import is_run_folder

_MOST_WRITERS = 1_024
_latest: WeakValueDictionary[Path, FolderRun] = WeakValueDictionary()


class FolderRun:
    """Takes scalars, from any thread. ``options`` are keyword arguments of ``Run``."""

    def __init__(self, folder: Path, purge_step: int | None, options: dict[str, Any]) -> None:
        self.lock = threading.RLock()
        earlier = None if is_run_folder(folder) else _logged_by_torch(folder)
        self.run = _start(folder, purge_step, options)
        self._state = internal(self.run)
        self._history = internal(self.run.history)
        self._calls: Counter[str] = Counter()
        self._has_steps = False
        if earlier is not None and self._state.folder == folder:
            self._take_over(earlier, purge_step)
        self._pairer = EpisodePairer(self._add_episode, self._history.metrics)
        self.call_at_end(self._pairer.flush)
        metrics = self._history.metrics.items()
        self._reached = {tag: table.last("step") for tag, table in metrics if len(table)}
        """For each tag that only earlier writers have logged so far, its last step."""
        _latest[folder.resolve()] = self

    @staticmethod
    def open_in(folder: Path) -> FolderRun | None:
        found = _latest.get(folder.resolve())
        return found if found is not None and found.is_open else None

    @property
    def is_open(self) -> bool:
        return not self._history.finished

    def add(self, values: dict[str, float], step: int | None) -> None:
        """With no step, they go to the latest one; where none was ever given, the calls count."""
        with self.lock:
            watched = self._state.train.env is not None
            self._has_steps |= step is not None or watched
            for tag, value in values.items():
                at = self._step_for(tag) if step is None else step
                if self._reached and at < self._reached.pop(tag, 0):
                    self._warn_of_overlap(at)
                self._state.reporter.log({tag: value}, at)
                if not watched:  # Else the env reports its episodes itself.
                    self._pairer.add(tag, value, at)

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

    def _add_episode(self, step: int, episode_return: float, length: float) -> None:
        self._state.reporter.report_episode(step, episode_return, length)

    def _take_over(self, earlier: HistoryData, purge_step: int | None) -> None:
        """A run folder hides the event files beside it from ``load``, so it gets their scalars."""
        self._state.config.add(earlier.config, as_defaults=True)
        end = np.inf if purge_step is None else purge_step
        points: list[tuple[float, str, float]] = []
        for tag, table in earlier.metrics.items():
            steps, values = table["step"], table["value"]
            kept = (steps >= 0) & (steps < end)
            self._state.reporter.log_many(steps[kept], {tag: values[kept]})
            if quantity(tag):
                points += zip(steps[kept].tolist(), itertools.repeat(tag), values[kept].tolist())
        pairer = EpisodePairer(self._add_episode, earlier.metrics)
        for step, tag, value in sorted(points, key=lambda point: point[0]):
            pairer.add(tag, value, int(step))
        pairer.flush()

    def _warn_of_overlap(self, step: int) -> None:
        self._reached = {}
        checks.warn(
            f"{self._state.folder} holds a run that reached step {self.run.step:,}, and this one "
            f"is at step {step:,}. Both are kept, and drawn as one curve, as TensorBoard does. "
            f"Give each run a log_dir of its own, or pass purge_step={step} to hide the old points."
        )


def _start(folder: Path, purge_step: int | None, options: dict[str, Any]) -> Run:
    """In a sub-folder, where another process is writing or the user's files are in the way."""
    try:
        if purge_step is not None and is_run_folder(folder):
            with suppress(ValueError):  # The run ended before that step.
                return Run(directory=folder, resume=max(purge_step - 1, 0), **options).start()
        return Run(directory=folder, resume=True, **options).start()
    except (FileExistsError, RuntimeError, LogError) as refusal:
        for number in range(1, _MOST_WRITERS):
            if not (place := folder / f"nbviz-{number}").exists():
                with suppress(FileExistsError):
                    place.mkdir()  # Of several processes, only one succeeds.
                    checks.warn(f"This run is kept in {place}. {str(refusal).partition('. ')[0]}.")
                    return Run(directory=place, **options).start()
        raise


def _logged_by_torch(folder: Path) -> HistoryData | None:
    if not any(folder.glob("events.out.tfevents.*")):
        return None
    try:
        return internal(load(folder))
    except (LogError, ModuleNotFoundError):
        return None
