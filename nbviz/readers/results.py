"""A run's final and best values. Its folder keeps those of its return, for tables of runs."""

from __future__ import annotations

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.history import History
from nbviz.curves.aligning import merge_ties
from nbviz.curves.smoothing import smoothed, window_for
from nbviz.readers.series import MissingSeriesError, series
from nbviz.storage.manifest import Results

LARGEST = 1e150
"""Sums and axis limits overflow near the largest float."""


def full_windows(step: Floats, smooth: Floats, window: int) -> tuple[Floats, Floats]:
    """The points that count for a score. Else one lucky first episode would be a run's best."""
    full = np.searchsorted(step, step[min(window, len(step)) - 1])
    return merge_ties(step[full:], smooth[full:])


def results_of(history: History) -> Results:
    """The final and the best return, smoothed as a comparison does by default, and the window."""
    try:
        step, _, value = series(history, "return")
    except MissingSeriesError:
        return None, None, 0
    if not (usable := np.isfinite(value) & np.isfinite(step)).any():
        return None, None, 0
    window = window_for(int(usable.sum()))
    smooth = smoothed(value[usable].clip(-LARGEST, LARGEST), "mean", window)
    _, smooth = full_windows(step[usable], smooth, window)
    return float(smooth[-1]), float(smooth.max()), window
