"""The picture of a comparison: a line and a band for each group, and where its runs end."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox, TransformedBbox
from numpy.typing import NDArray

from nbviz.comparison.options import Options
from nbviz.comparison.summaries import Summary
from nbviz.comparison.tables import printable
from nbviz.core.arrays import Floats
from nbviz.core.text import plural, short
from nbviz.curves.bands import Spread
from nbviz.curves.limits import padded
from nbviz.display import figures, style, text

WIDTH = 880
_EDGE, _LEFT, _FOOT, _GAP = 16, 66, 44, 36
_MAIN, _LENGTHS, _COUNTS = 320, 150, 56
_TITLE_LINE, _LINE, _HANDLE = 19, 16, 50
_LISTED = 32
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)))
_SLIGHT = 0.02
"""Runs whose ends are within this share of the x axis count as equally long."""
_FEW = 15
"""Up to this many points, each gets a dot."""
_END: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 5, "markeredgewidth": 1.2}
_TITLES = {"return": "Return", "length": "Length", "eval_return": "Evaluation return"}
CENTER_NAMES = {"mean": "mean", "median": "median", "iqm": "interquartile mean"}
METHOD_NAMES = {"mean": "moving mean", "median": "moving median", "ema": "exponential average"}
_BANDS = {
    "ci": "95% bootstrap confidence interval",
    "std": "±1 standard deviation",
    "minmax": "min to max",
    "split": "means of the runs above and below",
}


def draw(
    summaries: Sequence[Summary],
    lengths: Sequence[Summary],
    options: Options,
    styles: dict[str, int],
) -> Figure:
    """``styles`` numbers the labels, so that a group keeps its colour as others come and go."""
    shown = [summary for summary in summaries if summary.scores]
    first = min((summary.grid[0] for summary in shown), default=0.0)
    last = max((summary.grid[-1] for summary in shown), default=1.0)
    start = 0.0 if 0 <= first <= last / 4 or first == last > 0 else first
    span = (start, last + (last - start or 1.0) * 0.015)
    slight = (span[1] - span[0]) * _SLIGHT
    counted = any(_lacks_runs(summary, slight) for summary in shown)
    summaries, lengths = (
        [_trim_ragged_end(s, slight) for s in part] for part in (summaries, lengths)
    )
    heights = [_MAIN] + [_LENGTHS] * bool(lengths) + [_COUNTS] * counted

    room = WIDTH - 2 * _EDGE
    title = _TITLES.get(options.metric, options.metric) if options.title is None else options.title
    title = text.wrap(printable(title), room, style.TITLE_SIZE, 2)
    method = text.wrap(_method(shown, options), room)
    entries = _legend_entries(summaries, options, styles)
    labels = [label for _, label in entries]
    columns, rows = _columns(labels, room)
    method_top = 10 + _TITLE_LINE * len(title.splitlines()) + 2
    head = method_top + _LINE * len(method.splitlines()) + 6 + rows * _LINE + 10
    height = head + sum(heights) + _GAP * (len(heights) - 1) + _FOOT
    figure = figures.new_figure(WIDTH, height)
    for words, top, size, color in (
        (title, 10, style.TITLE_SIZE, style.INK),
        (method, method_top, style.TEXT_SIZE, style.MUTED),
    ):
        look = text.literal(words, size, color)
        figure.text(_EDGE / WIDTH, 1 - top / height, words, ha="left", va="top", **look)

    panels: list[Axes] = []
    for size in heights:
        top = head + sum(heights[: len(panels)]) + _GAP * len(panels)
        box = (_LEFT / WIDTH, 1 - (top + size) / height, 1 - (_LEFT + 24) / WIDTH, size / height)
        panels.append(_panel(figure, box, panels[0] if panels else None))
    main = panels[0]
    main.set_xlim(span)
    _draw_panel(main, summaries, options, styles, options.target)
    if lengths:
        _caption(panels[1], "Length")
        _draw_panel(panels[1], lengths, options, styles, None)
    if counted:
        _draw_counts(panels[-1], shown, styles)
    _label_x(panels[-1], options)
    if entries:
        where = {"loc": "lower left", "bbox_to_anchor": (_EDGE / WIDTH, 1 - (head - 10) / height)}
        spacing = {"borderpad": 0, "borderaxespad": 0, "labelspacing": 0.25, "columnspacing": 1.2}
        spacing |= {"handlelength": 2.0, "handletextpad": 0.5}
        handles = [handle for handle, _ in entries]
        placing = {"ncols": columns, "bbox_transform": figure.transFigure}
        figures.add_legend(main, handles, labels, **where, **spacing, **placing)
    return figure


def _trim_ragged_end(summary: Summary, slight: float) -> Summary:
    """Cut at the first run to end within ``slight`` of the longest.

    Runs of one length still end an episode or so apart, and the centre of those left would jump
    about. ``curves`` keeps those places.
    """
    ends = _early_ends(summary)
    if not len(ends) or not len(late := ends[summary.grid[ends] >= summary.grid[-1] - slight]):
        return summary
    kept = slice(late[0] + 1)
    spread = Spread._make(part[kept] for part in summary.spread)
    return replace(summary, grid=summary.grid[kept], values=summary.values[:, kept], spread=spread)


def _panel(figure: Figure, box: tuple[float, float, float, float], above: Axes | None) -> Axes:
    axes = figure.add_axes(box, sharex=above)
    figures.style_axes(axes)
    axes.set_autoscale_on(False)
    axes.tick_params(labelbottom=False)
    axes.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10]))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(figures.ShortNumbers())
    return axes


def _caption(axes: Axes, words: str) -> None:
    x = (_EDGE - _LEFT) / axes.bbox.width
    axes.set_title(words, loc="center", pad=9, x=x, y=1, ha="left", **text.literal(words))


def _label_x(axes: Axes, options: Options) -> None:
    label = "steps" if options.frame_skip == 1 else f"frames ({options.frame_skip} a step)"
    label = "time (seconds)" if options.x == "time" else label
    axes.tick_params(labelbottom=True)
    axes.set_xlabel(label, **text.literal(label, color=style.MUTED))
    axes.xaxis.set_major_locator(
        MaxNLocator(9, steps=[1, 2, 2.5, 5, 10], integer=options.x == "steps")
    )


def _line_style(number: int) -> dict[str, Any]:
    round_, place = divmod(number, len(style.PALETTE))
    return {"color": style.PALETTE[place], "linestyle": _DASHES[round_ % len(_DASHES)]}


def _draw_panel(
    axes: Axes,
    summaries: Sequence[Summary],
    options: Options,
    styles: dict[str, int],
    target: float | None,
) -> None:
    shown = [summary for summary in summaries if summary.scores]
    if not shown:
        causes = [problem for summary in summaries for problem in summary.problems]
        note = printable(f"Nothing to draw. {causes[0]}" if causes else "No group is chosen.")
        note = text.wrap(note, axes.bbox.width - 80, lines=8)
        look = text.literal(note, color=style.MUTED)
        axes.text(0.5, 0.5, note, transform=axes.transAxes, ha="center", va="center", **look)
        axes.set_axis_off()
        return
    alpha = 0.2 if len(shown) <= 4 else 0.1
    seen = [np.array([] if target is None else [target])]
    for summary in shown:
        _draw_group(axes, summary, _line_style(styles[summary.label]), alpha, options.each_run)
        seen += [*summary.spread[:3], *(summary.values if options.each_run else ())]
    if target is not None:
        axes.axhline(target, color=style.MUTED, linewidth=1, linestyle="--", zorder=1.8)
    values = np.concatenate(seen)
    axes.set_ylim(padded(float(np.nanmin(values)), float(np.nanmax(values))))


def _draw_group(
    axes: Axes, summary: Summary, look: dict[str, Any], alpha: float, each_run: bool
) -> None:
    x, (center, low, high, runs), color = summary.grid, summary.spread, look["color"]
    present = ~np.isnan(summary.values)
    complete = runs == len(summary.scores)
    # Between runs that do not overlap, nothing is known.
    breaks = np.flatnonzero(~(present[:, 1:] & present[:, :-1]).any(axis=0)) + 1

    def broken(values: Floats) -> Floats:
        return np.insert(values, breaks, np.nan)

    if not np.isnan(low).all():
        fill: dict[str, Any] = {"color": color, "alpha": alpha, "zorder": 2}
        axes.fill_between(broken(x), broken(low), broken(high), linewidth=0, **fill)
        if (isolated := _isolated(broken(low))).any():
            places, bottoms, tops = (broken(part)[isolated] for part in (x, low, high))
            axes.vlines(places, bottoms, tops, linewidth=6, **fill)
    if each_run and len(summary.scores) > 1:
        lines = [np.column_stack([x, run])[~np.isnan(run)] for run in summary.values]
        axes.add_collection(LineCollection(lines, color=color, alpha=0.4, linewidth=0.6, zorder=3))
    dots: dict[str, Any] = look | {
        "marker": "o",
        "markersize": 4,
        "markeredgewidth": 0,
        "zorder": 4,
    }
    drawn = []
    if not complete.all():
        line = broken(center)
        drawn += axes.plot(broken(x), line, linewidth=0.9, markevery=_isolated(line), **dots)
    whole = np.where(complete, center, np.nan)
    marked = np.isfinite(whole) if len(x) <= _FEW else _isolated(whole)
    drawn += axes.plot(x, whole, linewidth=2, markevery=marked, label=summary.label, **dots)
    for curve in drawn:  # A little wider than the axes, so that a dot at either end is whole.
        curve.set_clip_box(TransformedBbox(Bbox([[-0.005, 0], [1.005, 1]]), axes.transAxes))
    ends = _early_ends(summary)
    if len(ends):
        axes.plot(x[ends], center[ends], color=color, markerfacecolor=style.PAPER, zorder=5, **_END)


def _draw_counts(axes: Axes, shown: Sequence[Summary], styles: dict[str, int]) -> None:
    _caption(axes, "Runs in the band")
    most = max(len(summary.scores) for summary in shown)
    for place, summary in enumerate(shown):
        present = ~np.isnan(summary.values)
        counts = np.r_[(present[:, 1:] & present[:, :-1]).sum(axis=0), 0]
        # Groups with the same count lie side by side, so that none hides another.
        shift = (place - (len(shown) - 1) / 2) * most * min(0.03, 0.16 / len(shown))
        look = _line_style(styles[summary.label])
        axes.plot(summary.grid, counts - shift, drawstyle="steps-post", linewidth=1.2, **look)
    axes.set_ylim(0, most * 1.15)
    axes.set_yticks(range(most + 1) if most <= 3 else [0, most // 2, most])


def _isolated(values: Floats) -> NDArray[np.bool_]:
    """Which points have no neighbour to be joined to, and so would not be seen."""
    known: NDArray[np.bool_] = np.pad(np.isfinite(values), 1)
    return known[1:-1] & ~known[:-2] & ~known[2:]


def _early_ends(summary: Summary) -> NDArray[np.intp]:
    """The places of the grid at which a run ends while another goes on."""
    present = ~np.isnan(summary.values)
    return np.flatnonzero((present[:, :-1] & ~present[:, 1:]).any(axis=0))


def _lacks_runs(summary: Summary, slight: float) -> bool:
    """Whether runs are absent for more than the episode or so by which all runs differ."""
    complete = summary.grid[summary.spread.runs == len(summary.scores)]
    if not len(complete):
        return True
    return bool(max(complete[0] - summary.grid[0], summary.grid[-1] - complete[-1]) > slight)


def _method(shown: Sequence[Summary], options: Options) -> str:
    parts = []
    if any(len(summary.scores) > 1 for summary in shown):
        parts.append(f"{CENTER_NAMES[options.center]} over runs")
    windows = [window for summary in shown for window in summary.windows]
    if options.smooth is not None and max(windows, default=1) > 1:
        sizes = " to ".join(f"{size:,}" for size in sorted({min(windows), max(windows)}))
        each = "each run " * bool(parts)
        parts.append(f"{each}smoothed by {METHOD_NAMES[options.smooth]} of {sizes} points")
    method = "; ".join(parts)
    if options.title is None:
        return method.capitalize()
    metric = printable(_TITLES.get(options.metric, options.metric))
    return f"{metric}: {method}" if method else metric


def _legend_entries(
    summaries: Sequence[Summary], options: Options, styles: dict[str, int]
) -> list[tuple[Artist, str]]:
    entries: list[tuple[Artist, str]] = []
    for summary in summaries[:_LISTED]:
        runs = plural(len(summary.scores), "run")
        if summary.evaluated:
            some = summary.evaluated < len(summary.scores)
            runs += f", {f'{summary.evaluated} of them ' * some}from evaluations"
        name = text.wrap(printable(summary.label), WIDTH - 2 * _EDGE - _HANDLE - 260, lines=2)
        handle = Line2D([], [], linewidth=2, **_line_style(styles[summary.label]))
        entries.append((handle, f"{name} ({runs})"))
    if len(summaries) > _LISTED:
        entries.append((Line2D([], [], linestyle=""), f"and {len(summaries) - _LISTED:,} more"))
    if options.band and any(np.isfinite(summary.spread.low).any() for summary in summaries):
        entries.append(
            (Patch(facecolor=style.MUTED, alpha=0.25, linewidth=0), _BANDS[options.band])
        )
    if any(len(_early_ends(summary)) for summary in summaries):
        ending = Line2D([], [], color=style.MUTED, markerfacecolor=style.PAPER, **_END)
        entries.append((ending, "a run ends"))
    if options.target is not None:
        dashed = Line2D([], [], color=style.MUTED, linewidth=1, linestyle="--")
        entries.append((dashed, f"target {short(options.target, 6)}"))
    return entries


def _columns(labels: list[str], room: int) -> tuple[int, int]:
    """The most columns that fit, and the lines that those take."""
    count, columns = 1, [labels]
    for rows in range(1, len(labels) + 1):
        count = math.ceil(len(labels) / rows)
        size, extra = divmod(len(labels), count)  # matplotlib fills the first columns the fullest.
        starts = [column * size + min(column, extra) for column in range(count + 1)]
        columns = [labels[start:end] for start, end in pairwise(starts)]
        if sum(max(map(text.width, column)) + _HANDLE for column in columns) <= room:
            break
    return count, max(len("\n".join(column).splitlines()) for column in columns)
