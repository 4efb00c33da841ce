"""The centre of several runs, and how far they spread around it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbviz.core.arrays import Floats

CONFIDENCE = 0.95
RESAMPLES = 2000

# Each centre is the mean of the sorted runs, less this many of n at either end.
CENTERS: dict[str, Callable[[int], int]] = {
    "mean": lambda n: 0,
    "median": lambda n: (n - 1) // 2,
    "iqm": lambda n: n // 4,
}
BANDS = ("ci", "std", "minmax", "split")


class Spread(NamedTuple):
    """``low`` and ``high`` are NaN where fewer than two runs have a value."""

    center: Floats
    low: Floats
    high: Floats
    runs: NDArray[np.int64]


def spread(values: Floats, center: str, band: str | None, seed: int = 0) -> Spread:
    """Of each column of ``values``, which has a row for each run and NaN where a run is absent.

    >>> [part.tolist() for part in spread(np.array([[1, 2], [3, np.nan]]), "mean", "minmax")]
    [[2.0, 2.0], [1.0, nan], [3.0, nan], [2, 1]]
    """
    runs = np.count_nonzero(~np.isnan(values), axis=0).astype(np.int64)
    ordered = np.sort(values, axis=0)  # NaN sorts last.
    middle, low, high = np.full((3, values.shape[1]), np.nan)
    for count in np.unique(runs[runs > 0]).tolist():
        places = runs == count
        block, cut = ordered[:count, places], CENTERS[center](count)
        # Clipped, since the mean of equal values can be rounded to just outside them.
        middle[places] = block[cut : count - cut].mean(axis=0).clip(block[0], block[-1])
        if band is not None and count > 1:
            low[places], high[places] = _edges(block, middle[places], band, cut, seed)
    return Spread(middle, low, high, runs)


def _edges(block: Floats, middle: Floats, band: str, cut: int, seed: int) -> tuple[Floats, Floats]:
    if band == "minmax":
        return block[0], block[-1]
    offsets = block - middle
    if band == "std":
        deviation = offsets.std(axis=0)
        return middle - deviation, middle + deviation
    if band == "split":
        below, above = (
            (offsets * side).sum(axis=0) / np.maximum(side.sum(axis=0), 1)
            for side in (offsets < 0, offsets > 0)
        )
        return middle + below, middle + above
    centers = offsets.T @ _resampled_weights(len(block), cut, seed).T
    centers.sort(axis=1)
    tail = int(RESAMPLES * (1 - CONFIDENCE) / 2)
    return middle + centers[:, tail], middle + centers[:, -1 - tail]


def _resampled_weights(count: int, cut: int, seed: int) -> Floats:
    """For each resample, the share that each of the sorted runs has in its centre.

    Drawing ranks in place of runs is the same bootstrap, and one draw then serves every column.
    """
    ranks = np.random.default_rng(seed).integers(count, size=(RESAMPLES, count), dtype=np.int32)
    if cut:
        ranks = np.sort(ranks, axis=1)[:, cut:-cut]
    cells = ranks + count * np.arange(RESAMPLES)[:, None]
    draws = np.bincount(cells.ravel(), minlength=RESAMPLES * count).reshape(RESAMPLES, count)
    weights: Floats = draws / (count - 2 * cut)
    return weights
