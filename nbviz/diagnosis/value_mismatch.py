"""Predicted values are far from the discounted returns that followed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.episode import Episode
from nbviz.diagnosis import charts
from nbviz.diagnosis.advice import sentence
from nbviz.diagnosis.evidence import Evidence
from nbviz.diagnosis.finding import Finding, Unchecked, number
from nbviz.display import style
from nbviz.envs.traits import traits_of

_MOST_GUESSED = 0.5
"""A step counts if the prediction at the cut-off has at most this weight in its return."""
_FEWEST_STEPS = 10
_TOO_LARGE, _TOO_SMALL, _OPPOSITE = 2.0, 0.03, 0.25


class _Pairs(NamedTuple):
    """For the steps of one episode that are far enough from a cut-off."""

    values: Floats
    returns: Floats
    seen: Floats
    """The part of each return that came from real rewards."""


def check(evidence: Evidence) -> Finding | str:
    episodes = evidence.last.episodes
    if any(_values(episode) is None for episode in episodes):
        how = " Return nbviz.Decision(action, value=...)." * (not evidence.learner.is_ready_made)
        raise Unchecked(f"The policy gives no values.{how}")
    if any(episode.gamma is None for episode in episodes):
        raise Unchecked("The policy states no discount. Give it a gamma attribute.")
    env = evidence.known_env
    if env is not None and (traits := traits_of(env)).shielded:
        wrapper = next(iter(traits.reward_wrappers), "a wrapper outside its monitor")
        raise Unchecked(f"Its values may be in other units than its returns: those of {wrapper}.")
    each = [_pairs(episode) for episode in episodes]
    values, returns, _ = (np.concatenate(column) for column in zip(*each, strict=True))
    if len(values) < _FEWEST_STEPS:
        raise Unchecked("Too few finite predictions lie far enough from an episode's cut-off.")
    predicted, followed = float(values.mean()), float(returns.mean())
    measured = (
        f"Over {len(values):,} steps of the last evaluation, the policy predicted a discounted "
        f"return of {number(predicted)} on average, and {number(followed)} followed."
    )
    advice = _advice(evidence, values, returns)
    if advice is None:
        return measured
    errors = [np.abs(one.values - one.returns).mean() if len(one.values) else -1 for one in each]
    shown = each[worst := int(np.argmax(errors))]
    chart = charts.over_episode(f"Episode {worst + 1} of the last evaluation")
    charts.add_line(chart, "predicted", shown.values, style.PURPLE)
    charts.add_line(chart, "followed", shown.returns, style.EVALUATION)
    return Finding(evidence.last.step, measured, advice, chart)


def _advice(evidence: Evidence, values: Floats, returns: Floats) -> str | None:
    """A sound critic is often out by half: it lags, and it values the policy that explores."""
    known = [episode for episode in evidence.episodes if episode.gamma is not None]
    reach = max(float(np.abs(_pairs(episode).seen).max(initial=0)) for episode in known)
    reach = max(reach, _reach_in_training(evidence))
    if evidence.training is not None and not reach:
        reach = float(np.abs(evidence.training.values).max())
    learner = evidence.learner
    is_off = np.median(np.abs(values - returns)) > _TOO_LARGE * reach
    if reach and (is_off or np.median(np.abs(values)) > (_TOO_LARGE + 1) * reach):
        own = learner.if_own("check that its targets are discounted, and 0 at a terminal state")
        return sentence(learner.lower_rate()) + own
    predicted, followed = float(np.median(values)), float(np.median(returns))
    rewards = np.concatenate([episode.rewards for episode in evidence.episodes])
    impossible = predicted * followed < 0 and not (rewards * predicted > 0).any()
    if impossible and abs(predicted) > _OPPOSITE * abs(followed):
        return (
            "No reward has had the sign of the prediction. Check the sign of the rewards that the "
            f"agent learns from.{learner.if_own('check the sign of its targets too')}"
        )
    tiny = np.abs(values).max() < _TOO_SMALL * abs(followed)
    if not (tiny and evidence.last.step) or evidence.has_learned:
        return None
    if learner.is_table:
        return sentence(learner.train_longer())
    how = ", as VecNormalize(env, norm_reward=True) does" * learner.is_sb3
    own = learner.if_own("check that it trains the value function")
    return f"Scale the rewards down{how}: a network takes long to reach large outputs.{own}"


def _reach_in_training(evidence: Evidence) -> float:
    """The usual size of a discounted return in training, if an episode's rewards are even.

    Where exploring has a cost, as a motor's torque does, that is far above an evaluation's.
    """
    table, gamma = evidence.history.episodes, evidence.last.episodes[0].gamma or 0.0
    late = table["step"] > table["step"].max(initial=0) / 2
    returns, lengths = table["episode_return"][late], table["length"][late]
    horizons = lengths if gamma >= 1 else (1 - gamma**lengths) / (1 - gamma)
    sizes = np.abs(returns) / lengths * horizons
    return float(np.median(sizes[known])) if (known := np.isfinite(sizes)).any() else 0.0


def _values(episode: Episode) -> Floats | None:
    reasons = episode.reasons
    if "value" in reasons:
        return reasons["value"].reshape(len(episode), -1)[:, 0].astype(np.float64)
    if "q_values" in reasons:
        best: Floats = np.fmax.reduce(reasons["q_values"].reshape(len(episode), -1), axis=1)
        return best.astype(np.float64)
    return None


def _pairs(episode: Episode) -> _Pairs:
    """A cut-off episode's return ends in the policy's own last prediction, as its targets do."""
    values, gamma, rewards = _values(episode), episode.gamma or 0.0, episode.rewards
    if values is None or not len(episode):
        return _Pairs(*np.empty((3, 0)))
    steps = len(episode) - (not episode.terminated)
    seen, total = np.empty(steps), 0.0
    for step in reversed(range(steps)):
        seen[step] = total = rewards[step] + gamma * total
    weights = np.zeros(steps) if episode.terminated else gamma ** np.arange(steps, 0, -1.0)
    returns = seen if episode.terminated else seen + weights * values[-1]
    kept = (weights <= _MOST_GUESSED) & np.isfinite(returns) & np.isfinite(values[:steps])
    return _Pairs(values[:steps][kept], returns[kept], seen[kept])
