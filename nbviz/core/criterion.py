"""The number that a saver or a limit goes by."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.context import AgentContext
from nbviz.core.history import HistoryData
from nbviz.core.info import EVALUATION, TRAINING

_RETURN = "eval_return"


class Scores(NamedTuple):
    """A series so far. ``evaluated`` is the set that it comes from; ``None`` for a logged one."""

    steps: Floats
    values: Floats
    evaluated: HistoryData | None


class Criterion:
    """An ``on=`` argument: an evaluation set, a metric, or ``None`` for the main set's return."""

    def __init__(self, on: str | None) -> None:
        if on is not None and not (isinstance(on, str) and on):
            raise TypeError(
                f'on is the name of an evaluation set, or a metric such as "eval/is_success", '
                f"not {on!r:.60}."
            )
        self.on = on
        self.is_of_training_episodes = bool(on and on.startswith(TRAINING))

    def scores(self, run: HistoryData) -> Scores:
        history, metric = self._find(run)
        if metric == _RETURN:
            return Scores(history.evaluations["step"], history.evaluations["return_mean"], history)
        evaluated = history if metric.startswith(EVALUATION) else None
        if (table := history.metrics.get(metric)) is None:
            return Scores(np.empty(0), np.empty(0), evaluated)
        return Scores(table["step"], table["value"], evaluated)

    def check(self, context: AgentContext) -> None:
        """Refuse a name that can be seen to have no values, now or later."""
        run = context.history_data
        history, metric = self._find(run)
        if metric == _RETURN or metric in history.metrics:
            return
        if "/" not in metric and run.set_name is not None:
            raise ValueError(
                f"on={self.on!r} is none of the evaluation sets {list(run.sets())}. Pass one of "
                'them, or a metric with a "/" in its name, such as "eval/is_success".'
            )
        key = metric.removeprefix(EVALUATION)
        is_played = context.evaluates and len(history.evaluations)
        if key != metric and is_played and context.info.reduction(key) is None:
            raise ValueError(
                f"on={self.on!r} is no metric of the evaluations. For a key of the env's info, "
                f'have the run follow it, as in info={{{key!r}: "last"}}.'
            )

    def warn_if_unseen(self, context: AgentContext, user: str) -> None:
        run = context.history_data
        if self.on and not len(self.scores(run).values):
            known = [*filter(None, [run.set_name]), *run.other_sets, *run.metrics][:30]
            checks.warn(f"{user} did nothing, since the run has no {self.on!r}. It has {known}.")

    def _find(self, run: HistoryData) -> tuple[HistoryData, str]:
        if self.on is None:
            return run, _RETURN
        if self.on in run.sets():
            return run.sets()[self.on], _RETURN
        return run.in_set(self.on)
