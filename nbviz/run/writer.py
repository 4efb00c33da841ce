"""Opening a run's folder, and writing to it as the run goes."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np

from nbviz.core import checks
from nbviz.core.context import AgentContext, TrainState
from nbviz.core.envinfo import EnvInfo, tell_apart
from nbviz.core.events import Callback
from nbviz.core.info import EVALUATION, TRAINING
from nbviz.core.internal import internal
from nbviz.core.media import MediaQueue
from nbviz.core.problems import LogWarnings
from nbviz.core.text import plural
from nbviz.readers.results import results_of
from nbviz.run.config import RunConfig
from nbviz.run.requests import Requests
from nbviz.storage import checkpoints, clearing, files, is_run_folder
from nbviz.storage.background import BackgroundWriter
from nbviz.storage.lock import FolderLock, creating, is_locked
from nbviz.storage.reading import StoredRun
from nbviz.storage.status import mark_begun
from nbviz.storage.writing import Writer, create

_BACKLOG = 5_000
"""Rows at which a loop waits for the writer, so that even the fastest cannot outrun it."""
_RANKS = ("RANK", "SLURM_PROCID", "LOCAL_RANK", "NODE_RANK")


Restore = Callable[[int | None, int], int]
"""Given the step that was asked for (if any) and the one that the run had reached, it loads a model
and returns the step to rewind to."""


class FolderOptions(NamedTuple):
    path: Path | None = None
    resume: bool | int = False
    overwrite: bool = False


def folder_options(directory: object, resume: object, overwrite: object) -> FolderOptions:
    """Check a run's three folder arguments."""
    if resume is None or isinstance(resume, bool | np.bool_):
        resume = bool(resume)
    else:
        resume = checks.count("resume, if it is not True or False,", resume, least=0)
    if not isinstance(overwrite, bool | np.bool_ | None):  # "False" is true, and would delete.
        raise TypeError(f"overwrite must be True or False, not {overwrite!r}.")
    if resume is not False and overwrite:
        raise ValueError("resume continues a run and overwrite removes it. Pass only one of them.")
    if resume is not False and directory is None:
        raise ValueError("resume needs the folder of the run to continue. Pass directory= too.")
    path = None if directory is None else checks.as_path("directory", directory)
    if path is not None and (rank := _rank()) and is_run_folder(path):
        is_free = (resume is not False or overwrite) and not is_locked(path)
        path = path if is_free else path / f"rank-{rank}"
    return FolderOptions(path, resume, bool(overwrite))


def _rank() -> int:
    """Each process of a distributed training runs the same script, and rank 0 has the folder."""
    ranks = (os.environ.get(name, "") for name in _RANKS)
    return next((int(rank) for rank in ranks if rank.isdecimal() and int(rank)), 0)


def warn_of_unsaved(folder: Path | None, step: int) -> None:
    """After the user has broken off the saving that ends a run."""
    newest = "There is no checkpoint"
    if folder and (saved := checkpoints.find(folder / checkpoints.FOLDER)):
        newest = f"The newest checkpoint is of step {saved[-1].step:,}"
    checks.warn(
        f"Saving was given up at step {step:,}. {newest}, so later training is lost unless you "
        "save the agent yourself. The run's last rows may be missing too."
    )


class RunWriter(Callback):
    """Locks a run's folder, resumes or clears it, and keeps it up to date."""

    def __init__(
        self,
        context: AgentContext,
        train: TrainState,
        folder: Path,
        options: FolderOptions,
        config: RunConfig,
        restore: Restore | None,
    ) -> None:
        self.requests = Requests(folder, train)
        self._config = config
        self._context = context
        self._history = internal(context.history)
        self._storage = context.storage
        self._train = train
        self._folder = folder
        self._restore = restore
        self._resumes = options.resume is not False
        self.rewind = None if isinstance(options.resume, bool) else options.resume
        self._created = self._may_rewrite = self._is_lost = self._was_rewritten = False
        self._stored_env: EnvInfo | None = None
        self._backlog = 0
        self._lock: FolderLock | None = None
        self._segment: Writer | None = None
        self._background = BackgroundWriter(self._write, folder)
        self._media = MediaQueue(self._catch_up)
        self._storage.media_queues.append(self._media)
        self._check_folder()

    def check(self) -> None:
        """Refuse the folder, or note whether there is a run in it to resume."""
        self._storage.resumed = self._check_folder() and self._resumes

    def open(self) -> None:
        """Take the folder, and put the run where it left off."""
        try:
            try:
                self._begin()
            except OSError as error:
                if error.errno not in files.DISK_FULL or self._storage.resumed:
                    raise
            self.requests.begin()
            self._background.start()
        except BaseException:
            self._release()
            raise
        self._storage.flush = self._flush
        self._storage.lost = self._has_lost

    def check_env(self, now: EnvInfo | None) -> None:
        """Warn if a resumed run's env is not the one that its folder names."""
        if (was := self._stored_env) and now and was.task != now.task:
            self._stored_env = None
            self._warn_of_mixing(f"Episodes of {' and of '.join(tell_apart([was, now]))}")

    def close(self) -> None:
        try:
            self._may_rewrite = True
            self.requests.forget()
            self._background.close()
            self._tell_of_rewrite()
        finally:
            self._release()

    def heed_requests(self) -> None:
        """Not inside an evaluation, nor in a hook of a run that is ending."""
        if self._context.play is None and self._history.status == "running":
            self.requests.heed_inside_a_step()

    def discard_if_empty(self) -> None:
        """After a failed start, so that the corrected cell is not refused."""
        if self._created and not (len(self._history.evaluations) or self._history.metrics):
            with suppress(OSError):
                clearing.remove(self._folder)

    def on_train_episode_end(self, context: AgentContext) -> None:
        self._backlog += 1
        if self._backlog >= _BACKLOG or self._background.error is not None:
            self._catch_up()

    def on_train_metrics(self, context: AgentContext, metrics: Mapping[str, float]) -> None:
        self._backlog += len(metrics)
        if self._backlog >= _BACKLOG or self._background.error is not None:
            self._catch_up()

    def _catch_up(self) -> None:
        if self._background.error is None:
            self._background.flush()
        self._background.warn()

    def _begin(self) -> None:
        folder = self._folder
        earlier = None
        if self._lock is None:
            self._lock_folder()
        if not self._created and self._check_folder():
            if self._storage.resumed:
                earlier = self._resume()
            elif self._storage.overwrite:
                mark_begun(folder)
                clearing.clear(folder)
            else:
                raise FileExistsError(f"Another run has just begun in {folder}. Choose another.")
        else:
            mark_begun(folder)
        self._segment = Writer(folder, self._context, earlier)

    def _lock_folder(self) -> None:
        if self._folder.exists():
            self._lock = FolderLock(self._folder)
            return
        with creating(self._folder):
            create(self._folder)
            self._created = True
            self._lock = FolderLock(self._folder)

    def _write(self, finished: bool) -> None:
        self._backlog = 0
        self.requests.look()
        if self._segment is not None and self._segment.media.is_deleted():
            self._media.refill(self._history.media)
        if self._segment is None:  # The disk was full from the start, and may have room by now.
            self._begin()
        elif not (self._lock and self._lock.is_in_place()):
            self._recover()
        if self._segment is not None:
            self._media.drain(self._segment.media.write)
            time = self._train.time  # Before the step, so no older row is ahead of it.
            results = results_of(self._context.history) if finished else None
            self._segment.write(
                self._train.step,
                time,
                finished=finished,
                paused=self.requests.paused,
                results=results,
            )

    def _flush(self) -> None:
        self._may_rewrite = True
        try:
            self._background.flush()
        finally:
            self._may_rewrite = False
        self._tell_of_rewrite()

    def _has_lost(self, path: Path) -> bool:
        is_gone = self._is_lost or (self._lock is not None and not self._lock.is_in_place())
        return is_gone and path.is_relative_to(self._folder)

    def _recover(self) -> None:
        """The folder has been deleted or moved.

        It is written again only for a checkpoint or at the end, and not at once: the user may be
        clearing the way for a new run.
        """
        folder = self._folder
        self._is_lost = True
        untouched = self._segment is not None and self._segment.is_untouched()  # But for its lock.
        if not untouched and (is_run_folder(folder) or clearing.conflicting_files(folder)):
            raise RuntimeError("it was deleted or moved, and what is there now is left alone")
        if not (untouched or self._may_rewrite):
            raise RuntimeError(
                "it was deleted or moved, and will be written again if it stays free"
            )
        if self._lock is not None:
            self._lock.release()
        self._lock = None
        self._lock_folder()
        if not untouched:
            self._segment = Writer(folder, self._context, None)
            self._segment.write(self._train.step, self._train.time)
            self._was_rewritten = True
        self._is_lost = False

    def _tell_of_rewrite(self) -> None:
        if self._was_rewritten:
            self._was_rewritten = False
            checks.warn(
                f"{self._folder} was deleted or moved during the run, and has been written again "
                "from memory. It lacks the earlier checkpoints."
            )

    def _release(self) -> None:
        self._storage.flush = None
        self._storage.lost = None
        if self._lock is not None:
            self._lock.release()

    def _check_folder(self) -> bool:
        """Whether the folder holds a run."""
        folder = self._folder
        if folder.exists() and not folder.is_dir():
            raise NotADirectoryError(f"{folder} is a file. Name a folder for the run.")
        if is_run_folder(folder):
            if not (self._resumes or self._storage.overwrite):
                raise FileExistsError(
                    f"{folder} holds a run already. Pass resume=True to continue it, "
                    "overwrite=True to replace it, or another directory."
                )
            return True
        if taken := clearing.conflicting_files(folder):
            raise FileExistsError(
                f"{folder} is not an nbviz run, and a run there would write over its {taken[0]}. "
                "Move that file, or choose another directory."
            )
        if self.rewind:
            raise FileNotFoundError(
                f"{folder} holds no run to rewind to step {self.rewind:,}. Check the directory, "
                "or leave resume out to start a new run."
            )
        return False

    def _warn_of_mixing(self, cause: str) -> None:
        checks.warn(
            f"{cause} are being joined in {self._folder}, though their scores do not compare. "
            "To start anew, pass overwrite=True or another directory."
        )

    def _resume(self) -> StoredRun:
        notes = LogWarnings()
        context, train = self._context, self._train
        stored = StoredRun(self._folder, notes)
        step, time = stored.position()
        rewind = self.rewind
        # A killed run may have got a little further than its folder says.
        if rewind is not None and rewind > step and stored.finished:
            raise ValueError(
                f"The run in {self._folder} ended at step {step:,}, so it cannot be rewound to "
                f"step {rewind:,}. Pass an earlier step, or resume=True."
            )
        self._check_sets(stored)
        self._stored_env = stored.manifest.env
        if stored.manifest.dry_run != self._storage.dry_run:
            self._warn_of_mixing("A dry run, whose episodes are cut short, and a real one")
        else:
            self.check_env(self._history.env_info)
        if self._restore is not None:
            rewind = self._restore(rewind, step)
        stored.rewind(rewind)
        if rewind is not None and rewind != step:
            if (lost := step - max(rewind, 0)) > 0:
                notes.add(
                    f"The run goes back to step {step - lost:,}, and sets aside the "
                    f"{plural(lost, 'step')} after it. Their rows stay in its CSV files."
                )
            step = max(rewind, 0)
            _, time = stored.position()
        clearing.remove_partial_files(self._folder)
        checkpoints.set_aside(self._folder / checkpoints.FOLDER, step)
        stored.fill(context.history)
        context.names.earlier = stored.manifest.env
        context.apply_names()
        self._config.resume()
        self._resume_info(stored.manifest.info)
        played = self._history.played
        train.step = step
        train.start = (step, time)
        train.origin = perf_counter() - time
        context.evaluation = played[-1] if played else None
        if message := notes.message():
            checks.warn(message)
        return stored

    def _check_sets(self, stored: StoredRun) -> None:
        """Each set goes on with its own curve, and the main one stays the first."""
        was, now = stored.manifest.set_name, self._history.set_name
        if now in stored.sets or (
            was and (now not in (was, None) or was in self._history.other_sets)
        ):
            raise ValueError(
                f"The main evaluation set of the run in {self._folder} is {was!r}, not {now!r}. "
                "Put that set first, or start anew with overwrite=True or another directory."
            )
        for name, further in self._history.other_sets.items():
            before = stored.sets[name].manifest.env if name in stored.sets else None
            if before and further.env_info and before.task != further.env_info.task:
                envs = " and of ".join(tell_apart([before, further.env_info]))
                self._warn_of_mixing(f"In the set {name!r}, episodes of {envs}")

    def _resume_info(self, summaries: Mapping[str, str]) -> None:
        """A curve that a rewind has left empty binds the run to nothing."""
        curves = self._history.metrics
        kept = [key for key in summaries if TRAINING + key in curves or EVALUATION + key in curves]
        self._context.info.resume({key: summaries[key] for key in kept})
