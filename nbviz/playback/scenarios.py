"""An evaluation's episodes beside a baseline's, scenario by scenario."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import chain, zip_longest
from typing import TypeVar

import numpy as np

from nbviz.core.episode import Episode, Evaluation
from nbviz.playback.data import EpisodeKey

_LETTERS = 60
_T = TypeVar("_T")


def label(episode: Episode) -> str:
    """
    >>> label(Episode(7)), label(Episode(7, options={"week": 2, "shop": "north"}))
    ('seed 7', 'week=2, shop=north')
    """
    if not episode.options:
        return "" if episode.seed is None else f"seed {episode.seed}"
    words = " ".join(", ".join(f"{key}={one}" for key, one in episode.options.items()).split())
    return words if len(words) <= _LETTERS else f"{words[: _LETTERS - 1]}…"


def start_alike(one: Episode, other: Episode) -> bool:
    """Where no seed repeats them, their first observations tell."""
    if one.seed is not None or other.seed is not None:
        return one.seed == other.seed and repr(one.options) == repr(other.options)
    rows = np.array_equal(one.observation_rows[:1], other.observation_rows[:1], equal_nan=True)
    return rows and np.array_equal(one.checksums[:1], other.checksums[:1])


def pairs(
    played: Mapping[int, Evaluation], first: Iterable[EpisodeKey], rows: Iterable[int]
) -> list[EpisodeKey]:
    """``first``, then all episodes of ``rows``, each with the baselines' of its scenario.

    Within one evaluation, the greatest losses and wins come first.
    """
    baselines = [row for row in played if row < 0]
    if not baselines:
        return []
    keys = list(first)
    for row in rows:
        keys += [EpisodeKey(row, n) for n in _extremes_first(played[row], played[baselines[0]])]
    found = (
        EpisodeKey(row, key.episode)
        for key in keys
        for row in (key.evaluation, *baselines)
        if key.episode < len(played[row].episodes)
    )
    return list(dict.fromkeys(found))


def _extremes_first(agent: Evaluation, baseline: Evaluation) -> list[int]:
    shared = min(len(agent.episodes), len(baseline.episodes))
    with np.errstate(invalid="ignore"):
        leads = agent.returns[:shared] - baseline.returns[:shared]
    order = np.argsort(leads, kind="stable").tolist()
    return in_turn(order, reversed(order))


def in_turn(*sources: Iterable[_T]) -> list[_T]:
    """One of each in turn, and nothing twice.

    >>> in_turn([1, 2, 3], [3, 4])
    [1, 3, 2, 4]
    """
    mixed = chain.from_iterable(zip_longest(*sources))
    return list(dict.fromkeys(one for one in mixed if one is not None))
