"""A comparison as a scene: a line and a band for each group, and where its runs end."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbviz.charts.grid import Grid
from nbviz.charts.marks import Dash, LegendEntry, Line, Points
from nbviz.charts.scene import Chart, Heading, Panel, Scene
from nbviz.comparison import layout
from nbviz.comparison.layout import Cell, broken, early_ends
from nbviz.comparison.options import Options
from nbviz.comparison.summaries import Summary
from nbviz.comparison.tables import printable
from nbviz.core.text import short
from nbviz.display import style

WIDTH = 880
"""Of a figure, in pixels, unless it has more than three columns."""
_MAIN, _LENGTHS, _COUNTS = 330, 150, 56
_CAPTION, _FOOT = 36, 48
_DASHES: tuple[Dash, ...] = ("-", "--", ":", "-.")
_FEW_POINTS, _LISTED = 15, 32
_RUN_POINTS = 100_000
"""About the most points that the lines of single runs have in all. A notebook keeps them."""


def describe(summaries: Sequence[Summary], options: Options, styles: dict[str, int]) -> Scene:
    """``styles`` numbers the labels, so that a group keeps its colour as others come and go."""
    cells = layout.cells(summaries, options)
    metrics = options.metrics
    main = [summary for cell in cells if cell.metric in metrics for summary in cell.summaries]
    in_panels = any(summary.panel for summary in summaries)
    in_grid = in_panels or len(metrics) > 1
    about = ", ".join(layout.metric_title(metric, main) for metric in metrics)
    method = layout.method_line(main, options)
    if options.title is not None:
        title = printable(options.title)
        method = f"{about}: {method}" if method else about
    else:  # In a grid, each panel says what it shows.
        title = "" if in_grid else about
        method = method.capitalize()
    heading = Heading(title, method, _legend(main, options, styles))
    step = math.ceil(sum(summary.values.size for summary in summaries) / _RUN_POINTS)
    charts = [_chart(cell, styles, 1.6 if in_grid else 2, step) for cell in cells]
    panels, grid = _grid(cells, charts, in_panels) if in_grid else _stack(cells, charts, styles)
    return Scene(panels, grid, heading=heading)


def pen(number: int) -> tuple[str, Dash]:
    """The colour and the dashes of the group with this number."""
    round_, place = divmod(number, len(style.PALETTE))
    return style.PALETTE[place], _DASHES[round_ % len(_DASHES)]


def _stack(
    cells: Sequence[Cell], charts: list[Chart], styles: dict[str, int]
) -> tuple[list[Panel], Grid]:
    """One large chart, above the lengths and the count of runs where those are wanted."""
    charts[0].weight = _MAIN
    for cell, chart in zip(cells[1:], charts[1:], strict=True):
        chart.title, chart.weight = cell.title, _LENGTHS
    if not cells[0].shown:
        del charts[1:]
    elif cells[0].lacks_runs:
        charts.append(_counts(cells[0], styles))
    height = sum(chart.weight for chart in charts) + _CAPTION * (len(charts) - 1) + _FOOT
    return [Panel(charts)], Grid(1, panel_size=(WIDTH, round(height)))


def _grid(cells: Sequence[Cell], charts: list[Chart], in_panels: bool) -> tuple[list[Panel], Grid]:
    for cell, chart in zip(cells, charts, strict=True):
        chart.title, chart.y_label = cell.title, cell.y_label * in_panels
    columns = layout.columns_for(cells)
    width = max(WIDTH // columns, 260)
    size = width, min(round(width * 0.63), 260) + 72
    return [Panel([chart]) for chart in charts], Grid(columns, panel_size=size)


def _axes(cell: Cell) -> Chart:
    whole = cell.options.x in ("steps", "episodes")
    return Chart(x_label=cell.x_label, x_limits=cell.span, whole_x=whole)


def _chart(cell: Cell, styles: dict[str, int], thickness: float, step: int) -> Chart:
    options = cell.options
    shown = cell.shown
    chart = _axes(cell)
    if not shown:
        return replace(chart, note=cell.note)
    if isinstance(options.ylim, tuple):
        chart.y_limits, chart.cropped = options.ylim, True
    for summary in shown:
        number = styles[summary.label]
        _add_spread(chart, summary, number, 0.2 if len(shown) <= 4 else 0.1)
        if options.each_run and len(summary.scores) > 1:
            _add_runs(chart, summary, number, step)
        _add_center(chart, summary, number, thickness)
    if options.target is not None:
        chart.rule("target", options.target, style.MUTED, label=_target_name(options.target))
    return chart


def _add_spread(chart: Chart, summary: Summary, number: int, alpha: float) -> None:
    x, low, high = broken(summary, summary.spread.low, summary.spread.high)
    if not np.isnan(low).all():
        color = pen(number)[0]
        chart.band((number, "band"), x, low, high, color, label=summary.legend, alpha=alpha)


def _add_runs(chart: Chart, summary: Summary, number: int, step: int) -> None:
    """With one point in ``step``, and the last."""
    faint = Line(np.empty(0), np.empty(0), hover=False, color=pen(number)[0], alpha=0.4, width=0.6)
    label = summary.legend
    for place, run in enumerate(summary.values):
        known = np.flatnonzero(~np.isnan(run))
        known = np.union1d(known[::step], known[-1:])
        chart.add((number, place), replace(faint, x=summary.grid[known], y=run[known], label=label))


def _add_center(chart: Chart, summary: Summary, number: int, thickness: float) -> None:
    """Thinner where some of the runs are absent."""
    (color, dash) = pen(number)
    label = summary.legend
    total = len(summary.scores)
    x, center, runs = broken(summary, summary.spread.center, summary.spread.runs)
    line = Line(x, center, runs=runs if total > 1 else None, color=color, label=label, dash=dash)
    line = replace(line, order=4, width=thickness, dots=len(x) <= _FEW_POINTS)
    if not (complete := runs == total).all():
        chart.add((number, "some"), replace(line, width=0.9, dots=False))
        line = replace(line, y=np.where(complete, center, np.nan), hover=False, runs=None)
    chart.add((number, "all"), line)
    if len(ends := early_ends(summary)):
        places = summary.grid[ends], summary.spread.center[ends]
        chart.add((number, "ends"), Points(*places, "ring", hover=False, color=color, label=label))


def _counts(cell: Cell, styles: dict[str, int]) -> Chart:
    shown = cell.shown
    most = max(len(summary.scores) for summary in shown)
    ticks = range(most + 1) if most <= 3 else (0, math.ceil(most / 2), most)
    chart = replace(_axes(cell), title="Runs in the band", weight=_COUNTS)
    chart.y_limits = (0, most * 1.15)
    chart.y_ticks = tuple((n, f"{n:,}") for n in ticks)
    chart.cropped = True
    for place, summary in enumerate(shown):
        # Groups with the same count lie side by side, so that none hides another.
        shift = (place - (len(shown) - 1) / 2) * most * min(0.03, 0.16 / len(shown))
        (color, dash) = pen(styles[summary.label])
        label = summary.legend
        counts = layout.runs_between(summary).astype(np.float64) - shift
        line = Line(summary.grid, counts, True, False, color=color, label=label, dash=dash)
        chart.add(place, replace(line, width=1.2))
    return chart


def _legend(
    summaries: Sequence[Summary], options: Options, styles: dict[str, int]
) -> tuple[LegendEntry, ...]:
    labels = layout.legend_labels(summaries)
    entries = [
        LegendEntry(name, *pen(styles[label]), remark=runs)
        for label, (name, runs) in list(labels.items())[:_LISTED]
    ]
    if len(labels) > _LISTED:
        entries.append(LegendEntry(f"and {len(labels) - _LISTED:,} more", style.MUTED, alpha=0))
    if options.band and any(np.isfinite(summary.spread.low).any() for summary in summaries):
        entries.append(LegendEntry(layout.BAND_NAMES[options.band], style.MUTED, "area", 0.25))
    if any(len(early_ends(summary)) for summary in summaries):
        entries.append(LegendEntry("a run ends", style.MUTED, "ring"))
    if options.target is not None:
        entries.append(LegendEntry(_target_name(options.target), style.MUTED, "--"))
    return tuple(entries)


def _target_name(target: float) -> str:
    return f"target {short(target, 6)}"
