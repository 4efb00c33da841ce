"""A plain table of values, drawn on its grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nbviz.agents.common import fraction
from nbviz.charts.map_marks import SIDES, Arrows, ColorScale, Highlight, Spot
from nbviz.charts.scene import Chart, Panel, Scene, Slider
from nbviz.comparison.scene_figure import SceneFigure
from nbviz.core.arrays import Floats
from nbviz.core.text import short
from nbviz.display import style
from nbviz.envs.api import EnvSource
from nbviz.envs.grid_layout import Mask
from nbviz.plot.values.heatmaps import (
    Cells,
    best_actions,
    color_scale,
    fitting_grid,
    kept_positions,
    span_of,
)
from nbviz.teach.known_grid import KnownGrid
from nbviz.teach.value_tables import read_exact, read_tables

_FAR = 3
"""Q-values this many times the range of V below it, such as a cliff's, are off the scale."""


class Position(NamedTuple):
    """What the slider says of one table, and the entry and the transition that it outlines."""

    caption: str
    state: int | None = None
    action: int | None = None
    next_state: int | None = None


def show_values(
    values: Any, env: EnvSource, *, against: Any = None, gamma: float | None = None
) -> SceneFigure:
    """Draw V or Q on its grid, with an arrow for each best action.

    >>> from nbviz.teach import Grid
    >>> grid = Grid(["...G", ".#.X", "S..."], slip=0.2, step_reward=-0.04)
    >>> show_values(np.zeros(12), grid, against=grid.optimal_q(1))
    <V on a 3×4 grid, largest error 0.918>

    Args:
        values: ``v[state]``, ``v[row, column]`` or ``q[state, action]``, as an array, a tensor or
            lists. A list of such tables gets a slider, which needs no kernel.
        env: A ``Grid``, FrozenLake or CliffWalking, or an id or a factory of one.
        against: The exact V or Q. A second panel then shows the error in each cell.
        gamma: For the arrows of V, which look one step ahead. Without it, a cell has arrows only
            if they are right for every gamma.

    Returns:
        A picture that shows itself in a cell, and has ``.figure`` and ``.save(path)``.
    """
    grid = KnownGrid.of(env)
    tables, is_list = read_tables(values, grid.layout.shape)
    positions = [Position(f"table {index}" * is_list) for index in range(len(tables))]
    gamma = None if gamma is None else fraction("gamma", gamma)
    return _show(tables, grid, positions, against, gamma, start=-1)


def show_positions(
    tables: Sequence[Any], env: EnvSource, positions: Sequence[Position], *, against: Any = None
) -> SceneFigure:
    """As ``show_values``, with a position for each table. The slider starts at the first."""
    grid = KnownGrid.of(env)
    stacked, _ = read_tables([np.array(table) for table in tables], grid.layout.shape)
    if len(stacked) != len(positions):
        raise ValueError(f"There are {len(stacked)} tables, and {len(positions)} positions.")
    return _show(stacked, grid, positions, against, None, start=0)


def _show(
    tables: Floats,
    grid: KnownGrid,
    positions: Sequence[Position],
    against: Any,
    gamma: float | None,
    start: int,
) -> SceneFigure:
    given = len(tables)
    kept = kept_positions(given, tables[0].size * (1 if against is None else 2))
    tables, positions = tables[kept], [positions[index] for index in kept]
    is_q = tables.shape[-1] > 1
    best = best_actions(tables) if is_q else grid.greedy(tables[..., 0], gamma)
    charts = [_value_chart(tables, grid, best)]
    _highlight(charts[0], grid, positions)
    if len(kept) < given:
        charts[0].title += f", {len(kept):,} of {given:,} tables"
    remarks = [""] * len(tables)
    if against is not None:
        errors = _errors(tables, read_exact(against, grid.layout.shape))
        errors[:, ~grid.layout.free] = 0
        charts.append(_error_chart(errors, tables, grid))
        sizes = [short(np.abs(one).max()).replace("nan", "NaN") for one in errors]
        remarks = [f"largest error {size}" for size in sizes]
    hint = "" if is_q else _lacking_arrows(tables, grid, best)
    captions = [
        _joined("\n", _joined(" · ", position.caption, remark), hint)
        for position, remark in zip(positions, remarks, strict=True)
    ]
    slider = Slider(captions, start % len(captions)) if any(captions) else None
    layout = fitting_grid(grid.layout.shape, len(charts), triangles=is_q)
    scene = Scene([Panel([chart]) for chart in charts], layout, slider=slider)
    rows, columns = grid.layout.shape
    about = f"{_name(tables)} on a {rows}×{columns} grid"
    return SceneFigure(scene, _joined(", ", about, remarks[-1]))


def _joined(separator: str, *parts: str) -> str:
    return separator.join(filter(None, parts))


def _lacking_arrows(tables: Floats, grid: KnownGrid, best: Mask | None) -> str:
    """Why some cells of V have none."""
    if best is None:
        return "There are no arrows, since a wrapper changes this env's rewards."
    lacks = not best[:, grid.layout.free].any(axis=-1).all() and np.isfinite(tables).all()
    return "Where a cell has no arrow, the best action depends on gamma. Pass gamma=." * int(lacks)


def _value_chart(tables: Floats, grid: KnownGrid, best: Mask | None) -> Chart:
    chart = Chart(title=_name(tables), bare=True)
    if best is not None:
        chosen = best & grid.layout.free[..., None]
        chart.add("arrows", Arrows(chosen, grid.moves, grid.action_names))
    cells = _cells(tables, grid)
    cells.add_to(chart, _names(tables, grid), _value_scale(cells, grid), numbered=True)
    return chart


def _value_scale(cells: Cells, grid: KnownGrid) -> ColorScale:
    shown = cells.plain
    tops = np.fmax.reduce(cells.values[:, grid.layout.free], axis=-1)
    low, high = span_of(tops[np.isfinite(tops)])
    is_far = shown < low - _FAR * (high - low)
    if cells.values.shape[-1] == 1 or len(np.unique(tops)) < 3 or not is_far.any():
        return color_scale("viridis", span_of(shown))
    scale = color_scale("viridis", span_of(shown[~is_far]))
    return scale._replace(ends=[f"≤ {scale.ends[0]}", scale.ends[1]])


def _errors(tables: Floats, exact: Floats) -> Floats:
    """Of Q if both are Q, and else of V."""
    if tables.shape[-1] != exact.shape[-1]:
        tables, exact = tables.max(axis=-1, keepdims=True), exact.max(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore", over="ignore"):
        errors = tables - exact
    errors[np.abs(errors) < 1e-12 * np.abs(exact)] = 0  # Either table is rounded by that much.
    return errors


def _error_chart(errors: Floats, tables: Floats, grid: KnownGrid) -> Chart:
    chart = Chart(title=f"Error: {_name(errors)} minus the exact {_name(errors)}", bare=True)
    cells = _cells(errors, grid)
    size = np.abs(tables[np.isfinite(tables)]).max(initial=0)
    # Errors that are all tiny should look it.
    reach = float(max(np.abs(cells.plain).max(initial=0), size / 100)) or 1.0
    scale = color_scale("coolwarm", (-reach, reach))
    cells.add_to(chart, _names(errors, grid, "error"), scale, numbered=True)
    return chart


def _highlight(chart: Chart, grid: KnownGrid, positions: Sequence[Position]) -> None:
    spots: list[Spot | None] = []
    for _, state, action, next_state in positions:
        side = None if action is None else SIDES.index(grid.moves[action])
        spots.append(None if state is None else Spot(state, side, next_state))
    if any(spots):
        chart.add("highlight", Highlight(spots, style.ALARM))
        chart.key("updated", style.ALARM, "-")
    if any(spot and spot.next_cell is not None for spot in spots):
        chart.key("next state", style.ALARM, "--")


def _cells(tables: Floats, grid: KnownGrid) -> Cells:
    is_q = tables.shape[-1] > 1
    cells = Cells(tables[..., grid.actions_by_side] if is_q else tables)
    cells.cover_layout(grid.layout)
    return cells


def _name(tables: Floats) -> str:
    return "Q" if tables.shape[-1] > 1 else "V"


def _names(tables: Floats, grid: KnownGrid, whole: str = "V") -> list[str]:
    """Of a cell's numbers, under the cursor."""
    if tables.shape[-1] == 1:
        return [whole]
    return [f"{grid.action_names[action]} ({action}):" for action in grid.actions_by_side]
