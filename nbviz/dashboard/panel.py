"""A cell of a built-in subplot: one chart, or several stacked over one x axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from nbviz.charts.grid import Box
from nbviz.charts.scene import Chart, Detail, Panel

Painter: TypeAlias = Callable[["ChartPanel"], str | None]
"""Declares a panel's marks, and returns its default title, if it has one."""


class ChartPanel:
    """What a built-in subplot's ``_paint`` is given.

    Attributes:
        page: Which of the subplot's panels this is, from 0.
        cell: Its place in a figure. The browser may give it another width.
        x_end: Set by ``_paint`` where it knows how far x will go.
    """

    def __init__(self, page: int, cell: Box) -> None:
        self.page, self.cell = page, cell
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
