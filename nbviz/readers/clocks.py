"""Times and steps in logs that were appended to."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from nbviz.core.arrays import Floats


def continued(time: Floats) -> Floats:
    """A clock that never runs back: where it starts again, it goes on from where it stopped.

    A small or lone dip is not a restart. It comes from a second writer, or a half-written number.

    >>> continued(np.array([5.0, 10, 1, 2])).tolist()
    [5.0, 10.0, 11.0, 12.0]
    >>> continued(np.array([5.0, 10, 1, 12])).tolist()
    [5.0, 10.0, 10.0, 12.0]
    """
    drops = np.flatnonzero(time[1:] < time[:-1])
    if not len(drops):
        return time
    following = time[np.minimum(drops + 2, len(time) - 1)]
    restarts = drops[(time[drops + 1] <= time[drops] / 2) & (following <= time[drops])]
    offsets = np.zeros(len(time))
    offsets[restarts + 1] = time[restarts]
    return np.maximum.accumulate(time + np.cumsum(offsets))


def filled_forward(values: Floats) -> Floats:
    """Each NaN replaced by the value before it, or by 0.

    >>> filled_forward(np.array([np.nan, 3, np.nan])).tolist()
    [0.0, 3.0, 3.0]
    """
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(1, len(values) + 1)))
    return np.concatenate([[0.0], values])[latest]


def not_repeated(counts: Floats) -> NDArray[np.bool_]:
    """Which rows to keep, if a restored run has logged some iterations again.

    >>> not_repeated(np.array([1.0, 2, 3, 2, 3])).tolist()
    [True, False, False, True, True]
    """
    lowest_later = np.minimum.accumulate(np.append(counts, np.inf)[::-1])[::-1][1:]
    return counts < lowest_later
