"""A value map's charts. Each snapshot is a position of the slider, and all share their scales."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbviz.charts.map_marks import Arrows, ColorScale, Cover, Highlight, Spot
from nbviz.charts.scene import Chart
from nbviz.display import style
from nbviz.plot.values.grid_world import GridWorld
from nbviz.plot.values.heatmaps import Cells, color_scale, colors_of, span_of
from nbviz.plot.values.plane import Plane
from nbviz.plot.values.snapshots import Snapshot

_UNVISITED = Cover("unvisited", style.UNVISITED, shows=0.2)
_MOST_NAMED = 12


def values(chart: Chart, world: GridWorld | Plane, snapshots: Sequence[Snapshot]) -> None:
    numbers = _stacked(world, [snapshot.values for snapshot in snapshots])
    unvisited = _stacked(world, [snapshot.unvisited for snapshot in snapshots])
    has_values = any(snapshot.has_values for snapshot in snapshots)
    if isinstance(world, Plane):
        chart.title = "Value"
        if not has_values:
            chart.note = "This policy gives no values. Return a Decision with value= or q_values=."
            return
    else:
        chart.title = "Value and greedy action" if has_values else "Greedy action"
        numbers = np.where(world.layout.free, numbers, 0)
        best = _stacked(world, [snapshot.actions for snapshot in snapshots])
        best &= ~(unvisited & best.all(axis=-1))[..., None]
        chart.add("arrows", Arrows(best, world.moves, world.action_names))
    cells = Cells(numbers[..., None])
    cells.cover(np.array(not has_values), Cover("", style.NO_VALUE))
    cells.cover(unvisited, _UNVISITED if has_values else _UNVISITED._replace(shows=0))
    if isinstance(world, GridWorld):
        cells.cover_layout(world.layout)
    # Guesses about places never seen do not stretch the scale.
    scaled = cells.plain if cells.plain.size else numbers[unvisited & np.isfinite(numbers)]
    scale = color_scale("viridis", span_of(scaled))
    _add(chart, world, cells, "value", scale if has_values else scale._replace(ends=()))


def actions(chart: Chart, world: Plane, snapshots: Sequence[Snapshot]) -> None:
    chart.title = "Greedy action"
    best = _stacked(world, [snapshot.actions for snapshot in snapshots])
    if world.action_names is None:
        cells = Cells(best[..., None])
        reach = float(np.abs(cells.plain).max(initial=0)) or 1.0
        low, high = world.action_range or (-reach, reach)
        scale = color_scale("coolwarm", (low, high if high > low else low + 1))
    else:
        cells = Cells(best.argmax(axis=-1, keepdims=True).astype(float))
        scale = _choices(chart, world.action_names)
    cells.cover(_stacked(world, [snapshot.unvisited for snapshot in snapshots]), _UNVISITED)
    if world.action_names is not None:
        tied = best.sum(axis=-1) > 1
        cells.values[tied] = np.nan
        cells.cover(tied, Cover("tie", style.GREY))
    _add(chart, world, cells, "action", scale)


def visits(chart: Chart, world: GridWorld | Plane, snapshots: Sequence[Snapshot]) -> None:
    chart.title = "Visits (log scale)"
    counts = _stacked(world, [snapshot.visits for snapshot in snapshots])
    if not counts.any():
        chart.note = "No visits yet. They are counted as watched episodes end."
        return
    cells = Cells(counts[..., None].astype(float))
    free = world.layout.free if isinstance(world, GridWorld) else True
    cells.cover((counts == 0) & free, Cover("none in the episodes that ended", style.UNVISITED))
    if isinstance(world, GridWorld):
        cells.cover_layout(world.layout)
    scale = color_scale("YlOrBr", (1, max(int(counts.max()), 10)), log=True)
    _add(chart, world, cells, "visits", scale)


def position(chart: Chart, world: GridWorld | Plane, cell: int) -> None:
    """Frame the cell that the agent is in."""
    numbers = np.arange(len(world.observations)).reshape(world.shape)
    shown = int(_stacked(world, [numbers]).flat[cell])
    chart.add("position", Highlight([Spot(shown)], style.ALARM))


def _stacked(world: GridWorld | Plane, arrays: list[NDArray[Any]]) -> NDArray[Any]:
    """With the top row first."""
    return np.stack(arrays)[:, :: -1 if isinstance(world, Plane) else 1]


def _choices(chart: Chart, names: Sequence[str]) -> ColorScale:
    """A colour for each name, in the legend if they are few."""
    count = max(len(names), 2)
    if count > _MOST_NAMED:
        return color_scale("turbo", (0, count - 1))._replace(names=names)
    colors = style.PALETTE[:count] if count <= 6 else colors_of("turbo", count)
    for name, color in zip(names, colors, strict=False):
        chart.key(name, color, "area")
    return ColorScale(colors, 0, count - 1, names=names)


def _add(
    chart: Chart, world: GridWorld | Plane, cells: Cells, name: str, scale: ColorScale
) -> None:
    if isinstance(world, Plane):
        chart.x_label, chart.y_label = world.names
        chart.x_limits, chart.y_limits = map(tuple, world.limits.tolist())
    else:
        chart.bare = True
    cells.add_to(chart, [name], scale, numbered=isinstance(world, GridWorld) and world.numbered)
