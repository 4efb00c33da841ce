"""The three ways to ask a policy for the episodes that are under way."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from nbviz.core.episode import REASONS, Decision
from nbviz.core.numbers import to_numpy
from nbviz.core.protocols import BatchPolicy, Policy
from nbviz.envs import batches
from nbviz.envs.api import spaces_of
from nbviz.policies.adapters import as_decision, decide, is_batch_native, reset_policy
from nbviz.rollout.loop import Actor, Lanes, Track


def one_by_one(policy: Policy, lanes: Lanes) -> Actor:
    """Each observation alone."""
    _, space = spaces_of(lanes.env_of(0))

    def act(tracks: Sequence[Track]) -> list[Decision]:
        if not tracks[0].length:
            reset_policy(policy)
        return [decide(policy, track.observation, space) for track in tracks]

    return act


def together(policy: BatchPolicy, lanes: Lanes) -> Actor:
    """One forward pass for the episodes that are left."""
    seen, space = spaces_of(lanes.env_of(0))
    is_discrete = isinstance(space, spaces.Discrete)

    def act(tracks: Sequence[Track]) -> list[Decision]:
        if not tracks[0].length:
            policy.begin_batch(len(tracks), lanes.call)
        batch = batches.stack([track.observation for track in tracks], seen)
        answer = policy.decide_batch(batch, [track.lane for track in tracks])
        actions = answer.action.tolist() if is_discrete else answer.action.copy()
        q_values, probabilities, scores, values = (_each(getattr(answer, n)) for n in REASONS)
        rows = zip(actions, q_values, probabilities, scores, values, strict=False)
        return [
            Decision(a, q_values=q, probabilities=p, scores=s, value=v) for a, q, p, s, v in rows
        ]

    return act


def whole_batch(policy: Policy, lanes: Lanes, size: int) -> Actor:
    """A row for each of a vector env's ``size`` sub-envs at every step, as in its training."""
    _, space = spaces_of(lanes.env_of(0))
    native = policy if is_batch_native(policy) else None

    def act(tracks: Sequence[Track]) -> list[Decision]:
        if not tracks[0].length and native is None:
            reset_policy(policy)
        elif not tracks[0].length and native is not None:
            native.begin_batch(size, lanes.call)
        batch = lanes.whole_batch(tracks)
        answer = native.decide_batch(batch, range(size)) if native else policy(batch)
        answer = answer if isinstance(answer, Decision) else Decision(answer)
        given = {name: getattr(answer, name) for name in ("action", *REASONS)}
        rows = {name: _rows(one, size, name) for name, one in given.items() if one is not None}
        return [as_decision(Decision(**batches.item(rows, track.lane)), space) for track in tracks]

    return act


def _each(rows: Any) -> Iterable[Any]:
    return itertools.repeat(None) if rows is None else np.array(rows, dtype=np.float64)


def _rows(batch: object, size: int, name: str) -> Any:
    if isinstance(batch, Mapping):
        return {key: _rows(part, size, name) for key, part in batch.items()}
    if isinstance(batch, tuple | list) and batch and isinstance(batch[0], str):
        batch = np.array(batch, dtype=object)
    if isinstance(batch, tuple):
        return tuple(_rows(part, size, name) for part in batch)
    rows = to_numpy(batch)
    if rows.shape[:1] != (size,):
        raise ValueError(
            f"The policy's {name} has the shape {rows.shape}, and the vector env needs a row for "
            f"each of its {size} sub-envs."
        )
    return rows
