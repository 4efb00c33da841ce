"""When to draw, so that drawing takes only a small share of the time."""

from __future__ import annotations

import numpy as np

from nbviz.charts.stream import OLD_AGE

SHARE, LEAST_SHARE = 0.035, 0.015
"""Of wall time, the most that drawing takes from a training in the long run.

Past a few panels that matplotlib draws it falls, since their last picture costs more.
"""
_FEW_PANELS = 3
INTERVAL, OLD_INTERVAL = 0.23, 2.0
"""Seconds between draws, on average, at the least: in the first minutes, and in an old view.

By then a draw changes next to nothing, and each is a message to the browser.
"""
_YOUNG = 120.0
_INSTALMENTS = 8


class Budget:
    """Spreads the cost of a slow draw over the next few waits, so that the picture never stalls."""

    def __init__(self) -> None:
        self._debt = 0.0
        self._age = 0.0

    @property
    def interval(self) -> float:
        return float(np.interp(self._age, (_YOUNG, OLD_AGE), (INTERVAL, OLD_INTERVAL)))

    def wait_after(self, cost: float, late: float, panels: int = 1) -> float:
        """Seconds until the next draw, after one that took ``cost`` and began ``late``.

        A loop reports nothing while it updates its model, so a draw that had to wait for that
        brings the next one forward.
        """
        share = max(SHARE * _FEW_PANELS / max(panels, _FEW_PANELS), LEAST_SHARE)
        self._debt = max(0.0, self._debt - late * share) + cost
        soonest = max(self.interval - late, self.interval / 2)
        wait = max(soonest, self._debt / _INSTALMENTS / share, cost * 4)
        self._debt = max(0.0, self._debt - wait * share)
        self._age += late + cost + wait
        return wait
