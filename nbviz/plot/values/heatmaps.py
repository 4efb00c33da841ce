"""Values as a heatmap: its colours, its kinds of cell, and its arrows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from nbviz.charts.grid import Grid
from nbviz.charts.map_marks import ColorScale, Cover, Heatmap
from nbviz.charts.scene import Chart
from nbviz.core.arrays import Floats
from nbviz.core.text import short
from nbviz.curves.limits import Span
from nbviz.display import style
from nbviz.envs.grid_layout import GridLayout, Mask

_TIE = 1e-6
"""Actions whose scores differ by less than this share of the best are tied."""
_MOST_NUMBERS = 200_000
"""Under one slider, so that a saved notebook stays small."""
_MOST_POSITIONS = 2_000
_WIDEST, _TALLEST, _NARROWEST = 960, 620, 300
_BESIDE, _ABOVE = 96, 58
"""The pixels that a panel needs for its colour bar, and for its words."""


class Cells:
    """Which cover each cell has at each position. A later one takes the place of an earlier."""

    def __init__(self, values: Floats) -> None:
        """``values`` are those of a ``Heatmap``."""
        self.values = values
        self._kinds = np.zeros(values.shape[:3], dtype=np.uint16)
        self._covers = [Cover("", style.PAPER, shows=1.0)]
        self._keys: list[tuple[str, str, str]] = []

    @property
    def plain(self) -> Floats:
        """The finite values that have their full colour."""
        values: Floats = self.values[self._shows == 1]
        return values[np.isfinite(values)]

    def cover(self, cells: Mask, cover: Cover, key: str = "area") -> None:
        """``key`` is its mark in the legend, if it is to have an entry."""
        if not cells.any():
            return
        self._kinds[np.broadcast_to(cells, self._kinds.shape)] = len(self._covers)
        self._covers.append(cover)
        if cover.label and key:
            self._keys.append((cover.label, cover.color if key == "area" else style.INK, key))

    def cover_layout(self, layout: GridLayout) -> None:
        """An ending shows its value too, if that is not 0."""
        endings = [(layout.holes, layout.hole_name, "×", "x"), (layout.goals, "goal", "★", "*")]
        if layout.rewards is not None:
            ends = layout.holes | layout.goals
            signs = {reward: signed(reward) for reward in np.unique(layout.rewards[ends])}
            endings = [
                (ends & (layout.rewards == reward), f"ends with {sign}", sign, "")
                for reward, sign in signs.items()
            ]
        has_value = (self.values != 0).any(axis=-1)
        for cells, label, sign, key in endings:
            self.cover(cells & ~has_value, Cover(label, style.ENDING, sign), key)
            self.cover(cells & has_value, Cover(label, style.ENDING, sign, shows=1.0), key)
        self.cover(layout.walls, Cover("wall", style.GREY))

    def add_to(
        self, chart: Chart, names: Sequence[str], scale: ColorScale, *, numbered: bool = False
    ) -> None:
        chart.fixed = True
        chart.add("cells", Heatmap(self.values, names, scale, self._kinds, self._covers, numbered))
        for key in self._keys:
            chart.key(*key)
        if not np.isfinite(self.values[self._shows > 0]).all():
            chart.key("NaN or ∞", style.ALARM, "area")

    @property
    def _shows(self) -> Floats:
        return np.array([cover.shows for cover in self._covers])[self._kinds]


def color_scale(colormap: str, span: Span, *, log: bool = False) -> ColorScale:
    low, high = span
    ends = [short(end, 3 if len(short(end)) <= 7 else 2).replace("-", "−") for end in span]
    return ColorScale(colors_of(colormap), low, high, ends, log)


@cache
def colors_of(colormap: str, count: int = 13) -> tuple[str, ...]:
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    return tuple(map(to_hex, colormaps[colormap](np.linspace(0, 1, count))))


def span_of(values: Floats) -> Span:
    """The ends of a colour bar for finite values."""
    if not values.size:
        return 0.0, 1.0
    low, high = float(values.min()), float(values.max())
    if short(low) == short(high):  # Cells that show one number get one colour.
        return (min(low, 0.0), max(high, 0.0)) if low else (0.0, 1.0)
    tiny = high / 500 - low / 500  # An end this near 0 is moved out to it.
    return (0.0 if 0 < low < tiny else low), (0.0 if -tiny < high < 0 else high)


def signed(reward: float) -> str:
    return ("+" if reward > 0 else "") + short(float(reward)).replace("-", "−")


def best_actions(scores: Floats) -> Mask:
    """Along the last axis, whether each is the highest or ties with it. NaN is never best."""
    top = np.fmax.reduce(scores, axis=-1, keepdims=True)
    best: Mask = scores >= top - _TIE * np.abs(np.where(np.isfinite(top), top, 0))
    return best


def most_positions(numbers: int) -> int:
    """Of a slider, if each takes so many ``numbers``."""
    return min(max(_MOST_NUMBERS // numbers, 2), _MOST_POSITIONS)


def kept_positions(count: int, numbers: int) -> NDArray[np.intp]:
    """Evenly spaced, from the first to the last."""
    most = most_positions(numbers)
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def fitting_grid(shape: tuple[int, int], panels: int, *, triangles: bool = False) -> Grid:
    """For maps of square cells: side by side, if they then stay large enough for their numbers."""
    rows, columns = shape
    best, least = (104, 84) if triangles else (72, 44)
    across = panels if (least * columns + _BESIDE) * panels <= _WIDEST else 1
    side = min(best, (_WIDEST // across - _BESIDE) / columns, (_TALLEST - _ABOVE) / rows)
    width = max(round(side * columns) + _BESIDE, _NARROWEST)
    return Grid(across, panel_size=(width, max(round(side * rows), 40) + _ABOVE))
