"""Scores over several tasks, as in Agarwal et al., "Deep Reinforcement Learning at the Edge of the
Statistical Precipice" (2021). Tasks may differ in their number of runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.curves.bands import CONFIDENCE

Scores: TypeAlias = Sequence[Floats]
"""For each task, an array whose last axis is its runs."""

STATISTICS = ("iqm", "mean", "median", "optimality_gap")
RESAMPLES = 10_000
_BATCH_CELLS = 2_000_000


class Estimate(NamedTuple):
    """``low`` and ``high`` are NaN where no task has a second run."""

    value: Floats
    low: Floats
    high: Floats


def aggregates(scores: Scores, seed: int) -> Estimate:
    """A number for each of ``STATISTICS``."""

    def statistic(tasks: Scores) -> Floats:
        pooled = np.sort(np.concatenate(tasks, axis=-1), axis=-1)
        means = np.stack([task.mean(axis=-1) for task in tasks], axis=-1)
        cut = pooled.shape[-1] // 4
        iqm = pooled[..., cut : pooled.shape[-1] - cut].mean(axis=-1)
        gap = 1 - np.minimum(pooled, 1).mean(axis=-1)
        return np.stack([iqm, means.mean(axis=-1), np.median(means, axis=-1), gap], axis=-1)

    return _bootstrap(statistic, scores, seed, RESAMPLES, 1)


def profile(scores: Scores, thresholds: Floats, seed: int) -> Estimate:
    """For each threshold, the share of runs that score above it. Each task weighs the same."""

    def statistic(tasks: Scores) -> Floats:
        above = sum((task[..., None] > thresholds).mean(axis=-2) for task in tasks)
        return np.asarray(above / len(tasks))

    return _bootstrap(statistic, scores, seed, RESAMPLES // 5, len(thresholds))


def improvement(scores: Scores, others: Scores, seed: int) -> Estimate:
    """The chance that a run beats one of the ``others`` on a random task. A tie counts as half."""

    def statistic(tasks: Scores) -> Floats:
        pairs = zip(tasks[: len(scores)], tasks[len(scores) :], strict=True)
        signs = (np.sign(x[..., :, None] - y[..., None, :]).mean(axis=(-2, -1)) for x, y in pairs)
        return np.asarray((sum(signs) / len(scores) + 1) / 2)

    found = _bootstrap(statistic, [*scores, *others], seed, RESAMPLES // 5, max(map(len, others)))
    return found if _can_resample(scores) and _can_resample(others) else _alone(found.value)


def _bootstrap(
    statistic: Callable[[Scores], Floats], scores: Scores, seed: int, resamples: int, cost: int
) -> Estimate:
    """Stratified: each task's runs are drawn again from that task's. ``cost`` is cells a run."""
    value = statistic(scores)
    if not _can_resample(scores):
        return _alone(value)
    random = np.random.default_rng(seed)
    batch = max(1, _BATCH_CELLS // (cost * sum(map(len, scores))))
    sizes = (min(batch, resamples - done) for done in range(0, resamples, batch))
    drawn = [statistic([random.choice(t, (size, len(t))) for t in scores]) for size in sizes]
    tail = (1 - CONFIDENCE) / 2
    low, high = np.quantile(np.concatenate(drawn), [tail, 1 - tail], axis=0)
    return Estimate(value, low, high)


def _can_resample(scores: Scores) -> bool:
    return any(len(task) > 1 for task in scores)


def _alone(value: Floats) -> Estimate:
    return Estimate(value, np.full_like(value, np.nan), np.full_like(value, np.nan))
