"""The metrics that come from completions, and those of TRL's that stand in for them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nbviz.core.groups import Group, plain
from nbviz.core.table import Table

REWARD = "completions/reward"
SCORE = "completions/reward/"
"""A reward function's name follows."""
TOKENS = "completions/tokens"
CHARACTERS = "completions/characters"
CUT_OFF = "completions/cut_off"
EQUAL_GROUPS = "completions/equal_groups"

_TRL_SCORE = re.compile(r"rewards/(.+)/mean")
_TRL_TOKENS = "completions/mean_length"
_TRL_REWARD = "reward"
_REWARDS = (REWARD, _TRL_REWARD)
_LENGTHS = (TOKENS, _TRL_TOKENS, CHARACTERS)
_CUT_OFFS = (CUT_OFF, "completions/clipped_ratio")
_EQUAL_GROUPS = (EQUAL_GROUPS, "frac_reward_zero_std")


class Curves(NamedTuple):
    """The metric that holds each quantity, where a run has one.

    Attributes:
        scores: By the name of each reward function.
        covered: These metrics, and the others that hold the same quantities.
    """

    reward: str
    scores: dict[str, str]
    length: str | None
    cut_off: str | None
    equal_groups: str | None
    covered: set[str]


def curves_of(groups: Sequence[Group]) -> dict[str, float]:
    """The means of one batch, each over the completions that have such a number."""
    values: dict[str, list[float]] = {}
    for group in groups:
        columns: dict[str, Iterable[float] | None] = {
            REWARD: group.rewards,
            **{SCORE + name: scores for name, scores in group.scores.items()},
            TOKENS: group.tokens,
            CHARACTERS: [len(plain(text)) for text in group.completions],
            CUT_OFF: group.cut_off,
            EQUAL_GROUPS: None if group.is_tied is None else [group.is_tied],
        }
        for name, column in columns.items():
            values.setdefault(name, []).extend(one for one in column or () if not math.isnan(one))
    means = {name: sum(found) / len(found) for name, found in values.items() if found}
    return {REWARD: math.nan} | means


def curves_among(metrics: Mapping[str, Table]) -> Curves | None:
    """``None`` unless they are those of a run that generates completions."""
    is_of_trl = _TRL_REWARD in metrics and _TRL_TOKENS in metrics
    if REWARD not in metrics and not is_of_trl:
        return None
    names = list(metrics)
    if is_of_trl and unwatched_steps(metrics):
        own = (REWARD, TOKENS, CHARACTERS, CUT_OFF, EQUAL_GROUPS)
        names = [name for name in names if name not in own and not name.startswith(SCORE)]
    logged = {found[1]: name for name in names if (found := _TRL_SCORE.fullmatch(name))}
    derived = {name.removeprefix(SCORE): name for name in names if name.startswith(SCORE)}
    choices = (_REWARDS, _LENGTHS, _CUT_OFFS, _EQUAL_GROUPS)
    reward, length, cut_off, equal_groups = (
        next((name for name in choice if name in names), None) for choice in choices
    )
    covered = {name for choice in choices for name in choice}
    if not is_of_trl:  # Then a "reward" is the user's own, and may be anything.
        covered.remove(_TRL_REWARD)
    covered |= {*logged.values(), *(name for name in list(metrics) if name.startswith(SCORE))}
    return Curves(str(reward), logged | derived, length, cut_off, equal_groups, covered)


def unwatched_steps(metrics: Mapping[str, Table]) -> list[float]:
    """Those of TRL's logs whose batches are missing from a run that has other batches.

    TRL logs a reward only if it has generated since its log before.
    """
    if not (metrics.get(REWARD) and metrics.get(_TRL_REWARD)):
        return []
    logs = metrics[_TRL_REWARD]["step"]
    batches_so_far = np.searchsorted(metrics[REWARD]["step"], logs, side="right")
    steps: list[float] = logs[np.diff(batches_so_far, prepend=0) == 0].tolist()
    return steps
