"""Which evaluations, and which of their episodes, a replay shows."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.episode import Evaluation
from nbviz.playback import landmarks
from nbviz.playback.data import EpisodeKey
from nbviz.playback.landmarks import Openings

if TYPE_CHECKING:
    import pandas as pd

Rows: TypeAlias = "pd.DataFrame | Iterable[object] | int"
"""A part of ``evaluation_episodes``, one row of it, a mask of it, or its row numbers."""

_MOST_EVALUATIONS = 200
_EXTRA_STEPS = 600
"""The most that go into further episodes of the largest drop."""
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
        listed: Those that ``Replay.episodes`` holds, if they get embedded.
    """

    start: EpisodeKey
    needed: list[EpisodeKey]
    listed: list[EpisodeKey]
    openings: Openings
    optional: list[EpisodeKey] = field(default_factory=list)
    pairs: list[EpisodeKey] = field(default_factory=list)
    unreadable: list[int] = field(default_factory=list)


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


def choose(
    played: Mapping[int, Evaluation],
    steps: Floats,
    means: Floats,
    *,
    at: list[int] | None,
    kind: str | None,
    usual: int | None,
    any_start: bool,
) -> Choice:
    """The episode that each evaluation opens. By default ``usual`` is the typical one."""
    rows = np.array(list(played))
    drop = landmarks.largest_drop(means[rows])
    if at is None:
        needed = [*landmarks.notable_evaluations(means[rows]), *(drop or ())]
        optional = list(islice(between(steps[rows], needed), _MOST_EVALUATIONS))
    else:
        needed = [int(np.abs(steps[rows] - step).argmin()) for step in at]
        optional = []
    order = rows[list(dict.fromkeys([*needed, *optional]))].tolist()
    shown = [row for row in order if played[row].episodes]
    if not shown:
        raise ValueError(
            "The episodes of these evaluations cannot be read, or were logged without frames. "
            "Pick others with at=."
        )
    if usual is None:
        usual = landmarks.typical_episode([played[row].returns for row in shown])
    special = {} if kind else landmarks.special_episodes(played, means, usual, any_start=any_start)
    openings = Openings(played, usual, special, kind)
    keys = [EpisodeKey(row, openings.episode(row)) for row in shown]
    marked = set(rows[needed].tolist())
    first = [key for key in keys if key.evaluation in marked] or keys[:1]
    choice = Choice(
        start=max(first),
        needed=first,
        listed=sorted(keys),
        openings=openings,
        optional=[key for key in keys if key not in first],
        unreadable=[row for row in order if row not in shown],
    )
    _add_same_starts(choice, [key for key in keys if key.evaluation in special])
    if kind is None and drop is not None and rows[drop[1]] in shown:
        _add_drop(choice, shown, *rows[list(drop)].tolist())
    return choice


def _add_same_starts(choice: Choice, special: list[EpisodeKey]) -> None:
    """Let each of these be compared from one start with the others, and with the usual ones."""
    openings = choice.openings
    starts = dict.fromkeys([openings.usual, *(key.episode for key in special)])
    for row, _ in special:
        stored = len(openings.played[row].episodes)
        choice.optional += [EpisodeKey(row, number) for number in starts if number < stored]


def _add_drop(choice: Choice, shown: list[int], before: int, after: int) -> None:
    """What the episode that fell most was before, and others that fell or did badly, if quick."""
    evaluation = choice.openings.played[after]
    returns = evaluation.returns
    fell = landmarks.fallen(choice.openings.played[before].returns, returns, choice.openings.usual)
    if not fell:
        return
    if before in shown:
        choice.needed = list(dict.fromkeys([*choice.needed, EpisodeKey(before, fell[0])]))
    with np.errstate(invalid="ignore", over="ignore"):
        poor = [number for number in np.argsort(returns) if returns[number] < returns.mean()]
    others = list(dict.fromkeys([*fell, *map(int, poor)]))[1:]
    quick = int((evaluation.lengths[others].cumsum() <= _EXTRA_STEPS).sum())
    choice.optional += [EpisodeKey(after, number) for number in others[:quick]]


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
        raise ValueError(f"{_ROWS}. These lack the columns evaluation and episode. Keep those two.")
    else:
        keys = _by_number(rows, played)
        totals = np.empty(0)
    if not keys:
        raise ValueError("episodes holds no rows, so there is nothing to replay.")
    for index, key in enumerate(keys):
        stored = played[key.evaluation].episodes if key.evaluation in played else []
        if stored and stored[0].frames_only:
            raise ValueError("A logged evaluation has one clip for all its rows. Pick it with at=.")
        found = 0 <= key.episode < len(stored)
        if found and len(totals):
            found = np.allclose(stored[key.episode].episode_return, totals[index], equal_nan=True)
        if not found:
            raise ValueError(
                f"This run has no such episode {key.episode} in evaluation {key.evaluation}. "
                "Take the rows from its own history.evaluation_episodes."
            )
    keys = list(dict.fromkeys(keys))
    special: dict[int, list[int]] = {}
    for row, number in keys:
        special.setdefault(row, []).append(number)
    return Choice(keys[0], keys, keys, Openings(played, 0, special))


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
