"""The notable evaluations of a training, and the episode that stands for each evaluation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.episode import Evaluation

_ODD = 1.5
"""How many standard deviations from its evaluation's mean make an episode's return misleading."""


@dataclass
class Openings:
    """Which episode a move to an evaluation opens. ``store.js`` has the same rule.

    Attributes:
        usual: The episode of an evaluation that is not ``special``.
        special: For some evaluations, the episodes that show what a reader goes there for.
        kind: ``"worst"`` or ``"best"`` makes that episode the special one of each evaluation.
    """

    played: Mapping[int, Evaluation]
    usual: int
    special: dict[int, list[int]]
    kind: str | None = None

    def apt(self, row: int) -> list[int]:
        """The episodes that may stand for an evaluation, or none if any may."""
        if self.kind is None:
            return self.special.get(row, [])
        sign = 1 if self.kind == "worst" else -1
        ranks = np.nan_to_num(sign * self.played[row].returns, nan=-sign * np.inf)
        return [int(ranks.argmin())] if len(ranks) else []

    def episode(self, row: int, followed: int | None = None) -> int:
        """``followed`` is the episode that the reader last pinned or picked, in any evaluation."""
        stored = range(len(self.played[row].episodes))
        apt = self.apt(row)
        if followed is not None and followed in (apt or stored):
            return followed
        if apt:
            return apt[0]
        return self.usual if self.usual in stored else 0


def notable_evaluations(means: Floats) -> dict[int, str]:
    """The first, best and last evaluations, and the one just after the largest drop.

    >>> notable_evaluations(np.array([1.0, 9, 2, 5]))
    {0: 'first', 1: 'best', 2: 'largest drop', 3: 'last'}
    """
    found = [(0, "first")]
    known = np.flatnonzero(~np.isnan(means))
    if len(known) > 1:
        found.append((int(known[means[known].argmax()]), "best"))
    if drop := largest_drop(means):
        found.append((drop[1], "largest drop"))
    if len(means) > 1:
        found.append((len(means) - 1, "last"))
    return {at: ", ".join(word for place, word in found if place == at) for at, _ in sorted(found)}


def best_and_last(means: Floats) -> list[int]:
    notable = notable_evaluations(means)
    return [at for at, words in notable.items() if "best" in words or at == len(means) - 1]


def largest_drop(means: Floats) -> tuple[int, int] | None:
    """The evaluations before and after it."""
    known = np.flatnonzero(~np.isnan(means))
    with np.errstate(invalid="ignore", over="ignore"):
        changes = np.nan_to_num(np.diff(means[known]))
    if changes.min(initial=0) == 0:
        return None
    return int(known[changes.argmin()]), int(known[changes.argmin() + 1])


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


def ordinary(returns: Floats, usual: int) -> list[int]:
    """The episodes that give a fair idea of their evaluation: ``usual``, then the most typical.

    >>> ordinary(np.array([0.0, 8, 9, 9, 9]), usual=0), ordinary(np.array([0.0, 8, 9]), usual=0)
    ([1, 2, 3, 4], [0, 1, 2])
    """
    if not len(returns):
        return []
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.abs(returns - returns.mean())
        fair = np.flatnonzero(~(gaps > _ODD * returns.std())).tolist()
    return sorted(fair, key=lambda number: (number != usual, gaps[number]))


def fallen(before: Floats, after: Floats, usual: int) -> list[int]:
    """The episode whose return fell most, then those that fell at least half as far.

    >>> fallen(np.array([9.0, 9, 9, 1]), np.array([8.0, 4, 0, 2]), usual=0)
    [2, 1]
    """
    shared = min(len(before), len(after))
    with np.errstate(invalid="ignore", over="ignore"):
        falls = np.nan_to_num(before[:shared] - after[:shared])
    far = np.flatnonzero((falls > 0) & (falls >= falls.max(initial=0) / 2)).tolist()
    return sorted(far, key=lambda number: (-falls[number], number != usual))


def special_episodes(
    played: Mapping[int, Evaluation], means: Floats, usual: int, *, any_start: bool
) -> dict[int, list[int]]:
    """Fair ones for the best and the last evaluation, and those that fell for the largest drop.

    ``any_start`` lets the reader follow a start that is unlike the rest into the best and the last.
    """
    rows = np.array(list(played))
    special = {}
    for row in rows[best_and_last(means[rows])].tolist():
        returns = played[row].returns
        others = range(len(returns)) if any_start else ()
        special[row] = list(dict.fromkeys([*ordinary(returns, usual), *others]))
    if drop := largest_drop(means[rows]):
        before, after = rows[list(drop)].tolist()
        if fell := fallen(played[before].returns, played[after].returns, usual):
            special[after] = fell
            # Pinned there, the reader sees one start on both sides of the drop.
            earlier = special.get(before, [usual, *range(len(played[before].episodes))])
            if earlier[0] not in fell and fell[0] in earlier:
                special[before] = list(dict.fromkeys([fell[0], *earlier]))
    return special
