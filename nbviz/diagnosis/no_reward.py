"""Every episode had the same return, and not because the task is solved."""

from __future__ import annotations

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.diagnosis.evidence import Evidence
from nbviz.diagnosis.finding import Finding, Unchecked, number
from nbviz.diagnosis.returns import Level, rounding
from nbviz.diagnosis.trials import FEWEST_EPISODES


def check(evidence: Evidence) -> Finding | str:
    evidence.require_a_shared_score()
    returns, what = _returns(evidence)
    low, high = float(returns.min()), float(returns.max())
    if high - low > rounding(low, high):
        return f"The {what} range from {number(low)} to {number(high)}."
    same = f"All {len(returns):,} {what} are {number(high)}"
    random, threshold = evidence.random_level, evidence.threshold
    if what == evidence.training_points and not evidence.comparable_training:
        random = None
    if random is not None:
        if Level.of(returns).above(random, 2):
            return f"{same}, which is above the {number(random.mean)} of random actions."
    elif high != 0:
        if threshold is not None and high >= threshold:
            return f"{same}, which reaches the env's threshold of {number(threshold)}."
        if threshold is None and not _only_times_out(evidence, high):
            raise Unchecked(f"{same}, and that may be the best one. Pass env= to diagnose.")
    also = f" Random actions get {number(random.mean)}." if random else ""
    measured = f"{same}, so nothing tells the agent which actions are better.{also}"
    advice = (
        "Print the reward for a step that should earn one. If the reward is there but rare, start "
        f"nearer to the goal, reward progress, or {evidence.learner.explore_more()}."
    )
    return Finding(evidence.last_step, measured, advice, evidence.returns_chart())


def _returns(evidence: Evidence) -> tuple[Floats, str]:
    if evidence.training is not None and len(evidence.training.values) >= FEWEST_EPISODES:
        return evidence.training.values, evidence.training_points
    table = evidence.history.evaluations
    if evidence.evaluations is not None and len(evidence.evaluations.values) >= FEWEST_EPISODES:
        means = evidence.evaluations.values
        spread = np.concatenate([means, table["return_min"], table["return_max"]])
        spread = spread[np.isfinite(spread)]
        varies = np.ptp(spread) > rounding(spread.min(), spread.max())
        return spread if varies else means, "evaluations' returns"
    raise Unchecked(f"It needs the returns of {FEWEST_EPISODES} episodes or evaluations.")


def _only_times_out(evidence: Evidence, value: float) -> bool:
    """A cost for each step, up to a round limit that every episode reached."""
    lengths = evidence.history.episodes["length"]
    at_limit = len(lengths) > 0 and bool((lengths == lengths[0]).all()) and lengths[0] % 50 == 0
    return value < 0 and bool(at_limit)
