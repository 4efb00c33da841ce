"""A panel for each metric that the dashboard does not draw, which the reader can open."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from time import monotonic

from nbviz.charts import encoding, marks
from nbviz.charts.grid import Box
from nbviz.charts.scene import Detail, Panel, marks_in
from nbviz.core.context import AgentContext
from nbviz.curves.trace import BUCKETS
from nbviz.dashboard.panel import ChartPanel
from nbviz.dashboard.plot import BuiltIn, metrics_offered, paint_offered
from nbviz.dashboard.subplot import Subplot

_LIVE_BUCKETS, _KEPT_BUCKETS = 4_000, 20_000
"""What all of them share, while the run goes on and at its end."""
_FEWEST_BUCKETS = 50
_RATE = 4_000
"""Bytes a second. They travel together, so the more there are, the less often they are renewed."""
_SHORTEST_WAIT = 3.0


class ClosedPanels:
    def __init__(self, context: AgentContext, subplots: Sequence[Subplot]) -> None:
        self._context = context
        self._subplots = subplots
        self._painters: dict[str, ChartPanel] = {}
        self._panels: dict[str, Panel] = {}
        self._version: object = None
        self._due = 0.0

    def beside(self, drawn: Iterable[Panel], *, final: bool) -> Mapping[str, Panel]:
        """By name, those of the metrics that are in none of these panels."""
        if not final and monotonic() < self._due:
            return self._panels
        history = self._context.history_data
        offers = self._offers(_metrics_in(drawn))
        lengths = [len(history.metrics[name]) for name in offers]
        version = list(offers), lengths, len(history.superseded), final
        if version != self._version:
            self._version = version
            self._describe(offers, _detail(len(offers), final=final))
            size = sum(len(encoding.panel_json(panel)) for panel in self._panels.values())
            self._due = monotonic() + (max(size / _RATE, _SHORTEST_WAIT) if size else 0)
        return self._panels

    def _offers(self, drawn: set[str]) -> dict[str, BuiltIn]:
        """The subplot that would draw each."""
        offers: dict[str, BuiltIn] = {}
        for subplot in self._subplots:
            if isinstance(subplot.plot, BuiltIn) and subplot.in_marks and not subplot.failure:
                for name in metrics_offered(subplot.plot, self._context):
                    offers.setdefault(name, subplot.plot)
        return {name: plot for name, plot in offers.items() if name not in drawn}

    def _describe(self, offers: Mapping[str, BuiltIn], detail: Detail) -> None:
        self._panels = {}
        for name, plot in offers.items():
            painter = self._painters.setdefault(name, ChartPanel(0, Box(0, 0, 0, 0)))
            paint = partial(paint_offered, plot, name, context=self._context)
            self._panels[name] = painter.describe(paint, detail)


def _metrics_in(panels: Iterable[Panel]) -> set[str]:
    return {mark.metric for mark in marks_in(panels) if isinstance(mark, marks.Series)}


def _detail(count: int, *, final: bool) -> Detail:
    """It changes only by halves, since a summary is made anew each time that it does."""
    buckets = BUCKETS
    while buckets > _FEWEST_BUCKETS and buckets * count > (
        _KEPT_BUCKETS if final else _LIVE_BUCKETS
    ):
        buckets //= 2
    points = buckets if final else buckets // 8
    return Detail(points, points, buckets)
