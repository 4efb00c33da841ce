"""Logged values, each quantity in a strip with a scale of its own."""

from __future__ import annotations

import math
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from nbviz.core import names
from nbviz.core.context import AgentContext
from nbviz.core.events import PlotType
from nbviz.core.internal import internal
from nbviz.display import style
from nbviz.plot.curve import CurvePlot, Limits, XAxis, YScale

if TYPE_CHECKING:
    from nbviz.dashboard.panel import ChartPanel

_STRIPS = 3
_MOST_PANELS = 4


class Metrics(CurvePlot):
    """Values from ``run.log``, with ``val_x`` beside ``x``.

    Each quantity gets a strip with its own scale, three to a panel, and the first twelve are
    shown. The keyword arguments are those of :class:`Returns`.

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
        logged = internal(context.history).metrics
        return names.paired(name for name in logged if self._matches(name) and len(logged[name]))

    def _panels(self, context: AgentContext) -> int:
        return min(math.ceil(len(self._groups(context)) / _STRIPS), _MOST_PANELS)

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        everything = self._groups(context)
        strips = min(math.ceil(len(everything) / max(self._panels(context), 1)), _STRIPS)
        groups = everything[panel.page * strips :][:strips]
        if not groups:
            panel.chart().note = self._explain(context)
            return
        charts = panel.charts(len(groups))
        hidden = len(everything) - _STRIPS * _MOST_PANELS
        if hidden > 0 and panel.page == _MOST_PANELS - 1:
            charts[0].title = f"{self._title} ({hidden} more not shown)"
        for chart, group in zip(charts, groups, strict=True):
            self._set_axes(panel, chart, context)
            for name in group:
                held_out = names.is_held_out(name)
                alike = [other for other in group if names.is_held_out(other) == held_out]
                first = style.EVALUATION if held_out else style.TRAINING
                color = (first, *style.PALETTE[2 + held_out :: 2])[alike.index(name) % 4]
                table = internal(context.history).metrics[name]
                chart.key(name, color)
                x = self._x_values(table, context)
                chart.series(name, x, table["value"], color, self._window, linewidth=1.5)

    def _explain(self, context: AgentContext) -> str:
        logged = list(internal(context.history).metrics)
        if not logged:
            return "Nothing has been logged yet. Call run.log(name=value)."
        known = f" Logged so far: {', '.join(logged[:12])}."
        if self._patterns:
            return f"No metric matches {', '.join(self._patterns)}.{known}"
        return self._why_empty() + known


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
