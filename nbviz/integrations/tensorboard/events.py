"""The event files of a ``SummaryWriter``: torch's own writer makes them, where it is installed."""

from __future__ import annotations

import sys
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

from nbviz.core import checks
from nbviz.integrations.tensorboard.problems import Problems


class EventFile:
    """Opens again when a call comes after ``close``.

    In a folder, where the run has the numbers too, a failure warns. At a URL it is raised.
    """

    def __init__(
        self, place: Path | str, purge_step: int | None, problems: Problems, **options: float | str
    ) -> None:
        self._place = place
        self._problems = problems
        self._options = options
        self._is_only_copy = isinstance(place, str)
        self._writer: Any = None
        """``None`` without the tensorboard package."""
        self._is_open = False
        if self._is_only_copy:
            checks.require("tensorboard", "tensorboard")
        try:
            self._open(purge_step)
        except Exception as error:
            self._fail("Opening the event file", error)

    def write(self, method: str, *args: object, **kwargs: object) -> None:
        try:
            if not self._is_open:
                self._open(None)
            if self._writer is not None:
                getattr(self._writer, method)(*args, **kwargs)
        except Exception as error:
            self._fail(f"Writing {method} to the event file", error)

    def write_only_copy(self, method: str, *args: object, **kwargs: object) -> None:
        """For what the run does not keep, and so is lost if there is no event file."""
        self.write(method, *args, **kwargs)
        if self._writer is None:
            self._problems.warn(
                f"nbviz does not show {method}, and without the tensorboard package it has no "
                'event file to keep it in. In the nbviz folder, run: pip install ".[tensorboard]"',
                key="no events",
            )

    def attribute(self, name: str) -> Any:
        """Of torch's writer."""
        if name == "_get_file_writer" and not self._is_open:
            self._open(None)  # Else torch would open a file that no close() of ours reaches.
        if self._writer is None or not hasattr(self._writer, name):
            has_torch = hasattr(self._writer, "file_writer")
            lack = "" if has_torch else ", without torch and tensorboard"
            raise AttributeError(f"SummaryWriter has no attribute {name!r}{lack}.")
        return getattr(self._writer, name)

    def flush(self) -> None:
        if self._is_open:
            self.write("flush")

    def close(self) -> None:
        if self._is_open:
            self.write("close")
            self._is_open = False

    def _fail(self, what: str, error: Exception) -> None:
        if self._is_only_copy:
            raise error
        self._problems.failed(what, error)

    def _open(self, purge_step: int | None) -> None:
        self._writer, self._is_open = None, True
        if _is_installed("tensorboard"):
            self._writer = _writer_class()(str(self._place), purge_step=purge_step, **self._options)


def _writer_class() -> type:
    if not _is_installed("torch"):
        return _WithoutTorch
    from torch.utils.tensorboard import SummaryWriter

    return SummaryWriter


def _is_installed(package: str) -> bool:
    return sys.modules.get(package) is not None or find_spec(package) is not None


class _WithoutTorch:
    """Writes scalars and text."""

    def __init__(
        self,
        log_dir: str,
        purge_step: int | None,
        max_queue: int,
        flush_secs: float,
        filename_suffix: str,
    ) -> None:
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        self._event = Event
        self._file = EventFileWriter(log_dir, max_queue, flush_secs, filename_suffix)
        self.flush, self.close = self._file.flush, self._file.close
        if purge_step is not None:
            self._file.add_event(Event(step=purge_step, session_log={"status": SessionLog.START}))

    def add_scalar(
        self, tag: str, value: float, step: int | None, walltime: float | None, *_: bool
    ) -> None:
        self._add({"value": [{"tag": tag, "simple_value": value}]}, step, walltime)

    def add_scalars(self, main: str, values: dict[str, float], *when: Any) -> None:
        for tag, value in values.items():
            self.add_scalar(f"{main}/{tag}", value, *when)

    def add_text(self, tag: str, text: str, step: int | None, walltime: float | None) -> None:
        from tensorboard.plugins.text.summary_v2 import text_pb

        self._add(text_pb(f"{tag}/text_summary", text), step, walltime)

    def _add(self, summary: object, step: int | None, walltime: float | None) -> None:
        when = time.time() if walltime is None else walltime
        self._file.add_event(self._event(wall_time=when, step=step or 0, summary=summary))

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError("without torch, only scalars and text go to the event file")
