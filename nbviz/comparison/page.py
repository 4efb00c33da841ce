"""A figure that is laid out in pixels: a title, a line on the method, a legend, and axes below."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nbviz.display import figures, style, text

WIDTH, EDGE, HANDLE = 880, 16, 50
ROOM = WIDTH - 2 * EDGE
_TITLE_LINE, _LINE = 19, 16
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)))


class Page:
    """``body`` is the height of all that lies under the legend."""

    def __init__(
        self, title: str, method: str, entries: Sequence[tuple[Artist, str]], body: float
    ) -> None:
        title, method = text.wrap(title, ROOM, style.TITLE_SIZE, 2), text.wrap(method, ROOM)
        self._entries = entries
        self._columns, rows = _columns([label for _, label in entries])
        method_top = 10 + _TITLE_LINE * len(title.splitlines()) + 2
        self._head = method_top + _LINE * len(method.splitlines()) + 6 + rows * _LINE + 10
        self._height = self._head + round(body)
        self.figure = figures.new_figure(WIDTH, self._height)
        for words, top, size, color in (
            (title, 10, style.TITLE_SIZE, style.INK),
            (method, method_top, style.TEXT_SIZE, style.MUTED),
        ):
            look = text.literal(words, size, color)
            self.figure.text(EDGE / WIDTH, 1 - top / self._height, words, va="top", **look)

    def axes(
        self, left: float, top: float, width: float, height: float, above: Axes | None = None
    ) -> Axes:
        """``top`` counts from the legend's end. It shares its x axis with the one ``above``."""
        bottom = 1 - (self._head + top + height) / self._height
        box = (left / WIDTH, bottom, width / WIDTH, height / self._height)
        axes = self.figure.add_axes(box, sharex=above)
        figures.style_axes(axes)
        axes.set_autoscale_on(False)
        axes.yaxis.set_major_locator(ticks("auto"))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(figures.ShortNumbers())
        return axes

    def add_legend(self) -> None:
        """Once the first axes are there, since it belongs to them."""
        if not self._entries:
            return
        corner = (EDGE / WIDTH, 1 - (self._head - 10) / self._height)
        look = {"borderpad": 0, "borderaxespad": 0, "labelspacing": 0.25, "columnspacing": 1.2}
        look |= {"handlelength": 2.0, "handletextpad": 0.5, "ncols": self._columns}
        handles, labels = zip(*self._entries, strict=True)
        where = {"bbox_to_anchor": corner, "bbox_transform": self.figure.transFigure}
        figures.add_legend(self.figure.axes[0], handles, labels, loc="lower left", **where, **look)


def ticks(most: Any, *, whole: bool = False) -> MaxNLocator:
    return MaxNLocator(most, steps=[1, 2, 2.5, 5, 10], integer=whole)


def label_axes(axes: Axes, *, title: str = "", x: str = "", y: str = "") -> None:
    """Each is wrapped to the room that it has."""
    width, height = axes.bbox.width, axes.bbox.height
    if title:
        title = text.wrap(title, width + 20, style.TEXT_SIZE + 1, lines=2)
        axes.set_title(title, loc="center", pad=5, **text.literal(title, style.TEXT_SIZE + 1))
    if x:
        axes.set_xlabel(text.wrap(x, width + 20, lines=1), **text.literal(x, color=style.MUTED))
    if y:
        axes.set_ylabel(text.wrap(y, height + 30, lines=1), **text.literal(y, color=style.MUTED))


def line_style(number: int) -> dict[str, Any]:
    round_, place = divmod(number, len(style.PALETTE))
    return {"color": style.PALETTE[place], "linestyle": _DASHES[round_ % len(_DASHES)]}


def _columns(labels: list[str]) -> tuple[int, int]:
    """The most columns that fit, and the lines that those take."""
    count, columns = 1, [labels]
    for rows in range(1, len(labels) + 1):
        count = math.ceil(len(labels) / rows)
        size, extra = divmod(len(labels), count)  # matplotlib fills the first columns the fullest.
        starts = [column * size + min(column, extra) for column in range(count + 1)]
        columns = [labels[start:end] for start, end in pairwise(starts)]
        if sum(max(map(text.width, column)) + HANDLE for column in columns) <= ROOM:
            break
    return count, max(len("\n".join(column).splitlines()) for column in columns)
