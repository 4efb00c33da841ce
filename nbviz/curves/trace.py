"""A growing series, thinned to a size that is quick to draw."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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
    mean: Floats
    counts: Floats
    """How many finite values each has."""
    rows: NDArray[np.intp]
    """The number of a point in the middle of each."""


def finite_or_nan(values: Floats) -> Floats:
    """A copy that can be summed and scaled, with NaN for each value that is not finite."""
    if np.abs(values).max(initial=0) <= _LARGEST:
        return values.copy()
    return np.where(np.isfinite(values), np.clip(values, -_LARGEST, _LARGEST), np.nan)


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
    Points outside ``span`` are in no bucket, so that they cannot stretch one that is in view.
    """

    def __init__(
        self,
        window: int = 1,
        span: tuple[float | None, float | None] = (None, None),
        buckets: int = BUCKETS,
    ) -> None:
        self._window = window
        self._buckets = buckets
        self._first = -np.inf if span[0] is None else span[0]
        self._last = np.inf if span[1] is None else span[1]
        self._empty()

    def _empty(self) -> None:
        self._seen = 0
        self._last_seen = b""
        self._origin = self._width = 0.0
        self._newest = -np.inf
        # Sums for each bucket: points, x, finite points, running means, values, row numbers.
        self._sums = np.zeros((6, self._buckets))
        self._low = np.full(self._buckets, np.inf)
        self._high = np.full(self._buckets, -np.inf)

    def thin(self, x: Floats | None, y: Floats) -> Thinned:
        """The series so far. With no ``x``, points count from 1.

        It starts anew if the last point that it has seen is gone or has been replaced.
        """
        if len(y) <= self._buckets:
            x, y, smooth = self._tail(x, y, 0)
            order = np.argsort(x, kind="stable")
            x, y = x[order], y[order]
            return Thinned(x, y, y, smooth[order], x[np.isnan(y)], y, 1.0 - np.isnan(y), order)
        if _point(x, y, self._seen) != self._last_seen:
            self._empty()
        if x is not None and self._width:
            new = x[self._seen :]
            if ((new < self._origin) & (new >= self._first)).any():
                self._empty()
        if len(y) > self._seen:
            self._add(*self._tail(x, y, self._seen))
            self._seen = len(y)
            self._last_seen = _point(x, y, self._seen)
        used = self._sums[0] > 0
        sums, low, high = self._sums[:, used], self._low[used], self._high[used]
        if len(low) > 1 and sums[0, -1] * 4 < sums[0, -2]:  # So few would end it with a false leap.
            sums[:, -2] += sums[:, -1]
            low[-2], high[-2] = low[-2:].min(), high[-2:].max()
            sums, low, high = sums[:, :-1], low[:-1], high[:-1]
        points, places, finite, means, values, rows = sums
        places, counts = places / points, np.where(finite > 0, finite, np.nan)
        low[finite == 0] = high[finite == 0] = np.nan
        gaps, middles = places[finite < points], (rows / points).astype(np.intp)
        places[-1:] = self._newest  # The line reaches the newest point, not its bucket's middle.
        return Thinned(places, low, high, means / counts, gaps, values / counts, finite, middles)

    def _tail(self, x: Floats | None, y: Floats, start: int) -> tuple[Floats, Floats, Floats]:
        lead = min(start, self._window - 1)
        values = finite_or_nan(y[start - lead :])
        places = np.arange(start + 1.0, len(y) + 1) if x is None else x[start : len(y)]
        return places, values[lead:], running_mean(values, self._window)[lead:]

    def _add(self, x: Floats, y: Floats, smooth: Floats) -> None:
        rows = np.arange(self._seen, self._seen + len(x))
        if not (inside := (x >= self._first) & (x <= self._last)).all():
            x, y, smooth, rows = x[inside], y[inside], smooth[inside], rows[inside]
        if not len(x):
            return
        last = float(x.max())
        if not self._width:
            self._origin = float(x.min())
            self._width = (last - self._origin or 1.0) / (self._buckets - 1)
        while last - self._origin >= self._width * self._buckets:
            self._merge()
        self._newest = max(last, self._newest)
        bucket = np.minimum((x - self._origin) / self._width, self._buckets - 1).astype(np.intp)
        finite = ~np.isnan(y)
        sums = (None, x, finite, np.where(finite, smooth, 0.0), np.where(finite, y, 0.0), rows)
        for row, weights in enumerate(sums):
            self._sums[row] += np.bincount(bucket, weights, self._buckets)
        np.minimum.at(self._low, bucket[finite], y[finite])
        np.maximum.at(self._high, bucket[finite], y[finite])

    def _merge(self) -> None:
        half = self._buckets // 2
        self._width *= 2
        self._sums[:, :half] = self._sums[:, ::2] + self._sums[:, 1::2]
        self._low[:half] = np.minimum(self._low[::2], self._low[1::2])
        self._high[:half] = np.maximum(self._high[::2], self._high[1::2])
        self._sums[:, half:], self._low[half:], self._high[half:] = 0, np.inf, -np.inf


def _point(x: Floats | None, y: Floats, number: int) -> bytes:
    """The point of this number, from 1, as bytes, so that a NaN equals itself. Empty if none."""
    return b"".join(
        column[:number][number - 1 :].tobytes() for column in (x, y) if column is not None
    )
