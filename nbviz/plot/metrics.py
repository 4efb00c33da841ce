"""Logged values, each quantity in a strip with a scale of its own."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import partial
from typing import TYPE_CHECKING, Any

from nbviz.charts.axis_limits import Limits
from nbviz.core import names
from nbviz.core.context import AgentContext
from nbviz.core.events import PlotType
from nbviz.core.table import Table
from nbviz.display import style
from nbviz.plot import metric_names
from nbviz.plot.curve import CurvePlot, XAxis, YScale

if TYPE_CHECKING:
    from nbviz.charts.scene import Chart
    from nbviz.dashboard.panel import ChartPanel

STRIPS = 3
_MOST_PANELS = 4


class Metrics(CurvePlot):
    """Values from ``run.log``, with ``val_x`` beside ``x``.

    Each quantity gets a strip with its own scale, three to a panel. Of more than twelve, those
    that change come first, and each family of names gets its turn. A notebook's reader can search
    for the rest. The keyword arguments are those of :class:`Returns`.

    Args:
        patterns: Names, or patterns with ``*`` and ``?``. With none, all that are not losses.
    """

    plot_type = PlotType.TRAIN_METRICS
    _default_title = "Metrics"

    def __init__(
        self,
        *patterns: str,
        x: XAxis | None = None,
        window: int = 1,
        yscale: YScale = "auto",
        xlim: Limits | None = None,
        ylim: Limits | None = None,
        title: str | None = None,
        plot_type: PlotType | None = None,
    ) -> None:
        title = self._default_title if title is None else title
        super().__init__(x, window, yscale, xlim, ylim, title, plot_type)
        if not all(isinstance(pattern, str) for pattern in patterns):
            raise TypeError(f'Give each name by itself, as in Metrics("a", "b*"), not {patterns}.')
        self._patterns = patterns
        self._known: tuple[tuple[str, ...], list[list[str]]] = (), []
        """The names that were last seen, and their groups."""

    def _is_default(self, name: str) -> bool:
        return not (names.is_loss(name) or name.startswith(names.MODEL_METRICS))

    def _why_empty(self) -> str:
        return "Nothing but losses has been logged. Call run.log(name=value)."

    def _matches(self, name: str) -> bool:
        if not self._patterns:
            return self._is_default(name)
        spellings = (name, names.stem(name))
        return any(
            spelling == pattern or fnmatchcase(spelling, pattern)
            for pattern in self._patterns
            for spelling in spellings
        )

    def _groups(self, context: AgentContext) -> list[list[str]]:
        """The names in each strip. The result is shared, and must not be changed."""
        logged = tuple(name for name, table in context.history_data.metrics.items() if table)
        if (known := self._known)[0] != logged:
            known = self._known = logged, metric_names.paired(filter(self._matches, logged))
        return known[1]

    def _window_of(self, name: str) -> int:
        return self._window

    def _panels(self, context: AgentContext) -> int:
        return min(math.ceil(len(self._groups(context)) / STRIPS), _MOST_PANELS)

    def _version(self, context: AgentContext) -> Hashable:
        groups = self._groups(context)
        return self._sizes(context, [name for group in groups for name in group])

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        everything = self._groups(context)
        pages = max(self._panels(context), 1)
        shown = _chosen(everything, context.history_data.metrics)
        start, end = (math.ceil(len(shown) * (panel.page + n) / pages) for n in (0, 1))
        if not (groups := shown[start:end]):
            panel.chart().note = self._explain(context)
            return
        charts = panel.charts(len(groups))
        charts[0].title = f"{self._title}, part {panel.page + 1}" if panel.page else self._title
        if (hidden := len(everything) - len(shown)) and panel.page == _MOST_PANELS - 1:
            charts[0].title += f" ({hidden} more not shown)"
        for chart, group in zip(charts, groups, strict=True):
            self._paint_strip(panel, chart, context, group)

    def _offers(self, context: AgentContext) -> Iterable[str]:
        return [name for group in self._groups(context) for name in group]

    def _paint_offered(self, panel: ChartPanel, context: AgentContext, name: str) -> None:
        self._paint_strip(panel, panel.chart(), context, [name])

    def _paint_strip(
        self, panel: ChartPanel, chart: Chart, context: AgentContext, group: list[str]
    ) -> None:
        tables = filter(None, map(context.history_data.metrics.get, group))
        last_step = max((table.last("step") for table in tables), default=0)
        self._set_axes(panel, chart, context, last_step)
        for name in group:
            self._paint_metric(chart, context, name, group)

    def _paint_metric(
        self, chart: Chart, context: AgentContext, name: str, group: list[str]
    ) -> None:
        held_out = names.is_held_out(name)
        window = self._window_of(name)
        alike = [other for other in group if names.is_held_out(other) == held_out]
        first = style.EVALUATION if held_out else style.TRAINING
        color = (first, *style.PALETTE[2 + held_out :: 2])[alike.index(name) % 4]
        table = context.history_data.metrics[name]
        chart.key(name if window == self._window else f"{name}, mean of {window}", color)
        look: dict[str, Any] = {"linewidth": 1.5, "locate": partial(self._places, table, context)}
        if held_out and len(alike) < len(group):  # Its few points would lag far behind in a mean.
            look |= {"marker": "o", "zorder": 4, "smooths": False}
        x = self._x_values(table, context)
        chart.series(name, x, table["value"], color, window, metric=name, **look)

    def _explain(self, context: AgentContext) -> str:
        logged = list(context.history_data.metrics)
        if not logged:
            return "Nothing has been logged yet. Call run.log(name=value)."
        known = f" Logged so far: {', '.join(logged[:12])}."
        if self._patterns:
            return f"No metric matches {', '.join(self._patterns)}.{known}"
        return self._why_empty() + known


def is_constant(table: Table) -> bool:
    values = table["value"]
    return bool(values[0] == values[-1] and (values == values[0]).all())


def _chosen(groups: list[list[str]], metrics: Mapping[str, Table]) -> list[list[str]]:
    """As many as there is room for. A constant gets only room that no curve wants."""
    room = STRIPS * _MOST_PANELS
    if len(groups) <= room:
        return groups
    curves = [one for one in groups if not all(is_constant(metrics[name]) for name in one)]
    chosen = metric_names.fair_share(curves, room)
    if len(chosen) < room:
        constants = [group for group in groups if group not in curves]
        chosen = chosen + metric_names.fair_share(constants, room - len(chosen))
    return [group for group in groups if group in chosen]


class Loss(Metrics):
    """Every metric that is named like a loss: with "loss", "objective" or "obj" as a word.

    Each has its own scale, so that a critic's loss in the hundreds does not flatten an actor's
    around zero. The arguments are those of :class:`Metrics`.
    """

    _default_title = "Loss"

    def _is_default(self, name: str) -> bool:
        return names.is_loss(name)

    def _why_empty(self) -> str:
        return "No metric is named like a loss. Call run.log(loss=value)."
