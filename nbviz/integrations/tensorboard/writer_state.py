"""What lies behind a ``SummaryWriter``."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from nbviz.core import checks
from nbviz.core.internal import internal
from nbviz.core.numbers import to_scalar
from nbviz.integrations.tensorboard.events import open_events
from nbviz.integrations.tensorboard.folder_run import FolderRun
from nbviz.integrations.tensorboard.pictures import one_picture


class WriterState:
    """Opens the run and the event file, and opens them again when a call comes after ``close``."""

    def __init__(
        self, log_dir: str, purge_step: int | None, events: dict[str, Any], run: dict[str, Any]
    ) -> None:
        self.log_dir, self._folder = log_dir, checks.as_path("log_dir", log_dir)
        self._event_options, self._run_options = events, run
        self._events: Any = None
        self._events_open = False
        self._warned: set[str] = set()
        self.latest = self.own = self._open_run(purge_step)
        with self.never_raising("Opening the event file"):
            self._open_events(purge_step)

    def target(self) -> FolderRun:
        """A newer writer of the same folder shares its run, and is not disturbed."""
        if not self.latest.is_open:
            if (shared := FolderRun.open_in(self._folder)) is None:
                shared = self.own = self._open_run(None)
            self.latest = shared
        return self.latest

    def scalars(self, values: Mapping[str, Any], step: object) -> dict[str, float]:
        numbers = {tag: to_scalar(f"The scalar {tag!r}", value) for tag, value in values.items()}
        if not all(isinstance(tag, str) and tag for tag in numbers):
            raise TypeError(
                f"A tag must be text, not {next(iter(numbers))!r}. The tag comes first."
            )
        if (at := whole(step)) is not None and at < 0:
            self._warn_once("negative", "Points at negative steps go only to the event file.")
        else:
            self.target().add(numbers, at)
        return numbers

    def media(self, kind: str, tag: str, value: object, step: object, axes: str = "") -> None:
        with self.never_raising(f"Showing the {kind} {tag!r}"):
            target = self.target()
            log = target.run.log_image if kind == "image" else target.run.log_histogram
            with target.lock:
                log(tag, one_picture(value, axes) if axes else value, step=whole(step))

    def write(self, method: str, *args: Any, **kwargs: Any) -> None:
        """To the event file."""
        try:
            if not self._events_open:
                self._open_events(None)
            if self._events is not None:
                getattr(self._events, method)(*args, **kwargs)
        except Exception as error:
            self._warn_of(f"Writing {method} to the event file", error)

    def only_write(self, method: str, *args: Any, **kwargs: Any) -> None:
        self.write(method, *args, **kwargs)
        if self._events is None:
            self._warn_once(
                "no events",
                f"nbviz does not show {method}, and without the tensorboard package it has no "
                'event file to keep it in. In the nbviz folder, run: pip install ".[tensorboard]"',
            )

    def of_torchs_writer(self, name: str) -> Any:
        try:
            return getattr(self._events, name)
        except AttributeError:
            needs = (
                "" if hasattr(self._events, "file_writer") else ", without torch and tensorboard"
            )
            raise AttributeError(f"SummaryWriter has no attribute {name!r}{needs}.") from None

    def flush(self) -> None:
        if self.latest.is_open:
            self.latest.flush()
        self._flush_events()

    def close(self, error: BaseException | None) -> None:
        try:
            if self._events_open:
                self.write("close")
                self._events_open = False
        finally:
            with self.own.lock:
                if self.own.is_open:
                    self.own.flush()
                internal(self.own.run).end(error)

    @contextmanager
    def never_raising(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._warn_of(what, error)

    def _open_run(self, purge_step: int | None) -> FolderRun:
        opened = FolderRun(self._folder, purge_step, self._run_options)
        # With no close(), the exit would cut off the thread that writes the event file.
        internal(opened.run).reporter.at_end.append(self._flush_events)
        return opened

    def _flush_events(self) -> None:
        if self._events_open:
            self.write("flush")

    def _open_events(self, purge_step: int | None) -> None:
        self._events, self._events_open = None, True
        self._events = open_events(str(self._folder), purge_step, **self._event_options)

    def _warn_of(self, what: str, error: Exception) -> None:
        self._warn_once(what, f"{what} failed, and nbviz goes on without it: {error!s:.300}")

    def _warn_once(self, key: str, message: str) -> None:
        if key not in self._warned:
            self._warned.add(key)
            checks.warn(message)


def whole(step: object) -> int | None:
    return step if step is None or type(step) is int else int(to_scalar("global_step", step))
