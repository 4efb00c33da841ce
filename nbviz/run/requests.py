"""Pausing and stopping a run as the files in its folder ask."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path

from nbviz.core.context import TrainState
from nbviz.storage import requests

_INTERVAL = 0.2
_GRACE = 5.0
"""Seconds that a request waits for the next pass of ``run.steps()``, where no step is half done."""

launched_in: set[Path] = set()
"""The folder of the job that this process is. Requests from before its run are meant for it."""


class Requests:
    """The writer's thread looks for the files, so that a step only has to read ``pending``."""

    def __init__(self, folder: Path, train: TrainState) -> None:
        self.pending = False
        self.paused = False
        self.loop_has_passes = False
        self._absent_at = time.monotonic()
        self._folder = folder
        self._train = train

    def begin(self) -> None:
        if self._folder not in launched_in:
            self.forget()

    def look(self) -> None:
        with suppress(OSError):  # The writer reports a folder that it cannot reach.
            self.pending = requests.read(self._folder) is not None
        if not self.pending:
            self._absent_at = time.monotonic()

    def heed_inside_a_step(self) -> None:
        if not self.loop_has_passes or time.monotonic() > self._absent_at + _GRACE:
            self.heed()

    def heed(self) -> None:
        """Wait out a pause. A stop is an interrupt, which ends any loop and saves what it can."""
        if requests.read(self._folder) == "pause":
            self._pause()
        self.pending = False
        self._absent_at = time.monotonic()
        if requests.read(self._folder) == "stop":
            self.forget()
            raise KeyboardInterrupt(f"The run in {self._folder} was asked to stop.")

    def forget(self) -> None:
        with suppress(OSError):
            requests.withdraw(self._folder)

    def _pause(self) -> None:
        began = time.perf_counter()
        self.paused = True
        try:
            while requests.read(self._folder) == "pause":
                with suppress(OSError):  # Another machine takes a silent folder's run for dead.
                    os.utime(self._folder)
                time.sleep(_INTERVAL)
        finally:
            self._train.origin += time.perf_counter() - began  # The run's clock stands still.
            self.paused = False
