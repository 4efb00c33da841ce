"""Lightning: report a ``Trainer``'s metrics and hyperparameters to a run."""

from __future__ import annotations

import copy
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nbviz.core import checks
from nbviz.core.internal import internal
from nbviz.core.problems import LogWarnings
from nbviz.run.run import Run
from nbviz.storage.manifest import RUN_FILE
from nbviz.storage.reading import StoredRun
from nbviz.storage.status import status_of

if TYPE_CHECKING:
    from lightning.fabric.loggers.logger import rank_zero_experiment
    from lightning.pytorch.loggers import Logger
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
            shown = state.dashboard.viewer.shows_status
            self._folder = state.folder
            self._options = {"name": history.name, "config": history.config, "show": shown}
            self._reuse = {"resume": given.resume, "overwrite": given.overwrite}
        self._opened_before = self._opened_last = _opened_at(self._folder)
        self._started_it = False
        self._version = f"{datetime.now():%Y-%m-%d_%H-%M-%S}"

    @property
    def run(self) -> Run:
        """The run that the metrics go to.

        If Lightning trains in child processes, it gets their results only through its folder.
        """
        unused = self._run is None or not internal(self._run).phase.has_begun
        if unused and self._folder and (opened := _opened_at(self._folder)) != self._opened_last:
            self._opened_last = opened
            self._run = _read_back(self._folder)
        if self._run is None:
            self._run = Run(directory=self._folder, **self._options, **self._reuse)
        return self._run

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
        if self._started_it:
            self._started_it = False
            failure = sys.exception() or RuntimeError("The trainer failed.")
            internal(self.run).end(failure if status == "failed" else None)

    def __getstate__(self) -> dict[str, Any]:
        """A process that Lightning spawns makes a run of its own, in the same folder."""
        return vars(self) | {
            "_run": None,
            "_started_it": False,
            "_opened_last": self._opened_before,
        }

    def _open_run(self) -> Run:
        run = self.run
        if internal(run).history.finished:
            run = self._run = _continued(run, self._folder, self._options)
        if not internal(run).phase.has_begun:
            run.start()
            self._started_it = True
        return run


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
