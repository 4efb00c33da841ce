"""The picture of a comparison: a line and a band for each group, and where its runs end."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Bbox, TransformedBbox
from numpy.typing import NDArray

from nbviz.comparison import layout
from nbviz.comparison.layout import Cell, broken, early_ends, metric_title
from nbviz.comparison.options import Options
from nbviz.comparison.page import EDGE, HANDLE, ROOM, WIDTH, Page, label_axes, line_style, ticks
from nbviz.comparison.summaries import Summary
from nbviz.comparison.tables import printable
from nbviz.core.arrays import Floats
from nbviz.core.text import short
from nbviz.display import style, text

_LEFT, _RIGHT, _FOOT, _GAP = 66, 24, 44, 36
_MAIN, _LENGTHS, _COUNTS = 320, 150, 56
_LISTED = 32
_END: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 5, "markeredgewidth": 1.2}


def draw(summaries: Sequence[Summary], options: Options, styles: dict[str, int]) -> Figure:
    """``styles`` numbers the labels, so that a group keeps its colour as others come and go."""
    cells, metrics = layout.cells(summaries, options), options.metrics
    main = [summary for cell in cells if cell.metric in metrics for summary in cell.summaries]
    in_panels = any(summary.panel for summary in summaries)
    about = ", ".join(metric_title(metric, main) for metric in metrics)
    method = layout.method_line(main, options)
    if options.title is not None:
        title, method = printable(options.title), f"{about}: {method}" if method else about
    else:  # In a grid, each panel says what it shows.
        title, method = "" if in_panels or len(metrics) > 1 else about, method.capitalize()
    entries = _legend_entries(main, options, styles)
    arrange = _grid if in_panels or len(metrics) > 1 else _stack
    page = arrange(cells, title, method, entries, styles)
    page.add_legend()
    return page.figure


def _stack(
    cells: Sequence[Cell],
    title: str,
    method: str,
    entries: list[tuple[Artist, str]],
    styles: dict[str, int],
) -> Page:
    """One large panel, above the lengths and the count of runs where those are wanted."""
    first = cells[0]
    heights = [_MAIN] + [_LENGTHS] * (len(cells) - 1) + [_COUNTS] * first.lacks_runs
    page = Page(title, method, entries, sum(heights) + _GAP * (len(heights) - 1) + _FOOT)
    stack: list[Axes] = []
    for place, height in enumerate(heights):
        top, above = sum(heights[:place]) + _GAP * place, stack[0] if stack else None
        stack.append(page.axes(_LEFT, top, WIDTH - _LEFT - _RIGHT, height, above))
        stack[-1].tick_params(labelbottom=place == len(heights) - 1)
    for axes, cell in zip(stack, cells, strict=False):
        _draw_cell(axes, cell, styles, 9)
        if cell is not first:
            _caption(axes, cell.title)
    if first.lacks_runs:
        _draw_counts(stack[-1], first.shown, styles)
    label_axes(stack[-1], x=first.x_label)
    return page


def _grid(
    cells: Sequence[Cell],
    title: str,
    method: str,
    entries: list[tuple[Artist, str]],
    styles: dict[str, int],
) -> Page:
    columns = layout.columns_for(cells)
    in_panels = any(summary.panel for cell in cells for summary in cell.summaries)
    # A metric's name stands at the start of each row, or at every panel if a row has several.
    panels = sum(cell.metric == cells[0].metric for cell in cells)
    every_y = in_panels and panels < len(cells) and panels % columns != 0
    every_x = len({cell.x_label for cell in cells}) > 1
    left, between = _LEFT if in_panels else 54, 72 if every_y else 54
    width = (WIDTH - left - _RIGHT - between * (columns - 1)) / columns
    height = min(max(width * 0.72, 110), 260)
    long = any(text.width(cell.title, style.TEXT_SIZE + 1) > width + 20 for cell in cells)
    head, foot = 22 + 16 * long, 28 + 16 * every_x
    rows = math.ceil(len(cells) / columns)
    page = Page(title, method, entries, rows * (head + height + foot) - foot + _FOOT)
    for place, cell in enumerate(cells):
        row, column = divmod(place, columns)
        top = row * (head + height + foot) + head
        axes = page.axes(left + column * (width + between), top, width, height)
        _draw_cell(axes, cell, styles, max(3, int(width / 44)), thickness=1.6)
        axes.yaxis.set_major_locator(ticks(6 if height > 130 else 4))
        label_axes(
            axes,
            title=cell.title,
            x=cell.x_label if every_x or place + columns >= len(cells) else "",
            y=cell.y_label if in_panels and (every_y or not column) else "",
        )
    return page


def _caption(axes: Axes, words: str) -> None:
    x = (EDGE - _LEFT) / axes.bbox.width
    axes.set_title(words, loc="center", pad=9, x=x, y=1, ha="left", **text.literal(words))


def _draw_cell(
    axes: Axes, cell: Cell, styles: dict[str, int], x_ticks: int, thickness: float = 2
) -> None:
    options, shown = cell.options, cell.shown
    axes.set_xlim(cell.span)
    axes.xaxis.set_major_locator(ticks(x_ticks, whole=options.x in ("steps", "episodes")))
    if not shown:
        note = text.wrap(cell.note, axes.bbox.width * 0.9, lines=8)
        look = text.literal(note, color=style.MUTED)
        axes.text(0.5, 0.5, note, transform=axes.transAxes, ha="center", va="center", **look)
        axes.set_axis_off()
        return
    alpha = 0.2 if len(shown) <= 4 else 0.1
    for summary in shown:
        look = line_style(styles[summary.label])
        _draw_spread(axes, summary, look["color"], alpha, options.each_run)
        _draw_center(axes, summary, look, thickness)
    if options.target is not None:
        axes.axhline(options.target, color=style.MUTED, linewidth=1, linestyle="--", zorder=1.8)
    axes.set_ylim(cell.y_span())


def _draw_spread(axes: Axes, summary: Summary, color: str, alpha: float, each_run: bool) -> None:
    x, low, high = (broken(summary, part) for part in (summary.grid, *summary.spread[1:3]))
    if not np.isnan(low).all():
        fill: dict[str, Any] = {"color": color, "alpha": alpha, "zorder": 2}
        axes.fill_between(x, low, high, linewidth=0, **fill)
        if (isolated := _isolated(low)).any():
            axes.vlines(x[isolated], low[isolated], high[isolated], linewidth=6, **fill)
    if each_run and len(summary.scores) > 1:
        lines = [np.column_stack([summary.grid, run])[~np.isnan(run)] for run in summary.values]
        axes.add_collection(LineCollection(lines, color=color, alpha=0.4, linewidth=0.6, zorder=3))


def _draw_center(axes: Axes, summary: Summary, look: dict[str, Any], thickness: float) -> None:
    x, center = summary.grid, summary.spread.center
    complete = summary.spread.runs == len(summary.scores)
    dots: dict[str, Any] = look | {
        "marker": "o",
        "markersize": 4,
        "markeredgewidth": 0,
        "zorder": 4,
    }
    drawn = []
    if not complete.all():
        line = broken(summary, center)
        drawn += axes.plot(
            broken(summary, x), line, linewidth=0.9, markevery=_isolated(line), **dots
        )
    whole = np.where(complete, center, np.nan)
    marked = np.isfinite(whole) if len(x) <= layout.FEW_POINTS else _isolated(whole)
    drawn += axes.plot(x, whole, linewidth=thickness, markevery=marked, label=summary.label, **dots)
    for curve in drawn:  # A little wider than the axes, so that a dot at either end is whole.
        curve.set_clip_box(TransformedBbox(Bbox([[-0.005, 0], [1.005, 1]]), axes.transAxes))
    if len(ends := early_ends(summary)):
        ring: dict[str, Any] = _END | {
            "color": look["color"],
            "markersize": 2.5 * thickness,
            "zorder": 5,
        }
        axes.plot(x[ends], center[ends], markerfacecolor=style.PAPER, **ring)


def _draw_counts(axes: Axes, shown: Sequence[Summary], styles: dict[str, int]) -> None:
    _caption(axes, "Runs in the band")
    most = max(len(summary.scores) for summary in shown)
    for place, summary in enumerate(shown):
        # Groups with the same count lie side by side, so that none hides another.
        shift = (place - (len(shown) - 1) / 2) * most * min(0.03, 0.16 / len(shown))
        counts, look = layout.runs_between(summary) - shift, line_style(styles[summary.label])
        axes.plot(summary.grid, counts, drawstyle="steps-post", linewidth=1.2, **look)
    axes.set_ylim(0, most * 1.15)
    axes.set_yticks(range(most + 1) if most <= 3 else [0, most // 2, most])


def _isolated(values: Floats) -> NDArray[np.bool_]:
    """Which points have no neighbour to be joined to, and so would not be seen."""
    known: NDArray[np.bool_] = np.pad(np.isfinite(values), 1)
    return known[1:-1] & ~known[:-2] & ~known[2:]


def _legend_entries(
    summaries: Sequence[Summary], options: Options, styles: dict[str, int]
) -> list[tuple[Artist, str]]:
    entries: list[tuple[Artist, str]] = []
    labels = layout.legend_labels(summaries)
    for label, (name, runs) in list(labels.items())[:_LISTED]:
        name = text.wrap(name, ROOM - HANDLE - max(260, text.width(runs) + 30), lines=2)
        handle = Line2D([], [], linewidth=2, **line_style(styles[label]))
        entries.append((handle, f"{name} ({runs})"))
    if len(labels) > _LISTED:
        entries.append((Line2D([], [], linestyle=""), f"and {len(labels) - _LISTED:,} more"))
    if options.band and any(np.isfinite(summary.spread.low).any() for summary in summaries):
        band = Patch(facecolor=style.MUTED, alpha=0.25, linewidth=0)
        entries.append((band, layout.BAND_NAMES[options.band]))
    if any(len(early_ends(summary)) for summary in summaries):
        ending = Line2D([], [], color=style.MUTED, markerfacecolor=style.PAPER, **_END)
        entries.append((ending, "a run ends"))
    if options.target is not None:
        dashed = Line2D([], [], color=style.MUTED, linewidth=1, linestyle="--")
        entries.append((dashed, f"target {short(options.target, 6)}"))
    return entries
