"""Trailing averages. The first points average what there is, so nothing pulls them toward zero."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from nbviz.core.arrays import Floats
from nbviz.curves.aligning import GRID


def smoothed(values: Floats, method: str | None, window: int) -> Floats:
    """One value for each of the finite ``values``, from it and those before it.

    >>> smoothed(np.array([2.0, 4.0, 9.0, 5.0]), "mean", 3).tolist()
    [2.0, 3.0, 5.0, 6.0]
    """
    if method is None or window == 1 or len(values) < 2:
        return values
    return METHODS[method](values, window)


def window_for(points: int, method: str | None = "mean", wanted: int | None = None) -> int:
    """The ``wanted`` one, unless the series is too short to fill it.

    Else 100; fewer for a short run, and enough in a long one that thinning skips none.

    >>> [window_for(points) for points in (10, 500, 20_000, 1_000_000)]
    [1, 20, 100, 2000]
    >>> [window_for(points, wanted=100) for points in (11, 99, 100)]
    [1, 3, 100]
    """
    if method is None:
        return 1
    if wanted is not None and wanted <= points:
        return wanted
    window = max(1, min(points // 25, 100), points // GRID)
    return window | 1 if method == "median" else window  # One middle value is half the work of two.


def _mean(values: Floats, window: int) -> Floats:
    # Each window is the tail of one block and the head of the next. A difference of running sums
    # would be as quick, but one huge value would swamp every mean after it.
    size = len(values)
    window = min(window, size)
    blocks = np.pad(values, (0, -size % window)).reshape(-1, window)
    sums = blocks.cumsum(axis=1)
    sums[1:, :-1] += blocks[:-1, :0:-1].cumsum(axis=1)[:, ::-1]
    sums[0] /= np.arange(1, window + 1)
    sums[1:] /= window
    means: Floats = sums.ravel()[:size]
    return means


def _exponential(values: Floats, window: int) -> Floats:
    """Weights fall by ``(window - 1) / (window + 1)`` a point, and are scaled to sum to 1."""
    decay = min((window - 1) / (window + 1), 1 - 1e-15)
    sums, reach = values.copy(), 1
    while reach < len(sums) and (weight := decay**reach):  # Each pass doubles how far sums reach.
        sums[reach:] += weight * sums[:-reach]
        reach *= 2
    totals = -np.expm1(np.arange(1, len(sums) + 1) * np.log(decay)) / (1 - decay)
    means: Floats = sums / totals
    return means


def _median(values: Floats, window: int) -> Floats:
    # pandas takes a third longer, and benchmarks/comparing.py is close to its limit here.
    ends = np.arange(1, len(values) + 1, dtype=np.int32)
    sizes = np.minimum(ends, min(window, len(values)))
    even = sizes % 2 == 0
    ends_asked, sizes_asked = np.r_[ends, ends[even]], np.r_[sizes, sizes[even]]
    ranks = np.r_[sizes // 2, sizes[even] // 2 - 1]
    found = _ranked(values, ends_asked - sizes_asked, ends_asked, ranks)
    medians = found[: len(values)]
    medians[even] = (medians[even] + found[len(values) :]) / 2
    return medians


def _ranked(
    values: Floats, starts: NDArray[np.int32], ends: NDArray[np.int32], ranks: NDArray[np.int32]
) -> Floats:
    """``sorted(values[start:end])[rank]`` for each triple, at a cost that no window changes.

    This is a wavelet matrix. Each pass splits the values by one bit of their place in the sorted
    whole, and every range follows the part that holds its answer.
    """
    order = np.argsort(values)
    places = np.empty(len(values), dtype=np.int32)
    places[order] = np.arange(len(values))
    lows_before = np.zeros(len(values) + 1, dtype=np.int32)
    for bit in reversed(range((len(values) - 1).bit_length())):
        low = places & (1 << bit) == 0
        np.cumsum(low, out=lows_before[1:], dtype=np.int32)
        first, last = lows_before.take(starts), lows_before.take(ends)
        high = ranks >= last - first
        ranks = ranks - high * (last - first)
        starts = first + high * (lows_before[-1] + starts - 2 * first)
        ends = last + high * (lows_before[-1] + ends - 2 * last)
        places = np.concatenate([places.compress(low), places.compress(~low)])
    found: Floats = values[order[places[starts]]]
    return found


METHODS: dict[str, Callable[[Floats, int], Floats]] = {
    "mean": _mean,
    "median": _median,
    "ema": _exponential,
}
