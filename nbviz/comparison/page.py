"""A figure that is laid out in pixels: a heading, and axes below it."""

from __future__ import annotations

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nbviz.charts.drawing.heading import HeadingText
from nbviz.charts.scene import Heading
from nbviz.comparison.scene import WIDTH
from nbviz.display import figures, style, text


class Page:
    """``body`` is the height of all that lies under the heading."""

    def __init__(self, heading: Heading, body: int) -> None:
        self._heading = HeadingText(heading, WIDTH)
        self._height = self._heading.height + body
        self._figure = figures.new_figure(WIDTH, self._height)

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        """``top`` counts from the heading's end."""
        bottom = 1 - (self._heading.height + top + height) / self._height
        axes = self._figure.add_axes((left / WIDTH, bottom, width / WIDTH, height / self._height))
        figures.style_axes(axes)
        axes.set_autoscale_on(False)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(figures.ShortNumbers())
        return axes

    def finish(self) -> Figure:
        self._heading.draw(self._figure)
        return self._figure


def ticks(most: int) -> MaxNLocator:
    return MaxNLocator(most, steps=[1, 2, 2.5, 5, 10])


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
