"""How often each action is taken."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.context import AgentContext
from nbviz.core.envinfo import EnvInfo
from nbviz.core.events import PLAY_EVENTS, Need, PlotType
from nbviz.curves import limits
from nbviz.dashboard.plot import BuiltIn
from nbviz.display import style
from nbviz.plot.sources import PERCENT_AXIS, action_ticks, shown_episodes

if TYPE_CHECKING:
    from nbviz.charts.scene import Chart
    from nbviz.dashboard.panel import ChartPanel

_MOST_DIMENSIONS = 24
_MOST_TRAINING_STEPS = 5_000

_Actions = list[Sequence[object]]
"""The actions of each of several episodes."""
_Group = tuple[str, str, Floats]
"""A label, a colour, and actions shaped (steps, dimensions)."""


class Actions(BuiltIn):
    """Bars for discrete actions, and a histogram for each dimension of continuous ones.

    In training it sets the recent episodes beside the last evaluation.

    Args:
        bins: Of each histogram.
        title: Of the panel.
        plot_type: The events that redraw it, in place of its own.
    """

    plot_type = PLAY_EVENTS | PlotType.TRAIN_EPISODE | PlotType.TRAIN_EVAL
    _needs = Need.ACTIONS

    def __init__(
        self, *, bins: int = 24, title: str = "Actions", plot_type: PlotType | None = None
    ) -> None:
        super().__init__(title, plot_type)
        self._bins = checks.count("bins", bins)

    def _panels(self, context: AgentContext) -> int:
        return int(any(map(_numeric, _played(context)[:1] + _trained(context))))

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        chart = panel.chart()
        info = context.env_info or EnvInfo()
        groups = [group for group in _groups(chart, context) if group[2].size]
        if not groups:
            chart.note = "No actions yet. Those of Dict and Tuple spaces are not shown."
            return
        for label, color, _ in groups:
            if label:
                chart.key(label, color, "area", 1.0 if info.action_names else 0.6)
        if info.action_names:
            _bars(chart, groups, info, panel.cell.width)
        else:
            self._histograms(chart, groups, info)

    def _histograms(self, chart: Chart, groups: list[_Group], info: EnvInfo) -> None:
        everything = np.concatenate([actions.ravel() for _, _, actions in groups])
        everything = everything[np.isfinite(everything)]
        if info.action_range and info.action_range[0] < info.action_range[1]:
            low, high = info.action_range
        else:
            low, high = (everything.min(), everything.max()) if len(everything) else (0, 0)
            low, high = chart.memory["range"] = limits.with_headroom(
                low, high, chart.memory.get("range")
            )
        dimensions = min(groups[0][2].shape[1], _MOST_DIMENSIONS)
        edges = np.linspace(low, high, self._bins + 1)
        floors = np.arange(dimensions - 1, -1, -1.0)
        for label, color, actions in groups:
            # What lies beyond the bounds is counted at them, where an env would clip it to.
            columns = np.clip(actions, low, high).T[:dimensions]
            counts = np.array([np.histogram(column, edges)[0] for column in columns])
            heights = 0.9 * counts / np.maximum(counts.max(axis=1, keepdims=True), 1)
            bottom = np.repeat(floors[: len(columns)], self._bins)
            left = np.tile(edges[:-1], len(columns))
            width, top = edges[1] - edges[0], bottom + heights.ravel()
            chart.bars(label, left, width, top, color, bottom=bottom, alpha=0.6)
        chart.x_limits, chart.y_limits = (low, high), (0, dimensions)
        chart.x_label = "action"
        if groups[0][2].shape[1] > dimensions:
            chart.x_label += f" (the first {dimensions} dimensions)"
        every = 1 + (dimensions - 1) // 10
        labelled = list(enumerate(floors))[::every] if dimensions > 1 else []
        chart.y_ticks = tuple((float(floor), f"a[{index}]") for index, floor in labelled)


def _bars(chart: Chart, groups: list[_Group], info: EnvInfo, panel_width: int) -> None:
    names = info.action_names or []
    width = 0.8 / len(groups)
    for index, (label, color, actions) in enumerate(groups):
        taken = actions.ravel().astype(np.intp) - info.first_action
        counts = np.bincount(taken[(taken >= 0) & (taken < len(names))], minlength=len(names))
        left = np.arange(len(names)) - 0.4 + index * width
        chart.bars(label, left, width, counts / len(taken), color)
    chart.x_limits = (-0.6, len(names) - 0.4)
    chart.x_ticks = action_ticks(tuple(names), panel_width)
    if len(names) <= 6:
        chart.y_limits, chart.y_ticks = PERCENT_AXIS
    else:
        chart.y_limits, chart.x_label = (0, None), "share of steps, by action"


def _groups(chart: Chart, context: AgentContext) -> list[_Group]:
    if context.is_play:
        return [("", style.PLAY, _stack(_played(context)))]
    if chart.memory.get("evaluation") is not context.evaluation or "played" not in chart.memory:
        chart.memory |= {"evaluation": context.evaluation, "played": _stack(_played(context))}
    trained = _trained(context)
    recent = _stack(trained[-_episodes_within(trained, _MOST_TRAINING_STEPS) :])
    return [
        ("recent training", style.TRAINING, recent),
        ("last evaluation", style.EVALUATION, chart.memory["played"]),
    ]


def _played(context: AgentContext) -> _Actions:
    return [episode.action_rows for episode in shown_episodes(context)]


def _trained(context: AgentContext) -> _Actions:
    return list(context.train.recent_actions) if context.train else []


def _episodes_within(episodes: _Actions, steps: int) -> int:
    """How many of the newest whole episodes fit in ``steps``; at least one."""
    totals = np.cumsum([len(actions) for actions in reversed(episodes)])
    return max(int(np.searchsorted(totals, steps, side="right")), 1)


def _numeric(actions: Sequence[object]) -> bool:
    return len(actions) > 0 and not isinstance(actions[0], dict | tuple | str)


def _stack(episodes: _Actions) -> Floats:
    rows = [np.asarray(a, np.float64).reshape(len(a), -1) for a in episodes if _numeric(a)]
    return np.concatenate(rows) if rows else np.empty((0, 0))
