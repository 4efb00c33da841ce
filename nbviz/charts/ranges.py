"""What is in view, and the limits that fit it. ``assets/ranges.js`` follows the same rules."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nbviz.charts import marks
from nbviz.charts.axis_limits import Limits
from nbviz.charts.marks import Mark, Series
from nbviz.charts.scene import Chart, Panel
from nbviz.core.arrays import Floats
from nbviz.curves.limits import Span
from nbviz.curves.trace import BUCKETS, running_mean

_MOST_MARKERS = 24
_MOST_DECADES, _KEPT_DECADES = 12, 7
"""Of an automatic log scale. Values that span more have all but vanished, and are cut off."""
_EARLY, _START, _FEWEST, _FAR = 0.05, 0.1, 8, 4
"""An outlier is early among 8 or more points, and lies 4 times the rest's size beyond them.

Early are a mark's first 5%, and those of its first half that lie in the view's first 10%.
"""


class Drawn(NamedTuple):
    """A series as it is drawn: its own points, or buckets of them."""

    x: Floats
    low: Floats
    high: Floats
    smooth: Floats
    gaps: Floats
    summarized: bool


def drawn(series: Series, view: Span) -> Drawn:
    x, summary = series.x, series.summary
    if summary is not None:
        lead = series.window - 1  # The mean of the first few would lack the points before them.
        covers = series.whole or (lead < len(x) and x[lead] <= view[0])
        if not covers or np.count_nonzero((x >= view[0]) & (x <= view[1])) > BUCKETS:
            low, high = (summary.smooth,) * 2 if series.mean_only else (summary.low, summary.high)
            return Drawn(summary.x, low, high, summary.smooth, summary.gaps, True)
    smooth = running_mean(series.y, series.window)
    y = smooth if series.mean_only else series.y
    return Drawn(x, y, y, smooth, x[np.isnan(y)], False)


def x_span(panel: Panel) -> Span | None:
    """From 0, or the first x if that is lower, to the last."""
    parts = [np.empty(0)]
    for chart in panel.charts:
        parts.append(np.array(chart.held_x))
        for mark in chart.marks.values():
            if isinstance(mark, marks.Line | marks.Series | marks.Band | marks.Points):
                parts.append(mark.x)
            if isinstance(mark, marks.Series) and mark.summary is not None:
                parts.append(mark.summary.x)
            if isinstance(mark, marks.Bars):
                parts += [mark.left, mark.left + mark.width]
    places = np.concatenate(parts)
    places = places[np.isfinite(places)]
    return (min(0.0, float(places.min())), float(places.max())) if len(places) else None


def tight_x(span: Span | None) -> Span:
    low, high = span or (0.0, 1.0)
    return low, low + (high - low or 1.0) * 1.025


def y_span(chart: Chart, view: Span, *, stay_log: bool = False) -> tuple[str, Span]:
    """The scale, and the least and greatest value to show: their logarithms on a log scale."""
    early = [np.empty(0)]
    later = [np.array(chart.held_y)]
    for mark in chart.marks.values():
        if isinstance(mark, marks.Bars):
            later += [mark.bottom, mark.top[np.isfinite(mark.top)]]
        elif isinstance(mark, marks.Rule) and not mark.upright:
            later.append(np.array([mark.at]))
        for x, y in _columns(mark, view, means=True):
            seen = _in_view(x, y, view, joined=not isinstance(mark, marks.Points))
            start = np.isfinite(y) & (x >= view[0]) & (x < view[0] + (view[1] - view[0]) * _START)
            first = max(math.ceil(len(seen) * _EARLY), min(int(start.sum()), len(seen) // 2))
            first *= len(seen) >= _FEWEST
            early.append(seen[:first])
            later.append(seen[first:])
    rest = np.concatenate(later)
    values = np.concatenate([*early, rest])
    scale = chart.y_scale
    if scale == "auto":
        positive = len(values) and values.min() > 0
        wide = positive and (stay_log or values.max() > 100 * np.median(values))
        scale = "log" if wide else "linear"
    if scale == "log":
        values = np.log10(values[values > 0])
        if chart.y_scale == "auto" and np.ptp(values) > _MOST_DECADES:
            values = np.maximum(values, values.max() - _KEPT_DECADES)
    elif scale == "linear" and len(rest):
        low, high = rest.min(), rest.max()
        size = max(high - low, abs(low), abs(high))
        if size and (values.min() < low - _FAR * size or values.max() > high + _FAR * size):
            values = values[(values >= low - size) & (values <= high + size)]
    if scale == "linear" and chart.y_limits.count(None) == 1:  # No margin for what a pin cuts off.
        values = np.clip(values, chart.y_limits[0], chart.y_limits[1])
    return scale, (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)


def off_scale(chart: Chart, view: Span, limits: Span) -> tuple[Floats, Floats]:
    """The x of the values in view that lie below the limits, and of those above."""
    below = [np.empty(0)]
    above = [np.empty(0)]
    low, high = sorted(limits)
    if chart.cropped:
        low = low if chart.y_limits[0] is None else -math.inf
        high = high if chart.y_limits[1] is None else math.inf
    for mark in chart.marks.values():
        for x, y in _columns(mark, view):
            seen = (x >= view[0]) & (x <= view[1])
            below.append(x[seen & (y < low)])
            above.append(x[seen & (y > high)])
    return _spaced(np.concatenate(below), view), _spaced(np.concatenate(above), view)


def _spaced(places: Floats, view: Span) -> Floats:
    """The first in each of some equal parts of the view, so that their markers stay apart."""
    places = np.sort(places)
    parts = np.floor((places - view[0]) / (view[1] - view[0]) * _MOST_MARKERS)
    return places[np.unique(parts, return_index=True)[1]]


def pinned(found: Span, pins: Limits) -> Span:
    """Limits with the user's own put in. A free end gives way if the data lies beyond a pin."""
    low, high = (free if pin is None else pin for free, pin in zip(found, pins, strict=True))
    if low < high or None not in pins:
        return low, high
    return (low, low + (abs(low) or 1)) if pins[1] is None else (high - (abs(high) / 2 or 1), high)


def _columns(mark: Mark, view: Span, *, means: bool = False) -> Iterator[tuple[Floats, Floats]]:
    """``means`` adds a running mean, which values before the view may hold far from the rest."""
    if isinstance(mark, marks.Series):
        shown = drawn(mark, view)
        yield shown.x, shown.low
        if shown.summarized:
            yield shown.x, shown.high
        if means and mark.window > 1 and not mark.mean_only:
            yield shown.x, shown.smooth
    elif isinstance(mark, marks.Band):
        yield from ((mark.x, mark.low), (mark.x, mark.high))
    elif isinstance(mark, marks.Line | marks.Points):
        yield mark.x, mark.y


def _in_view(x: Floats, y: Floats, view: Span, *, joined: bool) -> Floats:
    known = np.isfinite(y)
    x, y = x[known], y[known]
    seen = y[(x >= view[0]) & (x <= view[1])]
    if joined and not len(seen) and len(x) and x[0] < view[0] and view[1] < x[-1]:
        seen = np.interp(np.array(view), x, y)  # A line that only crosses the view.
    return seen
