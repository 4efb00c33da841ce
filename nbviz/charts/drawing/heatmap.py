"""A heatmap with its arrows and highlight. ``assets/heatmap.js`` follows the same rules.

A point is a complex number of cells, ``column + 1j * row``.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Protocol, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb, to_rgba_array
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray

from nbviz.charts.map_marks import SIDES, Arrows, ColorScale, Heatmap, Highlight
from nbviz.core.arrays import Floats
from nbviz.core.text import short
from nbviz.display import style, text

Points: TypeAlias = NDArray[np.complex128]

BAR_ROOM = 78
_BAR_GAP, _BAR_WIDTH, _SHORTEST_BAR, _SHADES = 10, 10, 40, 64
_LEAST_FONT, _GOOD_FONT, _MOST_FONT, _MOST_SIGN, _LETTER = 7, 9, 15, 26, 0.62
"""Pixels, and the width of a letter as a share of its size."""
_SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
_TRIANGLE = np.array([0, 1 - 1j, 1 + 1j]) / 2
_WAYS = np.array([right + 1j * down for down, right in SIDES])
_HALF_ARROWS = {  # Pointing right, from a cell's middle.
    "whole": [-0.27 + 0.04j, 0.04 + 0.04j, 0.04 + 0.15j, 0.3],
    "tied": [0.025j, 0.21 + 0.025j, 0.21 + 0.1j, 0.39],
    "edge": [0.34, 0.34, 0.34 + 0.09j, 0.46],
    "inner": [0.05, 0.05, 0.05 + 0.045j, 0.135],
    "dot": [-0.07, -0.05 + 0.05j, 0.07j, 0.05 + 0.05j],
}


class Canvas(Protocol):
    """Keeps an artist for each key from one draw to the next."""

    axes: Axes

    def shapes(self, key: Hashable, polygons: Any, **look: Any) -> Any: ...

    def text(self, key: Hashable) -> Any: ...


class HeatmapDrawing:
    """On axes that have their final size."""

    def __init__(self, canvas: Canvas, heatmap: Heatmap, *, square: bool) -> None:
        self._canvas, self._heatmap, self._square = canvas, heatmap, square
        rows, self._columns, self._parts = heatmap.values.shape[1:]
        axes = canvas.axes
        self._side = axes.bbox.width / self._columns
        self._height = axes.bbox.height
        to_axes = Affine2D().scale(1 / self._columns, -1 / rows).translate(0, 1)
        self._transform = to_axes + axes.transAxes
        row, column = np.divmod(np.arange(rows * self._columns), self._columns)
        self._middles = column + 0.5 + 1j * (row + 0.5)

        self._values = heatmap.values[-1].reshape(-1, self._parts)
        self._kinds = heatmap.kinds[-1].ravel()
        self._shows = np.array([cover.shows for cover in heatmap.covers])[self._kinds]
        self._under = to_rgba_array([cover.color for cover in heatmap.covers])[self._kinds, :3]
        shows = self._shows[:, None, None]
        self._colors = shows * _colors(heatmap.scale, self._values)
        self._colors += (1 - shows) * self._under[:, None]
        is_light = self._colors @ np.array([0.3, 0.59, 0.11]) > 0.5
        self._inks = np.where(is_light, style.INK, style.PAPER)

    def draw(self, arrows: Arrows | None, highlight: Highlight | None) -> None:
        least = 52 if self._parts > 1 else 36 if arrows else 22
        has_numbers = self._square and self._side >= least
        self._cells()
        self._signs()
        if has_numbers:
            self._numbers(0.62 if arrows else 0.8)
        if arrows:
            self._arrows(arrows, has_numbers)
        if highlight:
            self._highlight(highlight)
        if self._heatmap.scale.ends:
            self._bar()

    def _cells(self) -> None:
        lined = self._square and self._side >= 12
        look = {"edgecolor": style.PAPER if lined else "face", "linewidth": 1.0 if lined else 0.3}
        squares = self._middles[:, None] + _SQUARE
        self._shapes("cells", squares, facecolor=self._colors[:, 0], **look)
        if self._parts > 1:
            shown = self._shows > 0
            triangles = self._middles[shown, None, None] + _WAYS[:, None] * _TRIANGLE
            colors = self._colors[shown].reshape(-1, 3)
            thin = look | {"linewidth": 0.2}
            self._shapes("triangles", triangles.reshape(-1, 3), facecolor=colors, **thin)
            self._shapes("borders", squares[shown & lined], facecolor="none", zorder=2.1, **look)

    def _signs(self) -> None:
        for kind, cover in enumerate(self._heatmap.covers):
            offset, share = (-0.38 - 0.39j, 0.17) if cover.shows else (0, 0.6)
            size = min(self._side * share * min(1, 1.4 / max(len(cover.sign), 1)), _MOST_SIGN)
            for cell in np.flatnonzero(self._kinds == kind) if cover.sign and size >= 4 else ():
                place = self._middles[cell] + offset
                self._text(("sign", cell), cover.sign, place, size, self._inks[cell, -1])

    def _numbers(self, room: float) -> None:
        """``room`` is the width of a whole cell's number, in cells."""
        offsets, rooms = [0j], [room]
        if self._parts > 1:
            offsets, rooms = list(_WAYS * [0.315, 0.36, 0.315, 0.36]), [0.34, 0.5, 0.34, 0.5]
        most = np.clip(
            self._side * (0.18 if self._parts == 1 else 0.11), _GOOD_FONT + 1, _MOST_FONT
        )
        for cell in np.flatnonzero(self._shows):
            for part, value in enumerate(self._values[cell]):
                for digits in (3, 2):
                    words = _number(value, digits)
                    size = min(most, rooms[part] * self._side / (_LETTER * len(words)))
                    if size >= _GOOD_FONT:
                        break
                if size >= _LEAST_FONT:
                    place = self._middles[cell] + offsets[part]
                    self._text(("number", cell, part), words, place, size, self._inks[cell, part])

    def _arrows(self, arrows: Arrows, has_numbers: bool) -> None:
        chosen = arrows.chosen[-1].reshape(len(self._middles), -1)
        cells, moves = np.nonzero(chosen)
        ways = (np.array(arrows.moves) @ np.array([1j, 1]))[moves]
        forms = np.where(chosen.sum(axis=1)[cells] > 1, "tied", "whole")
        if has_numbers:
            forms[:] = "edge" if self._parts == 1 else "inner"
        forms[ways == 0] = "dot"
        halves = np.array([_HALF_ARROWS[form] for form in forms]).reshape(-1, 4)
        outlines = np.hstack([halves, halves[:, ::-1].conj()])
        outlines[ways == 0, 4:] = -halves[ways == 0]
        middles = self._middles[cells] + 0.26j * (ways == 0) * has_numbers
        points = middles[:, None] + outlines * np.exp(1j * np.angle(ways))[:, None]
        parts = np.abs(ways[:, None] - _WAYS[: self._parts]).argmin(axis=1)
        inks = self._inks[cells, parts].tolist()
        self._shapes("arrows", points, facecolor=inks, linewidth=0, zorder=3)

    def _highlight(self, highlight: Highlight) -> None:
        if (spot := highlight.spots[-1]) is None:
            return
        middle = self._middles[spot.cell]
        outlines = {"highlight": middle + _SQUARE}
        if spot.side is not None:
            outlines["highlight"] = middle + _WAYS[spot.side] * _TRIANGLE
        if spot.next_cell is not None:
            target = self._middles[spot.next_cell]
            outlines = {"next cell": target + _SQUARE, **outlines}
            if target != middle:
                outlines["transition"] = _transition(middle, target)
        for key, outline in outlines.items():
            edge = {"facecolor": "none", "zorder": 4, "joinstyle": "round"}
            self._shapes(f"{key} halo", outline[None], edgecolor=style.PAPER, linewidth=4, **edge)
            edge["linestyle"] = "--" if key == "next cell" else "-"
            self._shapes(key, outline[None], edgecolor=highlight.color, linewidth=2.2, **edge)

    def _bar(self) -> None:
        scale = self._heatmap.scale
        row = self._height * self._columns / len(self._middles)
        left = self._columns + _BAR_GAP / self._side
        right = left + _BAR_WIDTH / self._side
        height = max(self._height, _SHORTEST_BAR) / row
        edges = np.linspace(height, 0, _SHADES + 1)[:, None] * 1j
        shades = np.hstack([edges[:-1], edges[:-1], edges[1:], edges[1:]])
        colors = _shades(scale, np.linspace(0, 1, _SHADES))
        bar = shades + np.array([left, right, right, left])
        self._shapes("bar", bar, facecolor=colors, edgecolor="face", linewidth=0.6)
        for end, (words, y) in enumerate(zip(scale.ends, (height - 7 / row, 7 / row), strict=True)):
            place = right + 4 / self._side + 1j * y
            self._text(("bar", end), words, place, 11.5, style.MUTED, align="left")

    def _shapes(self, key: str, points: Points, **look: Any) -> None:
        shapes = self._canvas.shapes(key, np.stack([points.real, points.imag], axis=-1))
        shapes.set(gid=key, transform=self._transform, clip_on=False, **look)

    def _text(
        self,
        key: tuple[Any, ...],
        words: str,
        place: complex,
        pixels: float,
        color: str,
        align: str = "center",
    ) -> None:
        label = self._canvas.text(key)
        label.set(text=words, gid=key[0], **text.literal(words, pixels * 72 / style.DPI, color))
        label.set(position=(place.real, place.imag), transform=self._transform)
        label.set(ha=align, va="center_baseline")


def _number(value: float, digits: int) -> str:
    return short(float(value), digits).replace("-", "−").replace("inf", "∞").replace("nan", "NaN")


def _transition(start: complex, end: complex) -> Points:
    """An arrow beside the line between two middles, where no number is."""
    way = (end - start) / abs(end - start)
    tail, tip = start + way * (0.3 - 0.27j), end + way * (-0.3 - 0.27j)
    return np.array([tail, tip, tip + way * (-0.1 + 0.07j), tip + way * (-0.1 - 0.07j), tip])


def _colors(scale: ColorScale, values: Floats) -> Floats:
    warp = np.log if scale.log else lambda value: value / 2  # Halves cannot overflow.
    inside = np.clip(np.nan_to_num(values), scale.low, scale.high)
    colors = _shades(scale, (warp(inside) - warp(scale.low)) / (warp(scale.high) - warp(scale.low)))
    colors[~np.isfinite(values)] = to_rgb(style.ALARM)
    return colors


def _shades(scale: ColorScale, shares: Floats) -> Floats:
    stops = to_rgba_array(list(scale.colors))[:, :3]
    places = np.linspace(0, 1, len(stops))
    return np.stack([np.interp(shares, places, channel) for channel in stops.T], axis=-1)
