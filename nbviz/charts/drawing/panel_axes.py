"""A panel's charts, stacked in one cell of a figure."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure

from nbviz.charts import ranges
from nbviz.charts.drawing.axes_style import LEFT, RIGHT
from nbviz.charts.drawing.chart_axes import ChartAxes
from nbviz.charts.drawing.heading import HeadingText
from nbviz.charts.grid import Box
from nbviz.charts.scene import Panel, Scene
from nbviz.core.arrays import Pixels
from nbviz.curves import limits
from nbviz.display import figures, text

_CAPTION_LINE = 15


def to_figure(scene: Scene) -> Figure:
    (width, height), cells = scene.grid.cells(len(scene.panels))
    heading = scene.heading and HeadingText(scene.heading, width)
    above = heading.height if heading else 0
    caption = text.wrap(scene.slider.captions[-1], width - 2 * RIGHT) if scene.slider else ""
    below = _CAPTION_LINE * len(caption.splitlines()) + 8 * bool(caption)
    figure = figures.new_figure(width, above + height + below)
    if caption:
        place = RIGHT / width, below / (above + height + below)
        figure.text(*place, caption, va="top", **text.literal(caption))
    for panel, cell in zip(scene.panels, cells, strict=True):
        PanelAxes(figure, cell._replace(top=above + cell.top)).draw(panel, tight=True)
    for before, axes in reversed(list(pairwise(figure.axes))):  # A row names its y axis once.
        if before.get_ylabel() == axes.get_ylabel() and before.bbox.x1 < axes.bbox.x0:
            axes.set_ylabel("")
    if heading:
        heading.draw(figure)
    return figure


class PanelAxes:
    def __init__(self, figure: Figure, cell: Box) -> None:
        self._figure, self.cell = figure, cell
        self._charts: list[ChartAxes] = []
        self._x_limits: limits.Span | None = None
        self._shown: tuple[Panel, bool] | None = None

    @classmethod
    def on(cls, axes: Axes) -> PanelAxes:
        """For axes that someone else owns, inside the place that they have."""
        figure: Any = axes.get_figure(root=True)
        left, bottom, width, height = map(round, axes.bbox.bounds)
        top = round(figure.bbox.height) - bottom - height
        made = cls(figure, Box(left - LEFT, top - 42, width + LEFT + RIGHT, height + 82))
        made._charts = [ChartAxes(axes)]
        return made

    def charts(self, count: int) -> list[ChartAxes]:
        """This many, from the top down. They are the same objects at every draw."""
        while len(self._charts) < count:
            self._charts.append(ChartAxes(self._figure.add_axes((0, 0, 1, 1))))
        while len(self._charts) > count:
            self._charts.pop().axes.remove()
        return self._charts

    def place(self, cell: Box) -> None:
        self.cell, self._shown = cell, None
        for chart in self._charts:
            chart.invalidate()

    def draw(self, panel: Panel, *, tight: bool) -> None:
        """Update the artists. ``tight`` limits leave no room for data to come."""
        if self._shown == (panel, tight):
            return
        span = ranges.x_span(panel)
        if tight or span is None:
            self._x_limits = ranges.tight_x(span)
        else:
            self._x_limits = limits.extended(*span, self._x_limits, panel.ahead, panel.x_end)
        charts = self.charts(len(panel.charts))
        cell = self.cell
        for axes, chart in zip(charts, panel.charts, strict=True):
            axes.load(chart, self._x_limits, tight=tight)
        margins = [sum(axes.margins(cell.width, lowest=axes is charts[-1])) for axes in charts]
        unit = (cell.height - sum(margins)) / sum(chart.weight for chart in panel.charts)
        top, bottom = cell.top, cell.top + cell.height
        boxes, left = [], 0
        for axes, chart, margin in zip(charts, panel.charts, margins, strict=True):
            end = min(top + margin + max(int(unit * chart.weight), 4), bottom)
            end = bottom if axes is charts[-1] else end
            boxes.append(Box(cell.left, top, cell.width, end - top))
            left = max(left, axes.fit(end - top - margin, tight=tight))
            top = end
        for axes, box in zip(charts, boxes, strict=True):
            axes.finish(box, left, lowest=axes is charts[-1])
        self._shown = panel, tight

    def render(self, renderer: RendererAgg, scratch: Pixels, target: Pixels) -> None:
        for chart in self._charts:
            chart.render(renderer, scratch, target)

    def remove(self) -> None:
        self.charts(0)
