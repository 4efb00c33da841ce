"""What several subplots share: the episodes to show, and the axes of bars by action."""

from __future__ import annotations

import math
import textwrap
from functools import lru_cache

from nbviz.core.context import AgentContext
from nbviz.core.episode import Episode

_LETTER = 7.6
"""Pixels, on the wide side. Measuring would import matplotlib, which the browser has no use for."""
PERCENT_AXIS = (0, 1.02), ((0, "0%"), (0.5, "50%"), (1, "100%"))
"""Limits and ticks."""
SHARE_AXIS = (-0.05, 1.05), PERCENT_AXIS[1]
"""The same for a line, which must show at either end."""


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
    room = int(((panel_width - 68) / (len(names) + 0.2) - 3) / _LETTER)
    lines = [textwrap.wrap(name, max(room, 1), break_long_words=False) for name in names]
    if all(len(own) <= 2 and all(len(line) <= room for line in own) for own in lines):
        return tuple(enumerate(map("\n".join, lines)))
    numbers = [name if name.lstrip("-").isdigit() else str(i) for i, name in enumerate(names)]
    every = math.ceil((len(numbers[-1]) + 1) * _LETTER * (len(names) + 0.2) / (panel_width - 68))
    return tuple(enumerate(numbers))[:: max(every, 1)]
