"""The picture of an aggregate: intervals above, and profiles and pairs below."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nbviz.charts.marks import LegendEntry
from nbviz.charts.scene import Heading
from nbviz.comparison import statistics
from nbviz.comparison.layout import METHOD_NAMES, count_of_runs
from nbviz.comparison.page import Page, label_axes, ticks
from nbviz.comparison.scene import WIDTH, pen
from nbviz.comparison.scores import TaskScores
from nbviz.comparison.tables import extent, printable
from nbviz.core.arrays import Floats
from nbviz.core.text import plural, short
from nbviz.curves.limits import padded
from nbviz.display import style, text

_TITLES = ("Interquartile mean", "Mean", "Median", "Optimality gap")
_ROW, _HEAD, _FOOT, _BETWEEN, _RIGHT = 26, 24, 46, 30, 24
_LOWER = 200
_NAME = 190
_MOST_PAIRS = 10
_THRESHOLDS = 200


def draw(scores: TaskScores) -> Figure:
    names = {label: scores.legends[label] for label in scores.scores}
    rows = [text.wrap(name, _NAME, lines=2) for name in names.values()]
    left = max(max(map(text.width, rows)) + 26, 66)
    pairs = list(scores.improvements)
    if len(pairs) > _MOST_PAIRS:
        pairs = pairs[: len(names) - 1]  # The best group against each of the others.
    pair_rows = [
        text.wrap(f"{names[one]} > {names[other]}", _NAME, lines=2) for one, other in pairs
    ]
    row = _ROW + 8 * any("\n" in words for words in rows + pair_rows)
    upper = row * len(rows) + 8
    lower = max(_LOWER, row * len(pairs))
    title = printable(scores.options.title or "")
    keys = tuple(LegendEntry(name, *pen(scores.styles[label])) for label, name in names.items())
    page = Page(Heading(title, _method(scores), keys), 2 * (_HEAD + _FOOT) + upper + lower + 8)

    pooled = np.concatenate([task for tasks in scores.scores.values() for task in tasks])
    what = scores.y_label
    what = f"normalised {what[:1].lower()}{what[1:]}" if scores.ranges else what
    # The gap is to a score of 1, which means nothing for returns in an env's own units.
    count = 4 if scores.ranges or (pooled.min() >= 0 and pooled.max() <= 1) else 3
    width = (WIDTH - left - _RIGHT - _BETWEEN * (count - 1)) / count
    colors = [pen(scores.styles[label])[0] for label in names]
    for place in range(count):
        axes = page.axes(left + place * (width + _BETWEEN), _HEAD, width, upper)
        parts = np.array([[part[place] for part in one] for one in scores.aggregates.values()])
        _draw_intervals(axes, parts, colors, rows if not place else None)
        axes.set_xlim(padded(float(np.nanmin(parts)), float(np.nanmax(parts))))
        label_axes(axes, title=_TITLES[place], x=what if place < 3 else "lower is better")

    top = 2 * _HEAD + upper + _FOOT + 8
    end = WIDTH * 0.52 if pairs else WIDTH - _RIGHT
    axes = page.axes(left, top, end - left, lower)
    _draw_profiles(axes, scores, pooled)
    label_axes(axes, title="Performance profile", x=f"{what} τ", y="fraction of runs above τ")
    if pairs:
        start = end + 34 + max(map(text.width, pair_rows))
        axes = page.axes(start, top, WIDTH - _RIGHT - start, lower)
        colors = [pen(scores.styles[one])[0] for one, _ in pairs]
        parts = np.array([scores.improvements[pair] for pair in pairs], dtype=np.float64)
        _draw_intervals(axes, parts, colors, pair_rows, thickness=min(0.6, 16 * len(pairs) / lower))
        axes.axvline(0.5, color=style.MUTED, linewidth=1, linestyle="--", zorder=1.8)
        axes.set_xlim(-0.02, 1.02)
        axes.set_xticks([0, 0.25, 0.5, 0.75, 1])
        label_axes(axes, title="Probability of improvement", x="P(X > Y), mean over tasks")
    return page.finish()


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


def _draw_intervals(
    axes: Axes,
    parts: Floats,
    colors: Sequence[str],
    names: Sequence[str] | None,
    thickness: float = 0.6,
) -> None:
    """``parts`` has a row of the value and its two bounds for each name."""
    value, low, high = parts.T
    places = np.arange(len(parts))
    known = np.isfinite(low)
    shown = [color for color, has in zip(colors, known, strict=True) if has]
    if shown:
        axes.barh(places[known], (high - low)[known], thickness, low[known], color=shown, alpha=0.7)
    ends = places - thickness / 2, places + thickness / 2
    axes.vlines(value, *ends, color=style.INK, linewidth=1.5, zorder=3)
    axes.set_ylim(len(parts) - 0.4, -0.6)
    axes.set_yticks(places, [""] * len(places))
    if names is not None:
        axes.set_yticks(places, names, **text.literal("".join(names)))
    axes.tick_params(axis="y", length=0, pad=6)
    axes.spines["left"].set_visible(False)
    axes.grid(False)
    axes.grid(True, axis="x", color=style.GRID, linewidth=0.8, linestyle="-")
    axes.xaxis.set_major_locator(ticks(4))


def _draw_profiles(axes: Axes, scores: TaskScores, pooled: Floats) -> None:
    edges = np.r_[pooled, [0, 1] if scores.ranges else []]
    low, high = float(edges.min()), float(edges.max())
    if not scores.ranges:
        low, high = padded(low, high)
    # With few runs the steps lie exactly at their scores.
    inner = pooled if len(pooled) <= _THRESHOLDS else np.quantile(pooled, np.linspace(0, 1, 200))
    thresholds = np.unique(np.r_[low, inner, high])
    for label, tasks in scores.scores.items():
        share = statistics.profile(tasks, thresholds, scores.options.seed)
        color, dash = pen(scores.styles[label])
        axes.fill_between(thresholds, *share[1:], step="post", color=color, alpha=0.18, lw=0)
        axes.step(thresholds, share.value, where="post", color=color, ls=dash, lw=1.6, zorder=3)
    axes.set(xlim=(low, high), ylim=(0, 1.03), yticks=[0, 0.25, 0.5, 0.75, 1])
    axes.xaxis.set_major_locator(ticks(6))
