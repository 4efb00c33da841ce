"""A cell of a built-in subplot: one chart, or several stacked over one x axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from nbviz.charts.grid import Box
from nbviz.charts.scene import LIVE_POINTS, Chart, Detail, Panel

if TYPE_CHECKING:
    from nbviz.charts.drawing.chart_axes import ChartAxes
    from nbviz.charts.drawing.panel_axes import PanelAxes

Painter: TypeAlias = Callable[["ChartPanel"], str | None]
"""Declares a panel's marks, and returns its default title, if it has one."""


class ChartPanel:
    """What a built-in subplot's ``_paint`` is given.

    Attributes:
        page: Which of the subplot's panels this is, from 0.
        cell: Its place in a figure. The browser may give it another width.
        x_end: Set by ``_paint`` where it knows how far x will go.
    """

    def __init__(self, page: int, cell: Box, axes: PanelAxes | None = None) -> None:
        self.page, self.cell, self._axes = page, cell, axes
        self.x_end: float | None = None
        self._charts: list[Chart] = []
        self._memories: list[dict[Any, Any]] = []
        self._detail = Detail()

    def charts(self, count: int) -> list[Chart]:
        """This many charts, from the top down. Each has the memory of the last in its place."""
        while len(self._memories) < count:
            self._memories.append({})
        for memory in self._memories[len(self._charts) : count]:
            self._charts.append(Chart(memory=memory, detail=self._detail))
        del self._charts[count:]
        return self._charts

    def chart(self) -> Chart:
        return self.charts(1)[0]

    def first_chart(self) -> Chart:
        """Of those that have been asked for."""
        return self._charts[0]

    def canvas(self) -> ChartAxes:
        """The matplotlib side of the one chart, for a subplot that sets ``_uses_canvas``."""
        if self._axes is None:
            raise RuntimeError("Only a subplot that sets _uses_canvas has a canvas.")
        return self._axes.charts(1)[0]

    def describe(self, paint: Painter, detail: Detail) -> Panel:
        self._charts = []
        self._detail = detail
        try:
            title = paint(self)
        except KeyboardInterrupt:
            self._memories = []  # A half-updated envelope would count its points twice.
            raise
        charts = self._charts or self.charts(1)
        charts[0].title = charts[0].title or title or ""
        return Panel(charts, self.x_end)

    def draw(self, paint: Painter, *, tight: bool) -> None:
        """Describe it, and draw that on its axes."""
        if self._axes is not None:
            detail = Detail() if tight else Detail(LIVE_POINTS)
            self._axes.draw(self.describe(paint, detail), tight=tight)
