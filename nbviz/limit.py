"""Callbacks that shorten or end a run."""

from __future__ import annotations

import math
from collections.abc import Mapping

from nbviz.core import checks
from nbviz.core.context import RECENT_EPISODES, AgentContext
from nbviz.core.criterion import Criterion
from nbviz.core.events import Callback
from nbviz.core.numbers import to_scalar

__all__ = ["DryRun", "TargetReturn"]


class DryRun(Callback):
    """Try a whole set-up in seconds: a few short episodes and iterations, then stop.

    Args:
        iterations: Where a loop over ``run.iterations()`` stops.
        episodes: Where any other loop stops, and the most that a play or evaluation has.
        max_steps: Where an episode is cut off. A vector env's training episodes run their course.
        total_steps: Where training stops if nothing above has stopped it.
    """

    def __init__(
        self,
        *,
        iterations: int = 3,
        episodes: int = 3,
        max_steps: int = 50,
        total_steps: int = 5000,
    ) -> None:
        self._iterations = checks.count("iterations", iterations)
        self._episodes = checks.count("episodes", episodes)
        self._max_steps = checks.count("max_steps", max_steps)
        self._total_steps = checks.count("total_steps", total_steps)
        self._iterations_seen = self._episodes_seen = 0

    def on_train_begin(self, context: AgentContext) -> None:
        self.on_play_begin(context)
        self._iterations_seen = self._episodes_seen = 0
        if train := context.train:
            last = train.step + self._total_steps
            train.total_steps = min(last, train.total_steps or last)

    def on_play_begin(self, context: AgentContext) -> None:
        limits = context.limits
        limits.episodes, limits.episode_steps = self._episodes, self._max_steps

    def on_train_iteration_end(self, context: AgentContext) -> None:
        self._iterations_seen += 1
        if self._iterations_seen >= self._iterations:
            context.stop()

    def on_train_episode_end(self, context: AgentContext) -> None:
        self._episodes_seen += 1
        by_episode = context.train and not context.train.iterating
        if by_episode and self._episodes_seen >= self._episodes:
            context.stop()


class TargetReturn(Callback):
    """Stop training once the mean return reaches ``value``.

    Args:
        value: The mean return to reach. It is that of an evaluation, if the run has an evaluator.
        window: How many of the latest training episodes are averaged, where those are what counts.
        on: The evaluation set that counts, by default the main one; or a metric to reach ``value``,
            such as ``"eval/is_success"``, ``"episode/is_success"`` or one that you log.
    """

    def __init__(
        self, value: float, *, window: int = RECENT_EPISODES, on: str | None = None
    ) -> None:
        self._value = to_scalar("The target return", value)
        if math.isnan(self._value):
            raise ValueError("The target return is NaN, which nothing reaches. Pass a number.")
        self._window = checks.count("window", window)
        self._criterion = Criterion(on)

    def on_train_begin(self, context: AgentContext) -> None:
        self._criterion.check(context)
        self._stop_if_reached(context)  # A resumed run may be there already.

    def on_evaluation_end(self, context: AgentContext, name: str | None) -> None:
        self._criterion.check(context)
        self._stop_if_reached(context)

    def on_train_episode_end(self, context: AgentContext) -> None:
        self._stop_if_reached(context)

    def on_train_metrics(self, context: AgentContext, metrics: Mapping[str, float]) -> None:
        if self._criterion.on in metrics:
            self._stop_if_reached(context)

    def on_train_end(self, context: AgentContext) -> None:
        if context.history_data.status == "finished":
            self._criterion.warn_if_unseen(context, "TargetReturn")

    def _stop_if_reached(self, context: AgentContext) -> None:
        history, criterion = context.history_data, self._criterion
        values = criterion.scores(history).values
        count = self._window if criterion.is_of_training_episodes else 1
        if criterion.on is None and not len(values):
            values = history.episodes["episode_return"]
            count = self._window
        if len(values) >= count and values[-count:].mean() >= self._value:
            context.stop()
