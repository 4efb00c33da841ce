"""A line for each training episode."""

from __future__ import annotations

import numpy as np

from nbviz.core import checks
from nbviz.core.context import AgentContext
from nbviz.core.events import Need
from nbviz.log import actions
from nbviz.log.actions import ActionSums
from nbviz.log.text_log import TextLog, amount, named_values, printable

_MOST_ACTIONS = 6


class Episodes(TextLog):
    """Prints a line for each training episode.

    It holds the run's step, the episode's number, length and return, the mean return and the steps
    a second over the window, the mean reward a step, the mean action (or each discrete action's
    share) and the latest value of each metric.

    Args:
        window: How many episodes the mean return and the speed are taken over.
        lines_per_second: Past 100 lines, episodes that end faster than this share a line, which
            counts them and gives their means. ``math.inf`` prints them all.
    """

    _needs = Need.ACTIONS

    def __init__(self, window: int = 50, *, lines_per_second: float = 1.0) -> None:
        super().__init__(lines_per_second)
        self._window = checks.count("window", window)
        self._actions: ActionSums | None = None
        self._earlier = 0

    def on_train_begin(self, context: AgentContext) -> None:
        super().on_train_begin(context)
        self._actions = None
        self._earlier = len(context.history_data.episodes)

    def on_train_episode_end(self, context: AgentContext) -> None:
        if (taken := actions.of_last_episode(context)) is not None:
            self._actions = taken.plus(self._actions)
        self._due(context)

    def _line(self, context: AgentContext, merged: int) -> str:
        history = context.history_data
        steps, returns, lengths, times = history.episodes.columns()
        recent = returns[-self._window :]
        with np.errstate(all="ignore"):
            length = lengths[-merged:].mean()
            total = returns[-merged:].mean()
            parts = [
                f"step {steps[-1]:>9,.0f}",
                f"episode {len(steps):>6,}",
                f"length {length:>5,.{0 if merged == 1 else 1}f}",
                f"return {amount(total):>9}",
                f"mean of {len(recent):<{len(str(self._window))}} {amount(recent.mean()):>9}",
            ]
            since = context.train.start if context.train else (0, 0.0)
            if len(steps) - self._window > self._earlier:
                since = steps[-self._window - 1], times[-self._window - 1]
            if steps[-1] > since[0] and times[-1] > since[1]:
                parts.append(f"{(steps[-1] - since[0]) / (times[-1] - since[1]):>7,.0f} steps/s")
            if length:
                parts.append(f"reward/step {total / length:.4g}")
        if self._actions is not None:
            parts.append(_describe(self._actions))
            self._actions = None
        parts += named_values({k: t.last("value") for k, t in history.metrics.items() if len(t)})
        return " | ".join(parts) + (f" ({merged:,} episodes merged)" if merged > 1 else "")


def _describe(taken: ActionSums) -> str:
    means = taken.means
    if taken.names is None:
        shown = means if len(means) <= _MOST_ACTIONS else [means.mean()]
        return "mean action " + " ".join(f"{mean:.3g}" for mean in shown)
    most = sorted(np.argsort(-means, kind="stable")[:_MOST_ACTIONS])
    return "actions " + ", ".join(f"{printable(taken.names[i])}: {means[i]:.0%}" for i in most)
