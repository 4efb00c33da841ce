"""The event files of a ``SummaryWriter``: torch's own writer makes them, where it is installed."""

from __future__ import annotations

import time
from importlib.util import find_spec
from typing import Any


def open_events(log_dir: str, purge_step: int | None, **options: Any) -> Any:
    """``None`` without the tensorboard package."""
    if not _is_installed("tensorboard"):
        return None
    if not _is_installed("torch"):
        return _WithoutTorch(log_dir, purge_step, **options)
    from torch.utils.tensorboard import SummaryWriter

    return SummaryWriter(log_dir, purge_step=purge_step, **options)


def _is_installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except ValueError:  # It is loaded, but has no spec.
        return True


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

    def __getattr__(self, name: str) -> Any:
        raise AttributeError("without torch, only scalars and text go to the event file")
