"""Reward as it adds up within an episode."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from nbviz.core.context import AgentContext
from nbviz.core.events import PLAY_EVENTS, PlotType
from nbviz.dashboard.plot import BuiltIn
from nbviz.display import style
from nbviz.plot.sources import shown_episodes

if TYPE_CHECKING:
    from nbviz.dashboard.panel import ChartPanel

_MOST_EPISODES = 20


class StepRewards(BuiltIn):
    """Reward summed over the steps of each episode of a play, or of the last evaluation.

    The newest 20 episodes are shown.

    Args:
        title: Of the panel.
        plot_type: The events that redraw it, in place of its own.
    """

    plot_type = PLAY_EVENTS | PlotType.TRAIN_EVAL

    def __init__(self, *, title: str = "Return so far", plot_type: PlotType | None = None) -> None:
        super().__init__(title, plot_type)

    def _panels(self, context: AgentContext) -> int:
        return int(context.is_play or context.evaluation is not None)

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        chart = panel.chart()
        episodes = shown_episodes(context)[-_MOST_EPISODES:]
        chart.x_label, chart.whole_x = "step of the episode", True
        if not episodes:
            chart.note = "No steps yet." if context.is_play else "No evaluation yet."
        for key in [key for key in chart.memory if key[0] not in episodes]:
            del chart.memory[key]
        if context.is_play and episodes:
            chart.key("this episode", style.PLAY)
            chart.include([0, 50], [0, 0])  # Spares the axes a jump at each of the first steps.
        for episode in episodes:
            if not context.is_play:
                label, color, alpha = "episodes of the last evaluation", style.EVALUATION, 0.7
            elif episode is episodes[-1]:
                label, color, alpha = "this episode", style.PLAY, 1.0
            else:
                label, color, alpha = "earlier episodes", style.MUTED, 0.35
            chart.key(label, color, alpha=alpha)
            with np.errstate(invalid="ignore"):
                totals = np.concatenate([[0.0], np.cumsum(episode.rewards)])
            steps = np.arange(len(totals), dtype=np.float64)
            look: dict[str, Any] = {"label": label, "alpha": alpha, "smooths": False}
            chart.series((episode, label), steps, totals, color, **look)
