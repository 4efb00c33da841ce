"""Interpolating runs that were logged at different x onto one grid."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nbviz.core.arrays import Floats

GRID = 500
"""About one point for every two pixels of a figure's width."""
_ENDS = 100


def merge_ties(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """One point for each value of the sorted ``x``: the mean of those that share it."""
    new = x[1:] != x[:-1]
    if new.all():
        return x, y
    starts = np.flatnonzero(np.r_[True, new])
    return x[starts], np.add.reduceat(y, starts) / np.diff(starts, append=len(x))


def common_grid(xs: Sequence[Floats], *, whole: bool) -> Floats:
    """The logged x if they are few. Else evenly spaced ones, and those where runs end."""
    if max(map(len, xs)) <= GRID and len(logged := np.unique(np.concatenate(xs))) <= GRID:
        return logged
    starts, ends = [x[0] for x in xs], np.unique([x[-1] for x in xs])
    even = np.linspace(min(starts), ends[-1], GRID)[1:-1]
    if len(ends) > _ENDS:
        ends = ends[[0, -1]]
    edges = [min(starts), max(starts), *ends]
    grid: Floats = np.unique(np.r_[even.round() if whole else even, edges])
    return grid


def on_grid(grid: Floats, x: Floats, y: Floats) -> Floats:
    """Straight lines between a run's points, and NaN before its first and after its last."""
    values: Floats = np.interp(grid, x, y, left=np.nan, right=np.nan)
    return values
