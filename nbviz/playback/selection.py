"""Which evaluations, and which of their episodes, a replay shows by default."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.episode import Evaluation
from nbviz.core.history import HistoryData
from nbviz.core.internal import internal

USUAL_COUNT = 6


def stored_evaluations(history: HistoryData) -> dict[int, Evaluation]:
    """The evaluations whose episodes were stored, by their row in the table."""
    waiting: defaultdict[tuple[float, str], deque[Evaluation]] = defaultdict(deque)
    for evaluation in history.played:
        waiting[evaluation.step, repr(float(internal(evaluation).time))].append(evaluation)
    table = history.evaluations
    moments = zip(table["step"].tolist(), map(repr, table["time"].tolist()), strict=False)
    return {row: waiting[when].popleft() for row, when in enumerate(moments) if waiting[when]}


def notable_evaluations(means: Floats) -> dict[int, str]:
    """The first, best and last evaluations, and the one just after the largest drop.

    >>> notable_evaluations(np.array([1.0, 9, 2, 5]))
    {0: 'first', 1: 'best', 2: 'largest drop', 3: 'last'}
    """
    found = [(0, "first")]
    known = np.flatnonzero(~np.isnan(means))
    if len(known) > 1:
        found.append((int(known[means[known].argmax()]), "best"))
        with np.errstate(invalid="ignore"):
            changes = np.nan_to_num(np.diff(means[known]))
        if changes.min() < 0:
            found.append((int(known[changes.argmin() + 1]), "largest drop"))
    if len(means) > 1:
        found.append((len(means) - 1, "last"))
    return {at: ", ".join(word for place, word in found if place == at) for at, _ in sorted(found)}


def fill_gaps(steps: Floats, chosen: Sequence[int]) -> list[int]:
    """``chosen``, and others that divide the widest gaps between those.

    >>> fill_gaps(np.arange(11.0), [0, 10])
    [0, 2, 4, 6, 8, 10]
    """
    picked = sorted(chosen)
    widths, parts = np.diff(steps[picked]), np.ones(len(picked) - 1)
    free = np.diff(picked) - 1
    for _ in range(min(USUAL_COUNT, len(steps)) - len(picked)):
        parts[np.where(parts <= free, np.abs(widths) / parts, -1).argmax()] += 1
    for gap, (left, right) in enumerate(pairwise(sorted(chosen))):
        for part in range(1, int(parts[gap])):
            target = steps[left] + widths[gap] * part / parts[gap]
            others = [index for index in range(left + 1, right) if index not in picked]
            picked.append(others[int(np.abs(steps[others] - target).argmin())])
    return sorted(picked)


def typical_episode(returns: Sequence[Floats]) -> int:
    """The episode whose returns lie nearest to the evaluations' means.

    It is the same one in each, so that any two can be compared from one start.

    >>> typical_episode([np.array([0.0, 4, 5]), np.array([9.0, 7, 2])])
    1
    """
    shared = min(map(len, returns))
    with np.errstate(invalid="ignore"):
        gaps = np.array([np.abs(each[:shared] - each.mean()) for each in returns])
    return int(np.where(np.isfinite(gaps), gaps, 0).sum(axis=0).argmin())
