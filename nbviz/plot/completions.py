"""The curves of a language model's completions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from nbviz.charts.marks import Dash
from nbviz.core.completion_curves import CHARACTERS, EQUAL_GROUPS, Curves, curves_among
from nbviz.core.context import AgentContext
from nbviz.core.events import PlotType
from nbviz.core.history import HistoryData
from nbviz.core.text import short
from nbviz.display import style
from nbviz.plot.baselines import paint_baselines, paint_levels
from nbviz.plot.curve import CurvePlot
from nbviz.plot.metrics import is_constant
from nbviz.plot.sources import SHARE_AXIS
from nbviz.readers.series import logged_as

if TYPE_CHECKING:
    from nbviz.charts.scene import Chart
    from nbviz.dashboard.panel import ChartPanel

_Page: TypeAlias = Callable[["ChartPanel", AgentContext, Curves], None]
_DASHES: tuple[Dash, ...] = ("-", "--", ":", "-.")
_SHORT = 4
"""A curve of up to so many windows is not smoothed, since its mean would lag far behind."""


class Completions(CurvePlot):
    """A language model's reward, each reward function, its lengths, and groups with equal rewards.

    In a notebook the completions are below the panels, and a click on a curve opens that step's.

    Args:
        window: How many batches the running means take, once a curve is long enough.
    """

    plot_type = PlotType.TRAIN_METRICS

    def __init__(self, *, window: int = 10) -> None:
        super().__init__(None, window, "linear", None, None, "Reward", None)

    def _pages(self, curves: Curves) -> list[_Page]:
        wanted: dict[_Page, object] = {
            self._paint_reward: True,
            self._paint_scores: curves.scores,
            self._paint_lengths: curves.length,
            self._paint_equal_groups: curves.equal_groups,
        }
        return [page for page, data in wanted.items() if data]

    def _panels(self, context: AgentContext) -> int:
        curves = curves_among(context.history_data.metrics)
        return len(self._pages(curves)) if curves else 0

    def _version(self, context: AgentContext) -> Hashable:
        history = context.history_data
        curves = curves_among(history.metrics)
        names = {*curves.covered, _evaluated(history)} if curves else set()
        return self._sizes(context, [name for name in list(history.metrics) if name in names])

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        if (curves := curves_among(context.history_data.metrics)) is None:
            panel.chart().note = "No completions yet. Call run.log_completions."
            return
        self._pages(curves)[panel.page](panel, context, curves)

    def _paint_reward(self, panel: ChartPanel, context: AgentContext, curves: Curves) -> None:
        chart = panel.chart()
        self._curve(panel, chart, context, curves.reward, "training", style.TRAINING)
        if evaluated := _evaluated(context.history_data):
            look: dict[str, Any] = {"marker": "o", "zorder": 4, "smooths": False, "opens": False}
            self._curve(panel, chart, context, evaluated, "evaluation", style.EVALUATION, **look)
        paint_levels(chart, context)
        paint_baselines(chart, context, "return", "steps")

    def _paint_scores(self, panel: ChartPanel, context: AgentContext, curves: Curves) -> None:
        chart = panel.chart()
        chart.title = "Reward functions"
        looks = itertools.cycle(itertools.product(_DASHES, style.PALETTE))
        for (label, name), (dash, color) in zip(curves.scores.items(), looks, strict=False):
            self._curve(panel, chart, context, name, label, color, linestyle=dash, mean_only=True)

    def _paint_lengths(self, panel: ChartPanel, context: AgentContext, curves: Curves) -> None:
        charts = panel.charts(2 if curves.cut_off else 1)
        charts[0].title = "Completion length"
        unit = "characters" if curves.length == CHARACTERS else "tokens"
        self._curve(panel, charts[0], context, curves.length, unit, style.TRAINING)
        if curves.cut_off:
            self._curve(
                panel, charts[1], context, curves.cut_off, "cut off", style.ALARM, is_share=True
            )

    def _paint_equal_groups(self, panel: ChartPanel, context: AgentContext, curves: Curves) -> None:
        chart = panel.chart()
        chart.title = "Groups with equal rewards"
        label = "share of groups" if curves.equal_groups == EQUAL_GROUPS else "by TRL's count"
        self._curve(panel, chart, context, curves.equal_groups, label, style.PURPLE, is_share=True)

    def _curve(
        self,
        panel: ChartPanel,
        chart: Chart,
        context: AgentContext,
        name: str | None,
        label: str,
        color: str,
        *,
        is_share: bool = False,
        **look: Any,
    ) -> None:
        table = context.history_data.metrics[str(name)]
        self._set_axes(panel, chart, context)
        if is_share:
            chart.y_limits, chart.y_ticks = SHARE_AXIS
        is_long = len(table) > _SHORT * self._window and look.get("smooths", True)
        window = self._window if is_long else 1
        remark = ""
        if len(table) > 1 and is_constant(table):  # Its line may lie under another.
            value = table.last("value")
            remark = f"always {value:.0%}" if is_share else f"always {short(value)}"
        elif window > 1:
            label = f"{label}, mean of {window}"
        chart.key(label, color, look.get("linestyle", "-"), remark=remark)
        look = {"opens": True, "locate": partial(self._places, table, context), **look}
        steps, values = table["step"], table["value"]
        chart.series(name, steps, values, color, window, label=label, metric=str(name), **look)


def _evaluated(history: HistoryData) -> str | None:
    return None if len(history.evaluations) else logged_as(history, "eval_return")
