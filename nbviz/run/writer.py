"""Opening a run's folder, and writing to it as the run goes."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from nbviz.core import checks
from nbviz.core.context import AgentContext, TrainState
from nbviz.core.events import Callback
from nbviz.core.groups import Group
from nbviz.core.internal import internal
from nbviz.core.media import MediaQueue
from nbviz.core.record_queue import RecordQueue
from nbviz.readers.results import results_of
from nbviz.run.config import RunConfig
from nbviz.run.folder_options import FolderOptions
from nbviz.run.requests import Requests
from nbviz.run.resumption import Restore, Resumption
from nbviz.storage import checkpoints, clearing, files, is_run_folder
from nbviz.storage.background import BackgroundWriter
from nbviz.storage.lock import FolderLock, creating
from nbviz.storage.reading import StoredRun
from nbviz.storage.status import mark_begun
from nbviz.storage.writing import Writer, create

_BACKLOG = 5_000
"""Rows at which a loop waits for the writer, so that even the fastest cannot outrun it."""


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
        self.resumption = Resumption(context, train, folder, config, restore)
        self._context = context
        self._history = internal(context.history)
        self._storage = context.storage
        self._train = train
        self._folder = folder
        self._resumes = options.resume is not False
        self.rewind = None if isinstance(options.resume, bool) else options.resume
        self._created = self._may_rewrite = self._is_lost = self._was_rewritten = False
        self._backlog = 0
        self._lock: FolderLock | None = None
        self._segment: Writer | None = None
        self._background = BackgroundWriter(self._write, folder)
        self._media = MediaQueue(self._catch_up)
        self._storage.media_queues.append(self._media)
        self.completions = RecordQueue[Group](self._catch_up)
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
                earlier = self.resumption.take_up(self.rewind)
            elif self._storage.overwrite:
                mark_begun(folder)
                clearing.clear(folder)
            else:
                raise FileExistsError(f"Another run has just begun in {folder}. Choose another.")
        else:
            mark_begun(folder)
        self._begin_segment(earlier)

    def _begin_segment(self, earlier: StoredRun | None) -> Writer:
        self._segment = Writer(self._folder, self._context, earlier)
        reader = self._segment.completions.reader(self.completions.waiting)
        self._history.completions.archive = reader.all_groups
        return self._segment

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
            self._media.refill(self._history.media.records())
        if self._segment is not None and self._segment.completions.is_deleted():
            kept = self._history.completions.sample()
            self.completions.refill(sorted(kept, key=lambda group: group.number))
        if self._segment is None:  # The disk was full from the start, and may have room by now.
            self._begin()
        elif not (self._lock and self._lock.is_in_place()):
            self._recover()
        if self._segment is not None:
            self._media.drain(self._segment.media.write)
            self.completions.drain(self._segment.completions.write)
            time = self._train.elapsed  # Before the step, so no older row is ahead of it.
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
            self._begin_segment(None).write(self._train.step, self._train.time)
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
