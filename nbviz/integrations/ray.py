"""Reporting a run to Ray Tune, from inside a trial."""

from __future__ import annotations

import math
from collections.abc import Mapping

from nbviz.core import checks
from nbviz.core.context import AgentContext
from nbviz.core.events import Callback
from nbviz.core.internal import internal

__all__ = ["TuneCallback"]

_tune = checks.require("ray.tune", "ray")

_REPORTS = 100
_OPEN_ENDED_STEPS = 1000
# Tune obeys or overwrites these. A logged "done" would end the trial.
_TUNES_OWN = {"done", "should_checkpoint", "config", "training_iteration", "time_total_s"}


class TuneCallback(Callback):
    """Reports to Tune at each evaluation and at the end of the run.

    Every report has ``step``, ``episode_return`` and ``episode_length`` (means of the episodes
    since the last report, or as before if none has ended), ``eval_return`` (NaN unless it is an
    evaluation's report, or the last), and the newest value of each logged metric.

    Args:
        every_steps: Also report this often. A run that has no evaluations reports a hundred
            times by default, or every 1,000 steps if it has no ``total_steps``.
    """

    def __init__(self, every_steps: int | None = None) -> None:
        self._every_steps = checks.optional_count("every_steps", every_steps)

    def on_train_begin(self, context: AgentContext) -> None:
        self._episodes = len(internal(context.history).episodes)
        self._step = _step(context)
        self._means = {"episode_return": math.nan, "episode_length": math.nan}
        self._metrics: dict[str, float] = {}
        self._has_update = self._stopped = False

    def on_train_metrics(self, context: AgentContext, metrics: Mapping[str, float]) -> None:
        self._metrics.update(metrics)
        self._report_if_due(context)

    def on_train_episode_end(self, context: AgentContext) -> None:
        self._report_if_due(context)

    def on_play_end(self, context: AgentContext) -> None:
        if context.is_eval:
            self._report(context, _score(context))

    def on_train_end(self, context: AgentContext) -> None:
        if not self._stopped and (self._has_update or _step(context) > self._step):
            last = context.evaluation
            is_final = last is not None and last.step == _step(context)
            self._report(context, _score(context) if is_final else math.nan)

    def _report_if_due(self, context: AgentContext) -> None:
        self._has_update = True
        every = self._every_steps
        if every is None and context.evaluation is None:
            total = context.train and context.train.total_steps
            every = max(1, total // _REPORTS) if total else _OPEN_ENDED_STEPS
        if every is not None and _step(context) // every > self._step // every:
            self._report(context)

    def _report(self, context: AgentContext, eval_return: float = math.nan) -> None:
        episodes = internal(context.history).episodes
        if len(episodes) > self._episodes:
            self._means = {
                "episode_return": float(episodes["episode_return"][self._episodes :].mean()),
                "episode_length": float(episodes["length"][self._episodes :].mean()),
            }
        self._episodes = len(episodes)
        self._step = _step(context)
        # Tune fails a trial whose report lacks the metric to optimise, so none is ever left out.
        result = {name: value for name, value in self._metrics.items() if name not in _TUNES_OWN}
        result |= {"step": self._step, **self._means, "eval_return": eval_return}
        self._stopped = True  # Tune stops a trial by raising SystemExit from the next line.
        _tune.report(result)
        self._has_update = self._stopped = False


def _score(context: AgentContext) -> float:
    return float(context.history_data.evaluations.last("return_mean"))


def _step(context: AgentContext) -> int:
    return context.train.step if context.train else 0
