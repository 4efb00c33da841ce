"""The policy does one thing whatever it sees, or sits at the bounds, and is not improving."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from nbviz.charts.scene import Chart
from nbviz.core.arrays import Floats
from nbviz.core.episode import Episode
from nbviz.diagnosis import charts
from nbviz.diagnosis.advice import sentence
from nbviz.diagnosis.evidence import Evidence, observations_of
from nbviz.diagnosis.finding import Finding, Unchecked, number
from nbviz.diagnosis.returns import Level
from nbviz.display import style

_FEWEST_STEPS, _FEWEST_STATES = 20, 3
_NEARLY_ALL = 0.98
_MARGIN = 0.01
"""Of an action's range."""
_DRAWN = 4


def check(evidence: Evidence) -> Finding | str:
    last = evidence.last
    played = [episode.actions for episode in last.episodes if len(episode)]
    if sum(map(len, played)) < _FEWEST_STEPS:
        raise Unchecked(f"The last evaluation has fewer than {_FEWEST_STEPS} steps.")
    if any(actions.dtype.kind not in "biuf" for actions in played):
        raise Unchecked("Its actions are not arrays of numbers.")
    actions = np.vstack([one.reshape(len(one), -1) for one in played])
    found = (_continuous if actions.dtype.kind == "f" else _discrete)(evidence, actions)
    if isinstance(found, str):
        return found
    if _states(last.episodes) < _FEWEST_STATES:
        return f"{found.measured} It saw too few different observations for that to tell anything."
    if _does_well(evidence):
        return f"{found.measured} But it is improving, or does better than it could by chance."
    mean = number(float(last.returns.mean()))
    return found._replace(measured=f"{found.measured} The mean return is {mean}, and not rising.")


def _discrete(evidence: Evidence, actions: NDArray[Any]) -> Finding | str:
    values, counts = np.unique(actions, axis=0, return_counts=True)
    info, labels = evidence.history.env_info, [" ".join(map(str, row)) for row in values.tolist()]
    shares = dict(zip(labels, counts / len(actions), strict=True))
    if info and info.action_names and actions.shape[1] == 1:
        names = info.action_names
        if len(set(names)) < len(names):
            names = [f"{name} ({action})" for action, name in enumerate(names, info.first_action)]
        places = enumerate(names, info.first_action)
        shares = {f"{name}": shares.get(str(action), 0.0) for action, name in places}
        if len(shares) == 1:
            return "The env has only one action."
    name = max(shares, key=shares.__getitem__)
    measured = (
        f"In the last evaluation, action {name!r} took {shares[name]:.0%} of the "
        f"{len(actions):,} steps."
    )
    if shares[name] < _NEARLY_ALL:
        return measured
    heights = 100 * np.array(list(shares.values()))
    chart = charts.bars("Share of the steps, in %", "action", [*shares], heights, style.EVALUATION)
    return Finding(evidence.last.step, measured, _one_thing(evidence), chart)


def _continuous(evidence: Evidence, actions: Floats) -> Finding | str:
    steps = f"{len(actions):,} steps of the last evaluation"
    if not np.isfinite(actions).all():
        raise Unchecked("The last evaluation's actions are not finite.")
    low, high = _bounds(evidence, actions.shape[1])
    margin = _MARGIN * np.where(np.isfinite(high - low), high - low, 0.0)
    usual = np.median(actions, axis=0)
    same = float((np.abs(actions - usual) <= margin).all(axis=1).mean())
    at_bounds = float(((actions <= low + margin) | (actions >= high - margin)).mean())
    if same >= _NEARLY_ALL:
        shown = ", ".join(map(number, usual[:_DRAWN])) + (", …" if len(usual) > _DRAWN else "")
        measured = f"The action stayed at about [{shown}] in {same:.0%} of the {steps}."
        chart = _trace(evidence, low, high)
        return Finding(evidence.last.step, measured, _one_thing(evidence), chart)
    if not np.isfinite(high - low).any():
        return f"The action varies over the {steps}. Its bounds are not known."
    measured = f"Over the {steps}, {at_bounds:.0%} of the actions' values were at a bound."
    if at_bounds < _NEARLY_ALL:
        return measured
    advice = sentence(evidence.learner.lower_rate())
    is_scaled = (low == -1).all() and (high == 1).all()
    if evidence.takes_wrappers and np.isfinite(high - low).all() and not is_scaled:
        advice += " If that does not help, train on gymnasium.wrappers.RescaleAction(env, -1, 1)."
    return Finding(evidence.last.step, measured, advice, _trace(evidence, low, high))


def _one_thing(evidence: Evidence) -> str:
    learner = evidence.learner
    if learner.is_table:
        return (
            f"{sentence(learner.train_longer())} Where a table's values are still equal, it takes "
            "the first action."
        )
    return (
        f"{sentence(learner.lower_rate())} Updates that are too large saturate a network, whose "
        f"output then ignores its input. If that does not help, {learner.explore_more()}."
    )


def _bounds(evidence: Evidence, size: int) -> tuple[Floats, Floats]:
    env, info = evidence.known_env, evidence.history.env_info
    if env and isinstance(space := env.action_space, spaces.Box) and space.low.size == size:
        return space.low.ravel().astype(np.float64), space.high.ravel().astype(np.float64)
    low, high = info.action_range if info and info.action_range else (-np.inf, np.inf)
    return np.full(size, low), np.full(size, high)


def _trace(evidence: Evidence, low: Floats, high: Floats) -> Chart:
    episode = evidence.last.episodes[0]
    chart = charts.over_episode("Episode 1 of the last evaluation")
    for index, column in enumerate(episode.actions.reshape(len(episode), -1).T[:_DRAWN]):
        charts.add_line(chart, f"action[{index}]", column, style.PALETTE[index])
    if np.isfinite(bounds := [low.min(), high.max()]).all():
        charts.add_level(chart, "bounds", *bounds)
    return chart


def _states(episodes: list[Episode]) -> int:
    """How many different observations the policy acted on."""
    seen: set[object] = set()
    for episode in episodes:
        seen.update(np.asarray(episode.checksums)[:-1].tolist())
        seen.update(row.tobytes() for row in observations_of([episode])[:-1])
    return len(seen)


def _does_well(evidence: Evidence) -> bool:
    """One action may be the right one, and so may full throttle."""
    if evidence.is_improving:
        return True
    policy, threshold = Level.of(evidence.last.returns), evidence.threshold
    if threshold is not None and policy.mean != 0 and policy.mean >= threshold:
        return True
    chance = evidence.random_level
    if chance is None and evidence.training is not None:
        chance = evidence.training.part(0, 0.1)
    return policy.above(chance or Level.of(evidence.played[0].returns), 2)
