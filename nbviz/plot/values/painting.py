"""A snapshot on a chart: coloured cells, arrows, marks and a colour bar."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import QuadMesh
from matplotlib.colors import to_hex, to_rgb
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, ScaledTranslation
from numpy.typing import NDArray

from nbviz.charts.drawing import axes_style
from nbviz.charts.drawing.chart_axes import ChartAxes
from nbviz.charts.scene import Ticks
from nbviz.core.arrays import Floats
from nbviz.core.text import short
from nbviz.curves.limits import Span
from nbviz.dashboard.panel import ChartPanel
from nbviz.display import style, text
from nbviz.plot.values.grid_world import GridWorld, Mask
from nbviz.plot.values.plane import Plane
from nbviz.plot.values.snapshots import Snapshot

_UNVISITED, _NO_VALUE, _END = "#DDE0E4", "#DCEBF5", "#FBF3E6"
_BAR_ROOM, _BAR_GAP, _BAR_WIDTH = 58, 10, 10  # Pixels.
_MOST_NAMED = 12
# In cells, pointing along x: a whole arrow, and one from the middle for each action of a tie.
_ARROW = [(-0.27, 0.04), (0.04, 0.04), (0.04, 0.15), (0.3, 0.0)]
_TIED = [(0.0, 0.025), (0.21, 0.025), (0.21, 0.1), (0.39, 0.0)]
_DOT = [(-0.09, 0.0), (-0.064, 0.064), (0.0, 0.09), (0.064, 0.064)]


def value_span(snapshots: list[Snapshot]) -> Span | None:
    """The ends of the colour bar. Guesses about places never seen do not stretch it."""
    for chosen in ([s.values[~s.unvisited] for s in snapshots], [s.values for s in snapshots]):
        values = np.concatenate(chosen, axis=None)
        if len(values := values[np.isfinite(values)]):
            low, high = float(values.min()), float(values.max())
            tiny = (high - low) / 500  # An end this near 0 is labelled 0.
            low, high = low * (abs(low) > tiny), high * (abs(high) > tiny)
            return low, (high if high > low else low + (abs(low) or 1.0))
    return None


class Painter:
    """Declares one panel's marks. They keep their artists from one draw to the next."""

    def __init__(self, panel: ChartPanel, world: GridWorld | Plane, snapshot: Snapshot) -> None:
        self._panel, self._world, self._snapshot = panel, world, snapshot
        self._chart = panel.chart()
        self._canvas: ChartAxes = panel.canvas()
        self._cell = 1.0
        """The side of a grid's cell, in pixels."""

    def values(self, span: Span | None) -> None:
        world, snapshot, chart = self._world, self._snapshot, self._chart
        colors = _colors("viridis", snapshot.values, span or (0, 1))
        broken = np.isinf(snapshot.values) | (np.isnan(snapshot.values) & (span is not None))
        if isinstance(world, GridWorld):
            broken &= ~(world.holes | world.goals)
        if broken.any():
            colors[broken] = to_rgb(style.ALARM)
            chart.key("NaN or ∞", style.ALARM, "area")
        if span is None and isinstance(world, Plane):
            chart.note = "This policy gives no values. Return a Decision with value= or q_values=."
            return
        self._cells(colors, snapshot.unvisited, ("viridis", span) if span else None)
        if isinstance(world, GridWorld):
            self._arrows(world, colors)

    def actions(self, world: Plane) -> None:
        actions, unvisited = self._snapshot.actions, self._snapshot.unvisited
        if world.action_names is None:
            reach = float(np.abs(np.nan_to_num(actions, posinf=0, neginf=0)).max()) or 1.0
            low, high = world.action_range or (-reach, reach)
            scale = ("coolwarm", (low, high if high > low else low + 1))
            self._cells(_colors(scale[0], actions, scale[1]), unvisited, scale)
            return
        count = len(world.action_names)
        palette = np.array([to_rgb(color) for color in style.PALETTE[:6]])
        if count > len(palette):
            palette = _colors("turbo", np.arange(count, dtype=float), (0, count - 1))
        colors = palette[actions.argmax(axis=-1)]
        for name, color in zip(world.action_names * (count <= _MOST_NAMED), palette, strict=False):
            self._chart.key(name, to_hex(color), "area")
        if (tied := actions.sum(axis=-1) > 1).any():
            colors[tied] = to_rgb(style.MUTED)
            self._chart.key("tie", style.MUTED, "area")
        self._cells(colors, unvisited, ("turbo", (0, count - 1)) if count > _MOST_NAMED else None)

    def visits(self, counts: NDArray[np.int64], most: int) -> None:
        if not most:
            self._chart.note = "No visits yet. They are counted as watched episodes end."
            return
        top = max(most, 10)
        colors = _colors("YlOrBr", np.log10(np.maximum(counts, 1)), (0, np.log10(top)))
        self._cells(colors, counts == 0, ("YlOrBr", (1, top)), counted=True)
        if isinstance(self._world, GridWorld) and self._cell >= 23:
            size = min(style.TEXT_SIZE, self._cell / 4)
            text_colors = _text_colors(colors)
            for row, column in np.argwhere(counts).tolist():
                label = self._text(("count", row, column), ha="center", va="center")
                words = short(float(counts[row, column]), 3 if counts[row, column] < 1000 else 2)
                place = (column + 0.5, row + 0.5)
                label.set(text=words, position=place, color=text_colors[row, column], fontsize=size)

    def position(self, cell: int) -> None:
        """Frame the cell that the agent is in."""
        row, column = divmod(cell, self._world.shape[1])
        across, up = self._edges()
        x, y = across[column + np.array([0, 1, 1, 0])], up[row + np.array([0, 0, 1, 1])]
        options = {
            "facecolor": "none",
            "edgecolor": style.ALARM,
            "linewidth": 2.2,
            "clip_on": False,
        }
        self._canvas.shapes("position", [np.column_stack([x, y])], gid="position", **options)

    def _edges(self) -> list[Floats]:
        if isinstance(self._world, Plane):
            return self._world.edges
        return [np.arange(count + 1.0) for count in reversed(self._world.shape)]

    def _cells(
        self, colors: Floats, unvisited: Mask, scale: tuple[str, Span] | None, counted: bool = False
    ) -> None:
        """``colors`` is changed to what is shown."""
        chart, world = self._chart, self._world
        if isinstance(world, Plane) and not counted:
            colors[unvisited] = 0.7 + 0.3 * colors[unvisited]
            chart.key("pale: unvisited", _UNVISITED, "area")
        else:
            colors[unvisited] = to_rgb(_UNVISITED)
            chart.key("unvisited", _UNVISITED, "area")
        ends = []
        if isinstance(world, GridWorld):
            free = unvisited if counted else True  # A count takes the place of a mark.
            ends = [(world.hole_name, world.holes & free, style.INK, "x")]
            ends += [("goal", world.goals & free, style.ORANGE, "*")]
            for name, cells, color, marker in (ends := [end for end in ends if end[1].any()]):
                colors[cells] = to_rgb(_END)
                chart.key(name, color, marker)
        bar = self._fit(_BAR_ROOM if scale or isinstance(world, GridWorld) else 0)
        mesh = self._mesh("cells", np.stack(np.meshgrid(*self._edges()), axis=-1))
        lines = isinstance(world, GridWorld) and self._cell >= 12
        mesh.set(array=colors, edgecolor=style.PAPER if lines else "face", linewidth=0.7 * lines)
        for name, cells, color, marker in ends:
            self._marks(name, cells, color, marker)
        if scale:
            self._bar(*scale, *bar)

    def _fit(self, room: int) -> tuple[float, float, float]:
        """Set the limits. Returns the colour bar's left, bottom and top, as shares of the axes."""
        chart, world, cell = self._chart, self._world, self._panel.cell
        self._canvas.axes.grid(False)
        left = axes_style.RIGHT
        if isinstance(world, Plane):
            chart.x_label = world.names[0]
            chart.x_ticks = _ticks(world.limits[0], "")
            chart.y_ticks = _ticks(world.limits[1], " " * 4)  # Room for the axis's name.
            left = axes_style.left_margin(chart.y_ticks, (0, 1), "linear", cell.height)
        chart.bare = isinstance(world, GridWorld)
        width = cell.width - left - axes_style.RIGHT
        keys = tuple(chart.legend)
        margins = axes_style.margins(chart.title, "", keys, cell.width, chart.bare, lowest=True)
        height = max(cell.height - sum(margins), 8)
        usable = max(width - room, 8)
        if isinstance(world, Plane):
            (start, end), chart.y_limits = world.limits[0], tuple(world.limits[1])
            chart.x_limits = (start, start + (end - start) * width / usable)
            self._canvas.axes.spines["bottom"].set_bounds(start, end)
            name = self._text("y name", ha="left", va="center", rotation=90)
            options = text.literal(world.names[1], color=style.MUTED)
            place = ((4 - left) / width, 0.5)
            name.set(
                text=world.names[1],
                position=place,
                transform=self._canvas.axes.transAxes,
                **options,
            )
            return (usable + _BAR_GAP) / width, 0.0, 1.0
        rows, columns = world.shape
        side = self._cell = min(usable / columns, (height - 4) / rows)
        aside, above = (usable / side - columns) / 2, (height / side - rows) / 2
        chart.x_limits = (-aside, width / side - aside)
        chart.y_limits = (rows + above, -above)
        reach = min(max(rows * side, 70) / height, 1.0) / 2
        return ((aside + columns) * side + _BAR_GAP) / width, 0.5 - reach, 0.5 + reach

    def _bar(self, name: str, span: Span, left: float, bottom: float, top: float) -> None:
        axes = self._canvas.axes
        corners = np.stack(np.meshgrid([0.0, 1.0], np.linspace(0, 1, 65)), axis=-1)
        width = _BAR_WIDTH / max(self._panel.cell.width - 2 * axes_style.RIGHT, 1)
        place = Affine2D().scale(width, top - bottom).translate(left, bottom) + axes.transAxes
        shades = _colors(name, np.linspace(0, 1, 64)[:, None], (0, 1))
        self._mesh("bar", corners).set(array=shades, transform=place)
        beside = place + ScaledTranslation(0.04, 0, axes.figure.dpi_scale_trans)
        for height, value, side in zip((0, 1), span, ("bottom", "top"), strict=True):
            label = self._text(("bar", height), ha="left", va=side)
            label.set(text=_number(value, 3), position=(1, height), transform=beside)

    def _arrows(self, world: GridWorld, colors: Floats) -> None:
        best, unvisited = self._snapshot.actions, self._snapshot.unvisited
        best = best & ~(unvisited & best.all(axis=-1))[..., None]
        rows, columns, actions = np.nonzero(best)
        ways = world.moves[actions] @ np.array([1j, 1])  # As x + iy, with y downward.
        kinds = np.where(ways == 0, 2, best.sum(axis=-1)[rows, columns] > 1)
        halves = np.array([_ARROW, _TIED, _DOT]) @ np.array([1, 1j])
        outlines = np.hstack([halves, halves[:, ::-1].conj()])[kinds]
        middles = columns + 0.5 + 1j * (rows + 0.5)
        points = middles[:, None] + outlines * np.exp(1j * np.angle(ways))[:, None]
        self._canvas.shapes("arrows", np.stack([points.real, points.imag], -1), gid="arrows")
        text_colors = np.where(unvisited, style.MUTED, _text_colors(colors))[rows, columns]
        arrows = self._canvas.artist("arrows", lambda: self._canvas.axes.collections[-1])
        arrows.set(facecolor=text_colors.tolist(), linewidth=0)

    def _marks(self, name: str, cells: Mask, color: str, marker: str) -> None:
        options: dict[str, Any] = {"color": color, "marker": marker, "linestyle": "", "gid": name}
        line = self._canvas.artist(
            name, lambda: self._canvas.axes.add_line(Line2D([], [], **options))
        )
        rows, columns = np.nonzero(cells)
        size, stroke = self._cell * (0.5 if marker == "*" else 0.28), min(self._cell / 20, 2)
        line.set(data=(columns + 0.5, rows + 0.5), markersize=size, markeredgewidth=stroke)

    def _mesh(self, key: str, corners: Floats) -> QuadMesh:
        def make() -> QuadMesh:
            mesh = QuadMesh(corners, antialiased=False, zorder=1, gid=key, clip_on=False)
            self._canvas.axes.add_collection(mesh, autolim=False)
            return mesh

        return self._canvas.artist(key, make)

    def _text(self, key: Hashable, **options: Any) -> Text:
        options |= text.literal("", color=style.MUTED)
        return self._canvas.artist(key, lambda: self._canvas.axes.text(0, 0, "", **options))


def _colors(name: str, values: Floats, span: Span) -> Floats:
    shares = np.clip((values - span[0]) / (span[1] - span[0]), 0, 1)
    colors: Floats = colormaps[name](np.nan_to_num(shares))[..., :3]
    colors[np.isnan(shares)] = to_rgb(_NO_VALUE)
    return colors


def _text_colors(colors: Floats) -> NDArray[np.str_]:
    return np.where(colors @ np.array([0.3, 0.59, 0.11]) > 0.5, style.INK, style.PAPER)


def _ticks(span: Floats, indent: str) -> Ticks:
    places = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(*span)
    slack = (span[1] - span[0]) * 1e-6
    inside = [p * (abs(p) > slack) for p in places if span[0] - slack <= p <= span[1] + slack]
    return tuple((float(place), indent + _number(place, 6)) for place in inside)


def _number(value: float, digits: int) -> str:
    return short(float(value), digits).replace("-", "−")
