"""A growing series, thinned to a size that is quick to draw."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbviz.core.arrays import Floats

BUCKETS = 400
"""About one for each pixel of a panel's width."""
_LARGEST = 1e150  # Sums and axis limits overflow near the largest float.


class Thinned(NamedTuple):
    """Points or buckets, in order of x. Those with no finite value are NaN."""

    x: Floats
    low: Floats
    high: Floats
    smooth: Floats
    gaps: Floats
    """The x of each point or bucket that holds a NaN or an infinity."""


def running_mean(values: Floats, window: int) -> Floats:
    """The mean of the finite values among the last ``window``; NaN where a value is not finite.

    >>> running_mean(np.array([2.0, 4.0, np.nan, 8.0]), 3).tolist()
    [2.0, 3.0, nan, 6.0]
    """
    finite = np.isfinite(values)
    if window == 1 or not len(values):
        return np.where(finite, values, np.nan)
    # Not a difference of running sums: one huge value would swamp every mean after it.
    kernel = np.ones(min(window, len(values)))
    sums = np.convolve(np.where(finite, values, 0.0), kernel)[: len(values)]
    counts = np.convolve(finite, kernel)[: len(values)]
    means: Floats = np.divide(sums, counts, out=np.full(len(values), np.nan), where=finite)
    return means


class Trace:
    """Keeps a min/max envelope and a running mean up to date, at a cost set by the new points.

    Buckets are equally wide in x. When the series outgrows them, neighbours merge in pairs.
    """

    def __init__(self, window: int = 1) -> None:
        self._window = window
        self._empty()

    def _empty(self) -> None:
        self._seen = 0
        self._origin = self._width = 0.0
        self._newest = -np.inf
        # For each bucket: points, their x, finite points and their running mean, all as sums.
        self._sums = np.zeros((4, BUCKETS))
        self._low = np.full(BUCKETS, np.inf)
        self._high = np.full(BUCKETS, -np.inf)

    def thin(self, x: Floats | None, y: Floats) -> Thinned:
        """The series so far, which may only have grown. With no ``x``, points count from 1."""
        if len(y) <= BUCKETS:
            x, y, smooth = self._tail(x, y, 0)
            order = np.argsort(x, kind="stable")
            x, y = x[order], y[order]
            return Thinned(x, y, y, smooth[order], x[np.isnan(y)])
        if x is not None and self._seen and (x[self._seen :] < self._origin).any():
            self._empty()
        if len(y) > self._seen:
            self._add(*self._tail(x, y, self._seen))
            self._seen = len(y)
        used = self._sums[0] > 0
        points, places, finite, means = self._sums[:, used]
        places = places / points
        finite_or_nan = np.where(finite > 0, finite, np.nan)
        low, high = (np.where(finite > 0, edge[used], np.nan) for edge in (self._low, self._high))
        thinned = Thinned(places, low, high, means / finite_or_nan, places[finite < points])
        places[-1] = self._newest  # The line reaches the newest point, not its bucket's middle.
        return thinned

    def _tail(self, x: Floats | None, y: Floats, start: int) -> tuple[Floats, Floats, Floats]:
        lead = min(start, self._window - 1)
        values = y[start - lead :]
        values = np.where(np.isfinite(values), np.clip(values, -_LARGEST, _LARGEST), np.nan)
        places = np.arange(start + 1.0, len(y) + 1) if x is None else x[start : len(y)]
        return places, values[lead:], running_mean(values, self._window)[lead:]

    def _add(self, x: Floats, y: Floats, smooth: Floats) -> None:
        last = float(x.max())
        if not self._seen:
            self._origin = float(x.min())
            self._width = (last - self._origin or 1.0) / (BUCKETS - 1)
        while last - self._origin >= self._width * BUCKETS:
            self._merge()
        self._newest = max(last, self._newest)
        bucket = np.minimum((x - self._origin) / self._width, BUCKETS - 1).astype(np.intp)
        finite = ~np.isnan(y)
        for row, weights in enumerate((None, x, finite, np.where(finite, smooth, 0.0))):
            self._sums[row] += np.bincount(bucket, weights, BUCKETS)
        np.minimum.at(self._low, bucket[finite], y[finite])
        np.maximum.at(self._high, bucket[finite], y[finite])

    def _merge(self) -> None:
        half = BUCKETS // 2
        self._width *= 2
        self._sums[:, :half] = self._sums[:, ::2] + self._sums[:, 1::2]
        self._low[:half] = np.minimum(self._low[::2], self._low[1::2])
        self._high[:half] = np.maximum(self._high[::2], self._high[1::2])
        self._sums[:, half:], self._low[half:], self._high[half:] = 0, np.inf, -np.inf
