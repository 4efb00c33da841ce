"""Times in logs that were appended to."""

from __future__ import annotations

import numpy as np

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
