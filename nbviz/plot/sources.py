"""What several subplots share: the episodes to show, and the axes of bars by action."""

from __future__ import annotations

import math
from functools import lru_cache

from nbviz.core.context import AgentContext
from nbviz.core.episode import Episode

PERCENT_AXIS = (0, 1.02), ((0, "0%"), (0.5, "50%"), (1, "100%"))
"""Limits and ticks."""


def shown_episodes(context: AgentContext) -> list[Episode]:
    """Those of a play, with the one under way; in training, those of the last evaluation."""
    play = context.play
    if context.is_play and play is not None:
        running = len(play.episode) and play.episode not in play.episodes[-1:]
        return [*play.episodes, play.episode] if running else play.episodes
    return context.evaluation.episodes if context.evaluation else []


@lru_cache(maxsize=16)
def action_ticks(names: tuple[str, ...], panel_width: int) -> tuple[tuple[float, str], ...]:
    """A label under each action's bar: its name where all fit, else some of the numbers."""
    from nbviz.display import text

    room = (panel_width - 68) / (len(names) + 0.2) - 3
    if len(names) <= 40:
        labels = [text.wrap(name, max(room, 1), lines=3) for name in names]
        whole = all(a.split() == b.split() for a, b in zip(labels, names, strict=True))
        if whole and all(label.count("\n") < 2 for label in labels):
            return tuple(enumerate(labels))
    numbers = [name if name.lstrip("-").isdigit() else str(i) for i, name in enumerate(names)]
    every = math.ceil((text.width(numbers[-1]) + 6) / (room + 3))
    return tuple(enumerate(numbers))[::every]
