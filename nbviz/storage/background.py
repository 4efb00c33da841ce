"""Writing from a thread, so that rows reach the disk even while the loop is busy."""

from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path

from nbviz.core import checks

_INTERVAL = 0.25
_RETRY_INTERVAL = 2.0


class BackgroundWriter:
    """Calls ``write(False)`` four times a second, and ``write(True)`` once at the end.

    No write runs on the caller's thread, where an interrupt could fall between writing rows and
    noting that they are written. After a failed write, the next one must catch up.

    Attributes:
        error: Why the latest write failed, if it did.
    """

    def __init__(self, write: Callable[[bool], None], folder: Path) -> None:
        self._target, self._folder = write, folder
        self._writing, self._closing = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="nbviz writer", daemon=True)
        self._closed = self._warned = False
        self.error: Exception | None = None

    def start(self) -> None:
        self.flush()
        self._thread.start()

    def flush(self) -> None:
        """Write now."""
        self._write_and_wait(last=False)
        self.warn()

    def close(self) -> None:
        self._closing.set()
        self._write_and_wait(last=True)
        if self._thread.is_alive():
            self._thread.join()
        if self.error is not None:
            checks.warn(
                f"The run has ended, and {self._folder} lacks part of it ({self.error}). All of "
                "it is in run.history, whose tables you can save elsewhere with to_csv."
            )

    def warn(self) -> None:
        """Call this from the loop's thread, so that a notebook shows it in the right cell."""
        if (error := self.error) is not None and not self._warned:
            self._warned = True
            cure = " If the disk is full, free some space." if isinstance(error, OSError) else ""
            checks.warn(
                f"The run cannot be written to {self._folder} ({error}). Training goes on in "
                f"memory.{cure}"
            )

    def _work(self) -> None:
        while not self._closing.wait(_INTERVAL if self.error is None else _RETRY_INTERVAL):
            self._write(False)

    def _write_and_wait(self, *, last: bool) -> None:
        helper = threading.Thread(target=self._write, args=(last,), daemon=True)
        try:
            helper.start()
        except RuntimeError:  # Python starts no thread once it is exiting.
            self._write(last)
        else:
            helper.join()

    def _write(self, last: bool) -> None:
        with self._writing:
            if not self._closed:
                self._closed = last
                try:
                    self._target(last)
                    self.error = None
                except Exception as error:
                    self.error = error
