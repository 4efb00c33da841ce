"""Which evaluations, and which of their episodes, a replay shows."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.episode import Evaluation
from nbviz.playback.data import EpisodeKey

if TYPE_CHECKING:
    import pandas as pd

Rows: TypeAlias = "pd.DataFrame | Iterable[object] | int"
"""A part of ``evaluation_episodes``, one row of it, a mask of it, or its row numbers."""

_MOST_EVALUATIONS = 200
_EXTRA_STEPS = 600
"""The most that go into further episodes of the largest drop."""
_ODD = 1.5
"""How many standard deviations from its evaluation's mean make an episode's return misleading."""
_KINDS = ("worst", "best")
_ROWS = 'episodes must be "worst", "best", or rows of history.evaluation_episodes'


@dataclass
class Choice:
    """Episodes to embed.

    Attributes:
        needed: Rendered whatever that takes.
        optional: Rendered in this order, while there is time and room.
        pairs: Those that are set against a baseline's, and the baselines'. They are embedded even
            where there is no time to render them.
        opens: The episode that a click on an evaluation opens, where that is a special one.
        usual: The one that a click opens elsewhere.
        listed: Those that ``Replay.episodes`` holds, if they get embedded.
    """

    start: EpisodeKey
    needed: list[EpisodeKey]
    listed: list[EpisodeKey]
    optional: list[EpisodeKey] = field(default_factory=list)
    pairs: list[EpisodeKey] = field(default_factory=list)
    opens: dict[int, int] = field(default_factory=dict)
    usual: int = 0
    unreadable: list[int] = field(default_factory=list)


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


def largest_drop(means: Floats) -> tuple[int, int] | None:
    """The evaluations before and after it."""
    known = np.flatnonzero(~np.isnan(means))
    with np.errstate(invalid="ignore", over="ignore"):
        changes = np.nan_to_num(np.diff(means[known]))
    if changes.min(initial=0) == 0:
        return None
    return int(known[changes.argmin()]), int(known[changes.argmin() + 1])


def fallen(before: Evaluation, after: Evaluation, usual: int) -> list[int]:
    """The episode that fell most, then others that fell or did badly, while quick to render."""
    shared = min(len(before.episodes), len(after.episodes))
    with np.errstate(invalid="ignore"):
        falls = np.nan_to_num(before.returns[:shared] - after.returns[:shared])
    order = sorted(np.flatnonzero(falls > 0).tolist(), key=lambda at: (-falls[at], at != usual))
    if order:
        with np.errstate(invalid="ignore", over="ignore"):
            poor = np.flatnonzero(after.returns < after.returns.mean()).tolist()
        order = list(dict.fromkeys([*order, *sorted(poor, key=lambda at: after.returns[at])]))
    quick = int((after.lengths[order[1:]].cumsum() <= _EXTRA_STEPS).sum())
    return order[: 1 + quick]


def between(steps: Floats, chosen: Iterable[int]) -> Iterator[int]:
    """The other indices, each in the middle of the widest gap that is left.

    >>> list(between(np.arange(9.0), [0, 8]))
    [4, 2, 6, 1, 3, 5, 7]
    """
    gaps = [(-abs(steps[b] - steps[a]), a, b) for a, b in pairwise(sorted(set(chosen)))]
    heapq.heapify(gaps)
    while gaps:
        _, left, right = heapq.heappop(gaps)
        if right - left > 1:
            offsets = np.abs(steps[left + 1 : right] - (steps[left] + steps[right]) / 2)
            middle = left + 1 + int(offsets.argmin())
            yield middle
            for a, b in ((left, middle), (middle, right)):
                heapq.heappush(gaps, (-abs(steps[b] - steps[a]), a, b))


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


def more_typical(evaluation: Evaluation, usual: int) -> int | None:
    """The episode nearest to the mean, if ``usual`` would give a wrong idea of the evaluation."""
    returns = evaluation.returns
    if usual >= len(returns) or not np.isfinite(returns).all():
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.abs(returns - returns.mean())
        misleads = gaps[usual] > _ODD * returns.std()
    return int(gaps.argmin()) if misleads else None


def best_and_last(means: Floats) -> list[int]:
    notable = notable_evaluations(means)
    return [at for at, words in notable.items() if "best" in words or at == len(means) - 1]


def choose(
    played: Mapping[int, Evaluation],
    steps: Floats,
    means: Floats,
    *,
    at: list[int] | None,
    kind: str | None,
    usual: int | None,
) -> Choice:
    """One episode of each evaluation: the ``kind``, or else ``usual``, or else the typical one."""
    rows = np.array(list(played))
    drop = largest_drop(means[rows])
    if at is None:
        needed = [*notable_evaluations(means[rows]), *(drop or ())]
        optional = list(islice(between(steps[rows], needed), _MOST_EVALUATIONS))
    else:
        needed = [int(np.abs(steps[rows] - step).argmin()) for step in at]
        optional = []
    order = rows[list(dict.fromkeys([*needed, *optional]))].tolist()
    returns = {row: played[row].returns for row in order}
    returns = {row: own for row, own in returns.items() if len(own)}
    if not returns:
        raise ValueError("The episodes of these evaluations cannot be read. Pick others with at=.")
    opens = {}
    if kind is not None:
        sign = 1 if kind == "worst" else -1
        for row, own in returns.items():
            opens[row] = int(np.nan_to_num(sign * own, nan=-sign * np.inf).argmin())
    elif usual is None:
        usual = typical_episode(list(returns.values()))
    keys = [EpisodeKey(row, opens.get(row, usual or 0)) for row in returns]
    marked = set(rows[needed].tolist())
    choice = Choice(
        start=max(keys),
        needed=[key for key in keys if key.evaluation in marked],
        listed=sorted(keys),
        optional=[key for key in keys if key.evaluation not in marked],
        opens=opens,
        usual=usual or 0,
        unreadable=[row for row in order if row not in returns],
    )
    if not choice.needed:
        choice.needed.append(choice.optional.pop(0))
    choice.start = max(choice.needed)
    if kind is None and drop is not None and rows[drop[1]] in returns:
        _add_drop(choice, played, *rows[list(drop)].tolist())
    for row in rows[best_and_last(means[rows])].tolist():
        if row in returns and row not in choice.opens:
            number = more_typical(played[row], choice.usual)
            if number is not None:
                _open_with(choice, EpisodeKey(row, number))
    return choice


def _open_with(choice: Choice, special: EpisodeKey) -> None:
    """Have a click on its evaluation open this episode."""
    row = special.evaluation
    choice.opens[row] = special.episode
    choice.needed = list(dict.fromkeys([*choice.needed, special]))
    choice.listed = [special if key.evaluation == row else key for key in choice.listed]
    choice.start = special if choice.start.evaluation == row else choice.start


def _add_drop(choice: Choice, played: Mapping[int, Evaluation], before: int, after: int) -> None:
    """The episode that fell most, on both sides of the drop, so that the two can be compared."""
    usual = choice.usual
    numbers = fallen(played[before], played[after], usual)
    if not numbers:
        return
    _open_with(choice, EpisodeKey(after, numbers[0]))
    if EpisodeKey(before, usual) in choice.listed and numbers[0] != usual:
        choice.needed.append(EpisodeKey(before, numbers[0]))
    choice.optional += [EpisodeKey(after, number) for number in numbers[1:] if number != usual]


def kind_of(episodes: object) -> str | None:
    if isinstance(episodes, str) and episodes not in _KINDS:
        raise ValueError(f"{_ROWS}, not {episodes!r}.")
    return episodes if isinstance(episodes, str) else None


def from_rows(rows: Any, played: Mapping[int, Evaluation]) -> Choice:
    """``rows`` is one of ``Rows``."""
    labels = getattr(rows, "columns", getattr(rows, "_fields", getattr(rows, "index", ())))
    if isinstance(labels, Iterable) and {"evaluation", "episode"} <= set(labels):
        numbers = zip(np.ravel(rows.evaluation), np.ravel(rows.episode), strict=True)
        keys = [EpisodeKey(int(row), int(number)) for row, number in numbers]
        totals = np.ravel(getattr(rows, "episode_return", ()))
    elif hasattr(rows, "columns"):
        raise ValueError(f"{_ROWS}. These lack the columns evaluation and episode.")
    else:
        keys = _by_number(rows, played)
        totals = np.empty(0)
    if not keys:
        raise ValueError("episodes holds no rows, so there is nothing to replay.")
    for index, key in enumerate(keys):
        stored = played[key.evaluation].episodes if key.evaluation in played else []
        found = 0 <= key.episode < len(stored)
        if found and len(totals):
            found = np.allclose(stored[key.episode].episode_return, totals[index], equal_nan=True)
        if not found:
            raise ValueError(
                f"This run has no such episode {key.episode} in evaluation {key.evaluation}. "
                "Take the rows from its own history.evaluation_episodes."
            )
    keys = list(dict.fromkeys(keys))
    return Choice(keys[0], keys, keys, opens=dict(reversed(keys)))


def _by_number(numbers: Rows, played: Mapping[int, Evaluation]) -> list[EpisodeKey]:
    every = [EpisodeKey(row, n) for row, one in played.items() for n in range(len(one.episodes))]
    given = np.ravel(list(numbers) if isinstance(numbers, Iterable) else numbers)
    if given.dtype.kind == "b" and len(given) == len(every):
        given = np.flatnonzero(given)
    if len(given) and given.dtype.kind not in "iu":
        raise TypeError(f"{_ROWS}, not {numbers!r:.60}.")
    indices = [checks.count("Each row in episodes", number, least=0) for number in given.tolist()]
    if max(indices, default=0) >= len(every):
        raise ValueError(f"episodes names row {max(indices):,}, of only {len(every):,}.")
    return [every[index] for index in indices]
