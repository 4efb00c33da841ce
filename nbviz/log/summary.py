"""A line for each window of steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from nbviz.core import checks
from nbviz.core.context import AgentContext
from nbviz.log.text_log import TextLog, amount, named_values


class Summary(TextLog):
    """Prints, for each ``every_steps`` steps, what was reported in them.

    That is the mean and deviation of the returns, the mean length and each metric's mean. What a
    window has none of is left out, and an empty window prints nothing. A window's line comes with
    the first report after it, and the last line when the run ends.

    Args:
        every_steps: Windows end at multiples of this.
        lines_per_second: Past 100 lines, windows that end faster than this are merged and counted.
    """

    def __init__(self, every_steps: int, *, lines_per_second: float = 1.0) -> None:
        super().__init__(lines_per_second)
        self._every = checks.count("every_steps", every_steps)
        self._window = 1
        """The one that is open, counted from 1."""
        self._filled = False
        self._last_step = self._first_episode = self._episodes = 0
        self._sums: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0])

    def on_train_begin(self, context: AgentContext) -> None:
        super().on_train_begin(context)
        self._first_episode = self._episodes = len(context.history_data.episodes)
        self._filled = False
        self._sums.clear()

    def on_train_episode_end(self, context: AgentContext) -> None:
        self._close_window(context)
        self._filled = True
        self._episodes += 1

    def on_train_metrics(self, context: AgentContext, metrics: Mapping[str, float]) -> None:
        self._close_window(context)
        for name, value in metrics.items():
            self._filled, sums = True, self._sums[name]
            sums[0] += value
            sums[1] += 1

    def on_train_iteration_end(self, context: AgentContext) -> None:
        self._close_window(context)

    def on_play_begin(self, context: AgentContext) -> None:
        self._close_window(context)

    def on_train_end(self, context: AgentContext) -> None:
        self._close_window(context)
        if self._filled and context.train:
            self._last_step = context.train.step
            self._waiting += 1
        super().on_train_end(context)

    def _close_window(self, context: AgentContext) -> None:
        """Close the open window if the run has left it."""
        if context.train:
            window = max(-(-context.train.step // self._every), 1)
            if window > self._window and self._filled:
                self._last_step, self._filled = self._window * self._every, False
                self._due(context)
            self._window = window

    def _line(self, context: AgentContext, merged: int) -> str:
        rows = context.history_data.episodes.columns()[:, self._first_episode : self._episodes]
        self._first_episode, parts = self._episodes, [f"step {self._last_step:>9,}"]
        if rows.size:
            _, returns, lengths, _ = rows
            with np.errstate(all="ignore"):
                parts += [
                    f"episodes {len(returns):>5,}",
                    f"return {amount(returns.mean()):>9}",
                    f"deviation {amount(returns.std()):>8}",
                    f"length {amount(lengths.mean()):>8}",
                ]
        parts += named_values({name: total / count for name, (total, count) in self._sums.items()})
        self._sums.clear()
        return " | ".join(parts) + (f" ({merged:,} summaries merged)" if merged > 1 else "")
