"""Lightning: report a ``Trainer``'s metrics and hyperparameters to a run."""

from __future__ import annotations

import copy
import os
import secrets
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nbviz.core import checks
from nbviz.core.history import HistoryData
from nbviz.core.internal import internal
from nbviz.core.problems import LogWarnings
from nbviz.display.viewer import NOWHERE
from nbviz.run.run import Run
from nbviz.run.state import RunState
from nbviz.storage.manifest import RUN_FILE, is_run_folder
from nbviz.storage.reading import StoredRun
from nbviz.storage.status import status_of

if TYPE_CHECKING:
    from lightning.fabric.loggers.logger import rank_zero_experiment
    from lightning.pytorch.loggers import CSVLogger, Logger
    from lightning.pytorch.utilities import rank_zero_only
else:
    # The same library comes under two names, whose classes are not each other's.
    _old = "lightning" not in sys.modules and (
        "pytorch_lightning" in sys.modules
        or (find_spec("pytorch_lightning") and not find_spec("lightning"))
    )
    _package = "pytorch_lightning" if _old else "lightning.pytorch"
    _loggers = checks.require(f"{_package}.loggers.logger", "lightning")
    Logger, rank_zero_experiment = _loggers.Logger, _loggers.rank_zero_experiment
    CSVLogger = checks.require(f"{_package}.loggers", "lightning").CSVLogger
    rank_zero_only = checks.require(f"{_package}.utilities", "lightning").rank_zero_only

__all__ = ["LightningLogger"]


class LightningLogger(Logger):
    """Pass it as ``Trainer(logger=...)``, for live training and validation curves.

    Only the process of rank zero logs. What comes after ``fit``, such as ``test``, is added to the
    same history.

    Args:
        run: By default a ``Run()``. The logger starts one that has not begun, and finishes it when
            the trainer ends. One that is open already stays open.
    """

    def __init__(self, run: Run | None = None) -> None:
        super().__init__()
        checks.not_a_class("The run", run)
        if run is not None and not isinstance(run, Run):
            raise TypeError(f"run must be a nbviz.Run(...), or be left out, not {run!r:.60}.")
        self._run: Run | None = run
        self._folder: Path | None = None
        self._options: dict[str, Any] = {}
        """What another run needs, to go on in this one's place."""
        self._reuse: dict[str, Any] = {}
        """What to do with a run that the folder held before this logger."""
        if run is not None:
            state = internal(run)
            history, given = state.history, state.folder_options
            shown = state.dashboard.viewer is not NOWHERE
            self._folder = state.folder
            self._options = {"name": history.name, "config": history.config, "show": shown}
            self._reuse = {"resume": given.resume, "overwrite": given.overwrite}
        self._place = self._folder
        """Where this process keeps its run."""
        self._opened_before = self._opened_last = _opened_at(self._folder)
        self._started_it = False
        self._version = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(2)}"
        self._process: int | None = os.getpid()
        """The one that made this logger; ``None`` in a child."""
        self._relay = Path(self.log_dir, f"run-{self._version}").absolute()
        """A child process's run, where that cannot be in the run's own folder."""
        if run is not None:
            internal(run).reporter.at_end.append(self._take_relayed)

    @property
    def run(self) -> Run:
        """The run that the metrics go to, with what Lightning's child processes have logged."""
        if status := self._take_relayed():
            self._finish(None if status == "finished" else RuntimeError("The trainer failed."))
        return self._current_run()

    @property
    @rank_zero_experiment
    def experiment(self) -> Run:
        """The open run, under Lightning's name for it. On other ranks its calls do nothing."""
        return self._open_run()

    @property
    def name(self) -> str:
        """With ``save_dir`` and ``version``, where Lightning puts its checkpoints by default."""
        return self._folder.name if self._folder else "lightning_logs"

    @property
    def version(self) -> str:
        """``lightning`` inside a run's folder; with no folder, the date and time."""
        return "lightning" if self._folder else self._version

    @property
    def save_dir(self) -> str | None:
        """The parent of the run's folder."""
        return str(self._folder.parent) if self._folder else None

    @property
    def log_dir(self) -> str:
        """For Lightning's own files, such as the config of ``LightningCLI``."""
        return str(Path(self.save_dir or "", self.name, self.version))

    @rank_zero_only
    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """Add to the run's config."""
        internal(self._open_run()).config.add(params, as_defaults=True)

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        """Log to the run."""
        self._open_run().log(metrics, step=step)

    @rank_zero_only
    def finalize(self, status: str) -> None:
        """Finish the run, if this logger started it. Lightning calls an interrupt a failure."""
        failure = sys.exception() or RuntimeError("The trainer failed.")
        self._finish(failure if status == "failed" else None)

    def __getstate__(self) -> dict[str, Any]:
        """A process that Lightning spawns makes a run of its own, in the same folder if it can."""
        state = vars(self) | {"_run": None, "_started_it": False, "_process": None}
        state["_opened_last"] = self._opened_before
        if self._needs_relay():
            state |= {"_place": self._relay, "_reuse": {"resume": True}}
        return state

    def _needs_relay(self) -> bool:
        """An open run holds its folder's lock."""
        state = internal(self._run) if self._run else None
        is_open = state is not None and state.phase.has_begun and not state.history.finished
        return self._folder is None or is_open

    def _current_run(self) -> Run:
        if self._process not in (None, os.getpid()):  # A fork.
            if self._needs_relay():
                vars(self).update(self.__getstate__())
            self._process = None
        unused = self._run is None or not internal(self._run).phase.has_begun
        if unused and self._place and (opened := _opened_at(self._place)) != self._opened_last:
            self._opened_last = opened
            self._run = _read_back(self._place) if opened else self._run
        if self._run is None:
            self._run = Run(directory=self._place, **self._options, **self._reuse)
        return self._run

    def _open_run(self) -> Run:
        run = self._current_run()
        if internal(run).history.finished:
            run = self._run = _continued(run, self._place, self._options)
        if not internal(run).phase.has_begun:
            internal(run.start()).reporter.at_end.append(self._take_relayed)
            self._started_it = True
        return run

    def _finish(self, error: BaseException | None) -> None:
        run = self._current_run()
        if self._started_it:
            self._started_it = False
            internal(run).end(error)

    def _take_relayed(self) -> str | None:
        """Move the rows of a child process that has ended into the run. Returns how it ended."""
        if self._process != os.getpid() or not is_run_folder(self._relay):
            return None
        relayed = internal(_read_back(self._relay).history)
        if relayed.status == "running":
            return None
        _add(relayed, internal(self._open_run()))
        shutil.rmtree(self._relay)
        return relayed.status


CSVLogger.register(LightningLogger)  # Trainer.log_dir asks no other kind for its log_dir.


def _add(relayed: HistoryData, state: RunState) -> None:
    state.config.add(relayed.config, as_defaults=True)
    duration = max((table.last("time") for table in relayed.metrics.values()), default=0)
    began = max(state.train.time - duration, 0)
    for name, table in relayed.metrics.items():
        state.reporter.log_many(table["step"], {name: table["value"]}, began + table["time"])
    samples: list[Any] = [*relayed.media.histograms.values(), *relayed.media.images.values()]
    for record in (record for sample in samples for record in sample.records):
        state.history.media.add(record)
        for queue in state.context.storage.media_queues:
            queue.add(record)


def _opened_at(folder: Path | None) -> int | None:
    """This changes whenever a run begins there."""
    with suppress(OSError):
        return None if folder is None else (folder / RUN_FILE).stat().st_mtime_ns
    return None


def _read_back(folder: Path) -> Run:
    """What another process of the trainer has logged, as a run that has ended."""
    run = Run(show=False)
    stored = StoredRun(folder, LogWarnings())
    stored.fill(run.history)
    state = internal(run)
    state.history.status = status_of(folder, stored.manifest)
    state.history.finished = True
    ends = (table["step"].max() for table in state.history.metrics.values() if len(table))
    state.train.step = int(max(ends, default=0))
    return run


def _continued(run: Run, folder: Path | None, options: dict[str, Any]) -> Run:
    following = Run(directory=folder, resume=folder is not None, **options)
    if folder is None:
        earlier = internal(run).history
        state = internal(following)
        state.history.metrics.update(copy.deepcopy(earlier.metrics))
        state.config.add(earlier.config, as_defaults=True)
        state.train.step = run.step
    return following
