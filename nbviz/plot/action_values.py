"""Why the policy chose its action."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nbviz.core.context import AgentContext
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Decision
from nbviz.core.events import PlotType
from nbviz.dashboard.plot import BuiltIn
from nbviz.display import style
from nbviz.plot.sources import PERCENT_AXIS, action_ticks

if TYPE_CHECKING:
    from nbviz.dashboard.panel import ChartPanel

_TITLES = {"q_values": "Q-values", "probabilities": "Action probabilities", "scores": "Scores"}


class ActionValues(BuiltIn):
    """Bars of the Q-values, probabilities or scores in the policy's :class:`Decision`.

    They belong to the frame that is shown; an episode's last frame keeps those of its last action.
    The chosen action is marked. A decision with several kinds gets a panel for each. In training,
    with ``plot_type=PlotType.TRAIN_EVAL``, they are those of the last evaluation's last step.

    Args:
        title: Of the panel. By default, what the numbers are.
        plot_type: The events that redraw it, in place of its own.
    """

    plot_type = PlotType.PLAY_STEP

    def __init__(self, *, title: str | None = None, plot_type: PlotType | None = None) -> None:
        super().__init__(title or "", plot_type)

    def _panels(self, context: AgentContext) -> int:
        return len(_kinds(_decision(context)))

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        chart = panel.chart()
        decision = _decision(context)
        kinds = _kinds(decision)
        if decision is None or panel.page >= len(kinds):
            chart.title = self._title or "Action values"
            chart.note = "No decision yet."
            if decision is not None:
                chart.note = (
                    "The policy gives no number for each action. Have it return "
                    "nbviz.Decision(action, q_values=...) or probabilities=..."
                )
            return
        kind = kinds[panel.page]
        info = context.env_info or EnvInfo()
        values = np.asarray(getattr(decision, kind), dtype=np.float64)
        places = np.arange(len(values), dtype=np.float64)
        names = [str(place) for place in range(len(values))]
        chosen = np.zeros(len(values), bool)
        if info.action_names and len(info.action_names) == len(values):
            names, chosen = info.action_names, places == decision.action - info.first_action
        color = style.PLAY if context.is_play else style.EVALUATION
        chart.title = " · ".join(filter(None, [self._title, _TITLES[kind]]))
        chart.key("chosen action", color, "area")
        chart.bars("others", places[~chosen] - 0.4, 0.8, values[~chosen], style.RULE)
        chart.bars("chosen", places[chosen] - 0.4, 0.8, values[chosen], color)
        chart.x_limits = (-0.6, len(values) - 0.4)
        chart.x_ticks = action_ticks(tuple(names), panel.cell.width)
        if kind == "probabilities":
            chart.y_limits, chart.y_ticks = PERCENT_AXIS
        else:  # The axis holds all that it has shown, so that bars compare from step to step.
            seen = np.append(values[np.isfinite(values)], chart.memory.get(kind, 0.0))
            chart.memory[kind] = (seen.min(), seen.max())
            chart.include([], chart.memory[kind])


def _decision(context: AgentContext) -> Decision | None:
    if context.is_play and context.play is not None:
        return context.play.decision
    if context.evaluation is None or not context.evaluation.episodes:
        return None
    episode = context.evaluation.episodes[-1]
    reasons = {name: rows[-1] for name, rows in episode.reasons.items()}
    return Decision(episode.actions[-1], **reasons)


def _kinds(decision: Decision | None) -> list[str]:
    return [kind for kind in _TITLES if getattr(decision, kind, None) is not None]
