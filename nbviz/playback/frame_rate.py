"""Holding a live play to its frame rate."""

from __future__ import annotations

import time
from time import perf_counter

_SCREEN_INTERVAL = 1 / 61


class FrameClock:
    """When drawing is too slow for the frame rate, frames are skipped."""

    def __init__(self, fps: float) -> None:
        self._period = 1 / fps
        self._due: float | None = None
        self._drawn = self._free = 0.0

    def step(self) -> bool:
        """Wait for this step's time, and say whether there is time to draw it."""
        now = perf_counter()
        # After a long hold-up the play goes on from here; it does not race to catch up.
        if self._due is None or now - self._due > self._period + 0.5:
            self._due = now
        else:
            self._due += self._period
        if self._due > now:
            time.sleep(self._due - now)
        if self._period < _SCREEN_INTERVAL and self._due - self._drawn < _SCREEN_INTERVAL:
            return False
        return now - self._due < self._period * 2 or now >= self._free

    def drew(self, cost: float) -> None:
        self._drawn = self._due or 0.0
        self._free = perf_counter() + cost  # Even a play that is behind draws half of the time.
