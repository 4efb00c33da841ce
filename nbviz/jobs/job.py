"""A handle on a training that another process does."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from nbviz.core import checks
from nbviz.core.history import History
from nbviz.jobs.folder import ENDED, JobFolder, JobStatus
from nbviz.jobs.news import News
from nbviz.jobs.order import Make, check_make
from nbviz.jobs.views import Views
from nbviz.jobs.waiting import PATIENCE, wait_until
from nbviz.save.restoring import restore
from nbviz.storage import checkpoints, is_run_folder, requests
from nbviz.storage.reading import RunReader


class Job:
    """A training in another process, from :func:`launch`, :func:`attach` or :func:`sweep`.

    In a cell it shows itself as the live dashboard, with Pause, Resume and Stop.
    """

    def __init__(self, folder: JobFolder, views: Views, make: Make | None = None) -> None:
        self._folder = folder
        self._views = views
        self._make = make
        self._reader = RunReader(folder.path)
        self._news = News(folder)
        self._warned: str | None = None

    @property
    def directory(self) -> Path:
        """The run's folder."""
        return self._folder.path

    @property
    def status(self) -> JobStatus:
        """One of a history's, or ``"waiting"`` in a sweep, or ``"paused"``."""
        return self._folder.status()

    @property
    def history(self) -> History:
        """The results so far. Each use reads the rows that are new."""
        record = self._folder.record()
        is_to_go = record is not None and record.overwrites and self._folder.is_starting()
        if is_to_go or not is_run_folder(self.directory):
            return History()
        history = self._reader.update()
        if (problems := self._reader.notes.message()) and problems != self._warned:
            self._warned = problems
            checks.warn(problems)
        return history

    def pause(self) -> None:
        """Hold the training at its next step, and return once it stands. It keeps its memory."""
        self._folder.ask("pause")
        self._await("pause", lambda: self.status != "running")

    def resume(self) -> None:
        """Go on after a pause. After a stop, use ``launch(..., resume=True)``."""
        if self.status in ("interrupted", "failed"):
            raise RuntimeError(
                f"The job in {self.directory} has ended, and is not paused. To go on from its "
                "checkpoint, launch it again with resume=True."
            )
        requests.withdraw(self.directory, "pause")
        self._await("resume", lambda: self.status != "paused")

    def stop(self) -> None:
        """End the training as an interrupt does, with a checkpoint, and return once it has."""
        self._folder.ask("stop")
        self._await("stop", lambda: self.status in ENDED)

    def wait(self, timeout: float | None = None) -> History:
        """Return the history once the job has ended, or raise the job's error.

        With no view to show them, its prints and warnings are passed on meanwhile. An interrupt
        ends the wait, and not the job.

        Raises:
            TimeoutError: It has not ended after ``timeout`` seconds.
        """

        def has_ended() -> bool:
            ended = self.status in ENDED
            if not self._views.has_controls:
                self._news.pass_on()
            return ended

        with self._views.while_waiting():
            if not wait_until(has_ended, timeout):
                raise TimeoutError(
                    f"The job in {self.directory} is still {self.status} after {timeout:g} seconds."
                )
        if self.status == "failed":
            raise self._folder.error().rebuilt()
        return self.history

    def agent(self, make: Callable[[], Any] | None = None) -> Any:
        """A new agent with the newest checkpoint, which is that of the last evaluation or the end.

        Args:
            make: Makes an agent of the job's kind. By default the function that was launched.
        """
        make = self._make if make is None else make
        if make is None:
            raise TypeError(
                "A folder does not say how its agent is made. Pass the function: job.agent(make)."
            )
        check_make(make, {})
        wait_until(self._is_past_its_start, None)
        if not self._checkpoints() and self.status == "failed":
            raise self._folder.error().rebuilt()
        agent = make()
        while found := self._checkpoints():
            try:
                restore(agent, found[-1])
            except Exception:
                if found[-1].path.exists():
                    raise
            if found[-1].path.exists():  # Else the job has replaced it meanwhile.
                return agent
        raise FileNotFoundError(
            f"The job is {self.status}, and {self.directory} holds no checkpoint. One is saved at "
            "each evaluation, if the agent has save(path) and load(path)."
        )

    def __repr__(self) -> str:
        progress = self._folder.progress()
        return f"<Job {self.directory}: {self.status}, {progress.step if progress else 0:,} steps>"

    def _ipython_display_(self) -> None:
        self._views.display(self)

    def _checkpoints(self) -> list[checkpoints.Checkpoint]:
        folder = self.directory / checkpoints.FOLDER
        return checkpoints.find(folder, checkpoints.LATEST) or checkpoints.find(folder)

    def _is_past_its_start(self) -> bool:
        if self.status != "running":
            return True
        progress = self._folder.progress()
        return progress is not None and bool(progress.step or self._checkpoints())

    def _await(self, request: str, is_heeded: Callable[[], bool]) -> None:
        if not wait_until(is_heeded, PATIENCE):
            record = self._folder.record()
            process = f" If it hangs, kill the process {record.pid}." if record else ""
            checks.warn(
                f"The run in {self.directory} has taken no step for {PATIENCE:g} seconds, and will "
                f"{request} at its next.{process}"
            )
