"""Whether episodes that are played together are those that would be played in turn."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from nbviz.core.episode import REASONS, Decision, Episode
from nbviz.core.protocols import BatchPolicy
from nbviz.envs.library import Env
from nbviz.rollout import actors
from nbviz.rollout.loop import Singles, Start, rollout
from nbviz.rollout.repeat import Diverged, repeat

_WHOLE, _LONGEST, _START = 2, 2_000, 20
"""Of the episodes that are played again as a check, the first two go far, and the rest not."""


def batches_agree(copies: Sequence[Env], policy: BatchPolicy, starts: Sequence[Start]) -> bool:
    """Whether the policy gives a row of a batch what it gives that observation alone."""
    alone = _last_decision(copies[-1:], policy, starts[-1:])
    try:
        row = _last_decision(copies, policy, starts)
    except (RuntimeError, ValueError, IndexError, AssertionError):  # It is made for one row.
        return False
    pairs = ((getattr(row, name), getattr(alone, name)) for name in ("action", *REASONS))
    return all(
        np.allclose(ours, theirs, rtol=1e-3, atol=1e-4, equal_nan=True)
        for ours, theirs in pairs
        if theirs is not None
    )


def repeats_in_turn(env: Env, episodes: Sequence[Episode]) -> bool:
    """Whether one env gives these episodes one after another.

    It does not if it remembers earlier episodes, or if the copies shared anything.
    """
    try:
        for number, episode in enumerate(episodes):
            steps = _LONGEST if number < _WHOLE else _START
            for _ in itertools.islice(repeat(env, episode), steps + 1):
                pass
    except Diverged:
        return False
    return True


def _last_decision(copies: Sequence[Env], policy: BatchPolicy, starts: Sequence[Start]) -> Decision:
    lanes = Singles(copies)
    actor = actors.together(policy, lanes)
    tracks = list(itertools.islice(rollout(lanes, actor, starts, 1), len(starts)))
    *_, last = actor(tracks)
    return last
