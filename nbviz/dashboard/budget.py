"""When to draw, so that drawing takes only a small share of the time."""

from __future__ import annotations

SHARE, LEAST_SHARE = 0.035, 0.015
"""Of wall time, the most that drawing takes from a training in the long run.

Past a few panels that matplotlib draws it falls, since their last picture costs more.
"""
_FEW_PANELS = 3
INTERVAL = 0.23
"""Seconds between draws, on average, at the least."""
_INSTALMENTS = 8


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
