"""The two places where a ``SummaryWriter``'s calls go: its run, and its event file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nbviz.core import checks
from nbviz.core.numbers import to_scalar
from nbviz.envs.sandbox import is_in_copy
from nbviz.integrations.tensorboard.events import EventFile
from nbviz.integrations.tensorboard.folder_run import FolderRun
from nbviz.integrations.tensorboard.pictures import one_picture
from nbviz.integrations.tensorboard.problems import Problems


class Outputs:
    """A URL gets the event file alone, and the run is then kept in memory.

    Attributes:
        latest: The run that the last call went to.
        error: What has ended the writer's ``with`` block.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        purge_step: int | None,
        run_options: dict[str, Any],
        **file_options: float | str,
    ) -> None:
        self._folder = _folder_of(log_dir)
        self._run_options = run_options
        self.problems = Problems()
        self.error: BaseException | None = None
        self._own = self.latest = self._open_run(purge_step, None)
        try:
            place = self._folder or str(log_dir)
            self.events = EventFile(place, purge_step, self.problems, **file_options)
        except Exception as error:
            self._own.close(error)
            raise
        self._flush_at_end()

    def target(self) -> FolderRun:
        """A call after ``close`` opens the run again, unless a newer writer has it open."""
        if not self.latest.is_open:
            shared = FolderRun.open_in(self._folder)
            if shared is None:
                shared = self._own = self._open_run(None, self.latest)
                self._flush_at_end()
            self.latest = shared
        return self.latest

    def log_scalars(
        self, values: Mapping[str, object], step: int | None, walltime: float | None
    ) -> dict[str, float]:
        """To the run. Returns them as plain numbers."""
        numbers = {tag: to_scalar(f"The scalar {tag!r}", value) for tag, value in values.items()}
        if not all(isinstance(tag, str) and tag for tag in numbers):
            raise TypeError(
                f"A tag must be text, not {next(iter(numbers))!r}. The tag comes first."
            )
        step = whole(step)
        if step is not None and step < 0:
            self.problems.warn("Points at negative steps go only to the event file.")
        elif not is_in_copy():
            self.target().add(numbers, step, walltime)
        return numbers

    def log_histogram(self, tag: str, values: object, step: int | None) -> None:
        with self.problems.guarded(f"Showing the histogram {tag!r}"):
            target = self.target()
            with target.lock:
                target.run.log_histogram(tag, values, step=whole(step))

    def log_image(self, tag: str, image: object, step: int | None, axes: str = "") -> None:
        with self.problems.guarded(f"Showing the image {tag!r}"):
            target = self.target()
            picture = one_picture(image, axes) if axes else image
            with target.lock:
                target.run.log_image(tag, picture, step=whole(step))

    def flush(self) -> None:
        if self.latest.is_open:
            self.latest.flush()
        self.events.flush()

    def close(self) -> None:
        error, self.error = self.error, None
        try:
            self.events.close()
        finally:
            self._own.close(error)

    def _open_run(self, purge_step: int | None, before: FolderRun | None) -> FolderRun:
        return FolderRun(self._folder, purge_step, self._run_options, before)

    def _flush_at_end(self) -> None:
        """With no ``close``, the exit would cut off the thread that writes the event file."""
        self._own.call_at_end(self.events.flush)


def whole(step: object) -> int | None:
    return step if step is None or type(step) is int else int(to_scalar("global_step", step))


def _folder_of(log_dir: str | os.PathLike[str]) -> Path | None:
    if isinstance(log_dir, str):
        log_dir = log_dir.removeprefix("file://")
        if "://" in log_dir:
            return None
    return checks.as_path("log_dir", log_dir)
