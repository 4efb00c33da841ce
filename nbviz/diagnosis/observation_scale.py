"""Features are huge, never change, or lie outside their space."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from nbviz.charts.scene import Chart
from nbviz.core.arrays import Floats
from nbviz.core.text import plural
from nbviz.diagnosis import charts
from nbviz.diagnosis.evidence import NO_EPISODES, Evidence, observations_of, stacked
from nbviz.diagnosis.finding import Finding, Unchecked, number
from nbviz.diagnosis.trials import MOST_FEATURES, Trial
from nbviz.display import style
from nbviz.envs.observations import SMALL

_HUGE = 100.0
"""A root mean square. A network's usual first weights suit inputs of about 1."""
_LARGE, _APART = 10.0, 10.0
"""A smaller one drowns the others if it is this large, and so many times the largest of them."""
_MANY = 0.1
_NO_BOUND = 1e6
_FEWEST_ROWS, _ROWS_TO_BE_STILL = 10, 100
_OFTEN, _FAR = 0.02, 0.05
"""Outside the space: in this share of the steps, by this share of its width."""
_LISTED, _DRAWN = 6, 12


class _Features(NamedTuple):
    """``is_amount`` is false for the number of a state or a class, and for a pixel."""

    rows: Floats
    names: list[str]
    low: Floats
    high: Floats
    is_amount: NDArray[np.bool_]


class _Remark(NamedTuple):
    measured: str
    advice: str
    is_of_spread: bool = False


def check(evidence: Evidence) -> Finding | str:
    features = _features(evidence)
    sizes = np.hypot.reduce(features.rows, axis=0, initial=0) / np.sqrt(len(features.rows))
    found = [*_huge(evidence, features, sizes), *_outside(features), *_still(evidence, features)]
    if not found:
        largest = int(np.argmax(sizes * features.is_amount))
        size = f" The largest, {features.names[largest]}, is typically {number(sizes[largest])}."
        size *= bool(features.is_amount.any())
        space = "" if evidence.known_env else " Their space is not known without env=."
        return f"Looked at {len(features.rows):,} observations of size {len(sizes)}.{size}{space}"
    step = evidence.played[0].step if evidence.played else 0
    measured = " ".join(remark.measured for remark in found)
    return Finding(step, measured, found[0].advice, _chart(features, sizes, found[0]))


def _chart(features: _Features, sizes: Floats, remark: _Remark) -> Chart:
    """Of many features, the stillest or the largest."""
    heights = features.rows.std(axis=0) if remark.is_of_spread else sizes
    order = np.argsort(heights if remark.is_of_spread else -heights, kind="stable")
    chosen = np.sort(order[:_DRAWN])
    title = "Standard deviation" if remark.is_of_spread else "Typical size (root mean square)"
    labels = [features.names[index].removeprefix("feature ") for index in chosen]
    return charts.bars(title, "feature", labels, heights[chosen], style.TRAINING)


def _huge(evidence: Evidence, features: _Features, sizes: Floats) -> Iterator[_Remark]:
    if evidence.history.config.get("norm_obs"):  # The policy sees them through VecNormalize.
        return
    given = features.is_amount
    if evidence.learner.is_built_in:  # Its network scales those that have bounds.
        given = given & ~(features.high - features.low < _NO_BOUND)
    large = np.flatnonzero((sizes > _LARGE) & given)
    if not len(large) or not _does_harm(evidence, sizes, large):
        return
    large = large[np.argsort(-sizes[large], kind="stable")]
    each = _listed([f"{features.names[one]} is typically {number(sizes[one])}" for one in large])
    verb = "is" if len(large) == 1 else "are"
    yield _Remark(
        f"{len(large)} of {plural(len(sizes), 'feature')} {verb} huge, where a network learns best "
        f"near 1: {each}.",
        _scaling(evidence),
    )


def _does_harm(evidence: Evidence, sizes: Floats, large: NDArray[np.intp]) -> bool:
    # Sound envs have the odd huge one, such as a contact force among Humanoid's 348.
    huge = (sizes[large] > _HUGE).sum()
    if huge:
        return bool(huge >= _MANY * len(sizes)) or not evidence.has_learned
    rest = np.delete(sizes, large).max(initial=0)
    if not 0 < _APART * rest < sizes[large].min():
        return False
    threshold, curve = evidence.threshold, evidence.evaluations or evidence.training
    if threshold is None or curve is None:
        return not evidence.has_learned
    return bool(curve.values[-1] < threshold)


def _scaling(evidence: Evidence) -> str:
    advice = "Divide each by its size where the env makes the observation"
    env = evidence.known_env
    is_box = env is None or isinstance(env.observation_space, spaces.Box)
    if evidence.learner.is_sb3:
        return f"{advice}, or give the model VecNormalize(env)."
    if evidence.takes_wrappers and is_box:
        advice += ", or train on gymnasium.wrappers.NormalizeObservation(env)"
    return advice + ("." if evidence.learner.is_built_in else ", unless the policy scales them.")


def _listed(phrases: list[str]) -> str:
    more = f", and {len(phrases) - _LISTED:,} more" if len(phrases) > _LISTED else ""
    return ", ".join(phrases[:_LISTED]) + more


def _outside(features: _Features) -> Iterator[_Remark]:
    rows, _, low, high, _ = features
    margin = _FAR * np.where(np.isfinite(width := high - low) & (width > 0), width, 1.0)
    shares = ((rows < low - margin) | (rows > high + margin)).mean(axis=0)
    if shares[worst := int(shares.argmax())] >= _OFTEN:
        column = rows[:, worst]
        others = [features.names[one] for one in np.flatnonzero(shares >= _OFTEN) if one != worst]
        also = f" Others leave theirs too: {_listed(others)}." if others else ""
        yield _Remark(
            f"In {shares[worst]:.0%} of the observations, {features.names[worst]} lies outside its "
            f"space of {number(low[worst])} to {number(high[worst])}: it ranges from "
            f"{number(column.min())} to {number(column.max())}.{also}",
            "Make observation_space match what the env returns: agents and wrappers scale by it.",
        )


def _still(evidence: Evidence, features: _Features) -> Iterator[_Remark]:
    """Many sound envs have such features, so they count only where nothing is learned."""
    rows = features.rows
    still = np.flatnonzero((np.ptp(rows, axis=0) == 0) & (features.low < features.high))
    some = len(still) and rows.shape[1] <= SMALL and features.is_amount[still].any()
    # A policy that is stuck sees little change. Random actions get further.
    explored = evidence.known_random or len(evidence.played) > 1
    if len(rows) < _ROWS_TO_BE_STILL or not explored or not (some or len(still) == rows.shape[1]):
        return
    if not (evidence.has_learned or evidence.is_constant_sum):
        listed = _listed([features.names[index] for index in still])
        yield _Remark(
            f"{len(still)} of {rows.shape[1]} features never changed in {len(rows):,} "
            f"observations: {listed}.",
            "Check that the env's step writes the new state into the observation that it returns.",
            is_of_spread=True,
        )


def _features(evidence: Evidence) -> _Features:
    tried = [np.array(trial.observations) for trial in evidence.known_random if _is_even(trial)]
    rows = stacked([*filter(np.size, [observations_of(evidence.episodes), *tried])])
    if len(rows := rows[np.isfinite(rows).all(axis=1)]) < _FEWEST_ROWS:
        most = MOST_FEATURES if evidence.known_random else SMALL
        lacking = f"It needs {_FEWEST_ROWS} finite observations of up to {most:,} numbers."
        lacking = lacking if evidence.played or evidence.known_random else NO_EPISODES
        raise Unchecked(lacking if evidence.known_env else f"{lacking} An env= will do too.")
    size, env, info = rows.shape[1], evidence.known_env, evidence.history.env_info
    names = info.observation_names if info else None
    names = names if names and len(names) == size else [f"feature {i}" for i in range(size)]
    limits = np.hstack([np.empty((3, 0)), *_limits(env.observation_space)]) if env else None
    if limits is None or limits.shape[1] != size:
        fractional = (rows != np.round(rows)).any(axis=0)
        return _Features(rows, names, np.full(size, -np.inf), np.full(size, np.inf), fractional)
    return _Features(rows, names, limits[0], limits[1], limits[2].astype(bool))


def _is_even(trial: Trial) -> bool:
    return len({len(row) for row in trial.observations}) == 1


def _limits(space: spaces.Space[Any]) -> Iterator[Floats]:
    """Rows of low, high and ``is_amount``, in the order in which values are recorded."""
    if isinstance(space, spaces.Dict):
        for key in sorted(space, key=str):
            yield from _limits(space[key])
    elif isinstance(space, spaces.Tuple):
        for part in space:
            yield from _limits(part)
    elif isinstance(space, spaces.Box):
        amounts = np.full(space.low.size, space.dtype != np.uint8)
        yield np.array([space.low.ravel(), space.high.ravel(), amounts], dtype=np.float64)
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        first = np.ravel(space.start)
        yield np.array([first, first + counts - 1, counts * 0], dtype=np.float64)
    elif isinstance(space, spaces.MultiBinary):
        yield np.repeat([[0.0], [1.0], [0.0]], int(np.prod(space.shape)), axis=1)
