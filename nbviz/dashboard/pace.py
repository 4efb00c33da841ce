"""When to draw: a share of the time in training, and the env's frame rate in play."""

from __future__ import annotations

import time
from time import perf_counter

SHARE, LEAST_SHARE = 0.035, 0.015
"""Of wall time, the most that drawing takes from a training in the long run.

Past a few panels it falls, since the last picture and the data kept for them cost more.
"""
_FEW_PANELS = 3
INTERVAL = 0.28
"""Seconds between draws, on average, at the least."""
_INSTALMENTS = 8
_SCREEN_INTERVAL = 1 / 61


class Budget:
    """Spreads the cost of a slow draw over the next few waits, so that the picture never stalls."""

    def __init__(self) -> None:
        self._debt = 0.0

    def wait_after(self, cost: float, late: float, panels: int = 1) -> float:
        """Seconds until the next draw, after one that took ``cost`` and began ``late``.

        A loop reports nothing while it updates its model, so a draw that had to wait for that
        brings the next one forward.
        """
        share = max(SHARE * _FEW_PANELS / max(panels, _FEW_PANELS), LEAST_SHARE)
        self._debt = max(0.0, self._debt - late * share) + cost
        soonest = max(INTERVAL - late, INTERVAL / 2)
        wait = max(soonest, self._debt / _INSTALMENTS / share, cost * 4)
        self._debt = max(0.0, self._debt - wait * share)
        return wait


class Metronome:
    """Holds a play to its frame rate. When drawing is too slow for that, frames are skipped."""

    def __init__(self, fps: float) -> None:
        self._period = 1 / fps
        self._beat: float | None = None
        self._drawn = self._free = 0.0

    def step(self) -> bool:
        """Wait for this step's beat, and say whether there is time to draw it."""
        now = perf_counter()
        # After a long hold-up the play goes on from here; it does not race to catch up.
        if self._beat is None or now - self._beat > self._period + 0.5:
            self._beat = now
        else:
            self._beat += self._period
        if self._beat > now:
            time.sleep(self._beat - now)
        if self._period < _SCREEN_INTERVAL and self._beat - self._drawn < _SCREEN_INTERVAL:
            return False
        return now - self._beat < self._period * 2 or now >= self._free

    def drew(self, cost: float) -> None:
        self._drawn = self._beat or 0.0
        self._free = perf_counter() + cost  # Even a play that is behind draws half of the time.
