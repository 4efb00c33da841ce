"""An aggregate as a scene: the intervals, the performance profiles and the pairs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbviz.charts.grid import Grid
from nbviz.charts.marks import Band, Interval, LegendEntry
from nbviz.charts.scene import Chart, Heading, Panel, Scene
from nbviz.comparison import statistics
from nbviz.comparison.layout import METHOD_NAMES, count_of_runs
from nbviz.comparison.scene import WIDTH, pen
from nbviz.comparison.scores import TaskScores
from nbviz.comparison.tables import extent, printable
from nbviz.core.arrays import Floats
from nbviz.core.text import plural, short
from nbviz.curves.limits import padded
from nbviz.display import style, text

_TITLES = ("Interquartile mean", "Mean", "Median", "Optimality gap")
_COLUMNS, _LOWEST, _WORDS = 3, 220, 76
_BAR, _LINE, _NAME = 22, 14, 250
"""Pixels: the heights of an interval and of a line of its name, and the width of that."""
_MOST_PAIRS = 10
_THRESHOLDS = 200


def describe(scores: TaskScores) -> Scene:
    pooled = np.concatenate([task for tasks in scores.scores.values() for task in tasks])
    what = scores.y_label
    what = f"normalised {what[:1].lower()}{what[1:]}" if scores.ranges else what
    # The gap is to a score of 1, which means nothing for returns in an env's own units.
    has_gap = scores.ranges or (pooled.min() >= 0 and pooled.max() <= 1)
    charts = [_statistic(scores, place, what) for place in range(4 if has_gap else 3)]
    charts.append(_profiles(scores, pooled, what))
    if scores.improvements:
        charts.append(_improvements(scores))

    keys = [LegendEntry(scores.legends[one], *pen(scores.styles[one])) for one in scores.scores]
    heading = Heading(printable(scores.options.title or ""), _method(scores), tuple(keys))
    size = WIDTH // _COLUMNS, max(_LOWEST, *(_WORDS + _height(chart) for chart in charts))
    panels = [Panel([replace(chart, fixed=True)]) for chart in charts]
    return Scene(panels, Grid(_COLUMNS, panel_size=size), heading=heading)


def _method(scores: TaskScores) -> str:
    counts = [len(task) for tasks in scores.scores.values() for task in tasks]
    runs = count_of_runs(counts)
    tasks = len(counts) // len(scores.scores)
    words = f"{plural(tasks, 'task')} with {runs} each" if tasks > 1 else f"{runs} a group"
    words += f", scored after {extent(scores.steps, short)} {printable(scores.unit)}"
    if (method := scores.options.smooth) and max(scores.windows) > 1:
        words += f" by the {METHOD_NAMES[method]} of {extent(scores.windows)} points"
    if len(scores.ranges) == 1:
        low, high = next(iter(scores.ranges))
        if (low, high) != (0, 1):
            words += f". Normalised from [{low:.10g}, {high:.10g}] to [0, 1]".replace("-", "−")
    elif tasks > 1:
        words += " and normalised by task" if scores.ranges else " and not normalised"
    if max(counts) == 1:
        return f"{words}. One run gives no interval."
    return f"{words}.\nBars and bands: 95% stratified bootstrap confidence intervals."


def _height(chart: Chart) -> int:
    names = [mark.name for mark in chart.marks.values() if isinstance(mark, Interval)]
    lines = max((name.count("\n") + 1 for name in names), default=0)
    return len(names) * (_BAR + _LINE * lines)


def _statistic(scores: TaskScores, place: int, what: str) -> Chart:
    parts = np.array([[part[place] for part in one] for one in scores.aggregates.values()])
    chart = Chart(title=_TITLES[place], x_label=what if place < 3 else "lower is better")
    chart.x_limits = padded(float(np.nanmin(parts)), float(np.nanmax(parts)))
    rows = [
        (label, text.wrap(scores.legends[label], _NAME, lines=2)) for label in scores.aggregates
    ]
    _add_intervals(chart, scores, rows, parts)
    return chart


def _pairs(scores: TaskScores) -> list[tuple[str, str]]:
    """Of many groups, the best against each of the others."""
    pairs = list(scores.improvements)
    return pairs if len(pairs) <= _MOST_PAIRS else pairs[: len(scores.scores) - 1]


def _improvements(scores: TaskScores) -> Chart:
    chart = Chart(title="Probability of improvement", x_label="P(X > Y), mean over tasks")
    chart.x_limits = (-0.02, 1.02)
    pairs, names = _pairs(scores), scores.legends
    rows = [(one, _pair_name(names[one], names[other])) for one, other in pairs]
    parts = np.array([scores.improvements[pair] for pair in pairs], dtype=np.float64)
    _add_intervals(chart, scores, rows, parts)
    chart.rule("even", 0.5, style.RULE, upright=True)
    return chart


def _pair_name(one: str, other: str) -> str:
    if text.width(whole := f"{one} > {other}") <= _NAME:
        return whole
    return "\n".join(text.wrap(part, _NAME, lines=1) for part in (one, f"> {other}"))


def _add_intervals(
    chart: Chart, scores: TaskScores, rows: Sequence[tuple[str, str]], parts: Floats
) -> None:
    """Each row has a group's label and a name, and in ``parts`` a value and its two bounds."""
    chart.y_limits, chart.y_ticks = (len(rows) - 0.5, -0.75), ()
    for row, ((label, name), (value, low, high)) in enumerate(zip(rows, parts, strict=True)):
        color = pen(scores.styles[label])[0]
        bounds = (float(low), float(high)) if np.isfinite(low) else None
        legend = scores.legends[label]
        chart.add(row, Interval(row, name, float(value), bounds, color=color, label=legend))


def _profiles(scores: TaskScores, pooled: Floats, what: str) -> Chart:
    edges = np.r_[pooled, [0, 1] if scores.ranges else []]
    low, high = float(edges.min()), float(edges.max())
    if not scores.ranges:
        low, high = padded(low, high)
    chart = Chart(title="Performance profile", x_label=f"{what} τ", y_label="share of runs above τ")
    chart.x_limits, chart.y_limits = (low, high), (0, 1.03)
    # With few runs the steps lie exactly at their scores.
    inner = pooled if len(pooled) <= _THRESHOLDS else np.quantile(pooled, np.linspace(0, 1, 200))
    thresholds = np.unique(np.r_[low, inner, high])
    for label, tasks in scores.scores.items():
        share = statistics.profile(tasks, thresholds, scores.options.seed)
        color, dash = pen(scores.styles[label])
        name = scores.legends[label]
        band = Band(thresholds, share.low, share.high, color=color, label=name, alpha=0.18)
        chart.add((label, "band"), replace(band, stairs=True))
        chart.line(label, thresholds, share.value, color, label=name, linestyle=dash, stairs=True)
    return chart
