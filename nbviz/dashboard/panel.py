"""A cell of a built-in subplot: one chart, or several stacked over one x axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nbviz.core.arrays import Pixels
from nbviz.core.context import AgentContext
from nbviz.core.internal import internal
from nbviz.curves import limits
from nbviz.dashboard.axes_style import LEFT, RIGHT
from nbviz.dashboard.chart import Chart
from nbviz.dashboard.grid import Box
from nbviz.display import style

Painter: TypeAlias = Callable[["ChartPanel", AgentContext], str | None]
"""Declares a panel's marks, and returns its default title, if it has one."""

_FIRST_SECONDS = 8.0
"""A young run's x axis leaves room for this long, since each jump costs a full redraw."""


class ChartPanel:
    """What a built-in subplot's ``_paint`` is given.

    Attributes:
        page: Which of the subplot's panels this is, from 0.
        x_end: Set by ``_paint`` where it knows how far x will go.
    """

    def __init__(self, figure: Figure, paint: Painter | None, page: int = 0) -> None:
        self._figure, self._paint = figure, paint
        self.page = page
        self.cell = Box(0, 0, 1, 1)
        self.x_end: float | None = None
        self._charts: list[Chart] = []
        self._x_limits: limits.Span | None = None

    @classmethod
    def paint_once(cls, paint: Painter, axes: Axes, context: AgentContext) -> None:
        """Draw on axes that someone else owns, inside the place that they have."""
        figure: Any = axes.get_figure(root=True)
        panel = cls(figure, paint)
        panel._charts = [Chart(axes)]
        left, bottom, width, height = map(round, axes.bbox.bounds)
        top = round(figure.bbox.height) - bottom - height
        panel.place(Box(left - LEFT, top - 42, width + LEFT + RIGHT, height + 82))
        panel.draw(context, stale=True, tight=True)

    def charts(self, count: int) -> list[Chart]:
        """This many charts, from the top down. They are the same objects at every draw."""
        while len(self._charts) < count:
            self._charts.append(Chart(self._figure.add_axes((0, 0, 1, 1))))
        while len(self._charts) > count:
            self._charts.pop().axes.remove()
        return self._charts

    def chart(self) -> Chart:
        return self.charts(1)[0]

    def place(self, cell: Box) -> None:
        self.cell = cell
        for chart in self._charts:
            chart.invalidate()

    def draw(self, context: AgentContext, *, stale: bool, tight: bool) -> None:
        if self._paint is None:
            return
        for chart in self._charts:
            chart.begin()
        try:
            title = self._paint(self, context)
        except KeyboardInterrupt:
            self.remove()  # A half-updated envelope would count its points twice.
            raise
        self._charts[0].title = self._charts[0].title or title or ""
        train = context.train and internal(context.train)
        young = _FIRST_SECONDS / max(train.time - train.start[1], 0.25) if train else 0
        self._finish(tight, ahead=max(2.0, young))

    def say(self, title: str, note: str, color: str = style.INK) -> None:
        """Show only words."""
        chart = self.chart()
        chart.title, chart.note, chart.title_color = title, note, color
        self._finish(tight=True, ahead=1)

    def render(self, renderer: Any, scratch: Pixels, target: Pixels) -> None:
        for chart in self._charts:
            chart.render(renderer, scratch, target)

    def remove(self) -> None:
        self.charts(0)

    def _finish(self, tight: bool, ahead: float) -> None:
        spans = [chart.x_span for chart in self._charts if chart.x_span]
        if spans:
            low, high = min(0.0, *(span[0] for span in spans)), max(span[1] for span in spans)
            if tight:
                self._x_limits = (low, low + (high - low or 1.0) * 1.025)
            else:
                self._x_limits = limits.onward(low, high, self._x_limits, ahead, self.x_end)
        last = len(self._charts) - 1
        margins = [
            chart.margins(self.cell.width, lowest=index == last)
            for index, chart in enumerate(self._charts)
        ]
        each = max((self.cell.height - sum(map(sum, margins))) // len(margins), 4)
        top, bottom = self.cell.top, self.cell.top + self.cell.height
        boxes, left = [], 0
        for index, (chart, margin) in enumerate(zip(self._charts, margins, strict=True)):
            end = bottom if index == last else min(top + sum(margin) + each, bottom)
            boxes.append(Box(self.cell.left, top, self.cell.width, end - top))
            left = max(left, chart.fit(end - top - sum(margin), tight=tight))
            top = end
        for chart, box in zip(self._charts, boxes, strict=True):
            chart.finish(box, left, self._x_limits, lowest=box is boxes[-1])
