"""When a run evaluates."""

from __future__ import annotations

import math

from nbviz.core.context import AgentContext, TrainState
from nbviz.loops.evaluator import Evaluator


def next_evaluation(evaluator: Evaluator | None, train: TrainState) -> float:
    """The step at which the next one is due. It is a multiple of ``every_steps``."""
    if evaluator is None or not (every := evaluator._every_steps):
        return math.inf
    due = (train.step // every + 1) * every
    # The evaluation at the last step waits for the end, so that it sees the last update.
    return due + every if due == train.total_steps else due


def due_at_start(evaluator: Evaluator | None, context: AgentContext, train: TrainState) -> bool:
    """A resumed run keeps to its schedule: it evaluates at once only if one was missed."""
    if evaluator is None:
        return False
    latest, every = context.evaluation, evaluator._every_steps or math.inf
    return latest is None or latest.step // every < train.step // every


def due_at_end(evaluator: Evaluator | None, context: AgentContext, train: TrainState) -> bool:
    latest = context.evaluation
    if evaluator is None or latest is None:
        return False
    # A loop that reports no steps at all may still have learned in its iterations.
    return latest.step != train.step or (train._iterating and train.step == 0)
