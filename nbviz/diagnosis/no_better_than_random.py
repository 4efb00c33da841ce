"""The policy ends no better than random actions on the same seeds."""

from __future__ import annotations

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.diagnosis import charts, trials
from nbviz.diagnosis.advice import sentence
from nbviz.diagnosis.evidence import Evidence
from nbviz.diagnosis.finding import Finding, Unchecked, number
from nbviz.diagnosis.returns import Level, rounding
from nbviz.diagnosis.trials import FEWEST_EPISODES
from nbviz.rollout.loop import Start

_ERRORS = 2.5
_ONLY_IN_EVALUATION = (
    "Training does better, so see what differs in evaluation: nbviz.replay plays its episodes."
)
_OTHER_ENV = "Give the evaluation env the arguments and wrappers of the training env."
_IGNORED = "Check that the env's step uses its action, and that the reward depends on it."


def check(evidence: Evidence) -> Finding | str:
    evidence.require_a_shared_score()
    if evidence.has_own_score:
        raise Unchecked("Its returns come from info, so they do not compare with sums of rewards.")
    random = Level.of(np.array([trial.episode_return for trial in evidence.random]))
    if not np.isfinite(random.mean):
        raise Unchecked("The returns of random actions are not finite.")
    if evidence.played and len(evidence.last.episodes) >= FEWEST_EPISODES:
        return _of_evaluation(evidence, random)
    return _of_curves(evidence, random)


def _of_evaluation(evidence: Evidence, random: Level) -> Finding | str:
    last = evidence.last
    if not np.isfinite(last.returns).all():
        raise Unchecked("The last evaluation's returns are not finite.")
    policy, gains = Level.of(last.returns), _gains(evidence)
    seeds = " on the same seeds" if len(gains) else ""
    measured = (
        f"The last evaluation's mean return is {number(policy.mean)} over {len(last.returns)} "
        f"episodes. Random actions get {number(random.mean)}{seeds}."
    )
    paired = len(gains) >= FEWEST_EPISODES and Level.of(gains).above(Level(0, 0, 1), _ERRORS)
    if paired or _beats(policy, random):
        return _inverted(evidence) or measured
    if len(gains) and random.deviation and np.abs(gains).max() <= rounding(*last.returns):
        measured += " On each seed the two returns are equal."
        return _finding(evidence, last.step, measured, _IGNORED, random)
    advice = _advice(evidence, policy, random)
    if training := _gain_in_training(evidence, random):
        measured += f" Training ends at {number(training.mean)}."
        advice = _ONLY_IN_EVALUATION if training.mean > random.mean else advice
        # A few episodes may miss a gain that the many of training show.
        in_line = not training.above(policy._replace(deviation=training.deviation), _ERRORS)
        if in_line and not random.above(policy, _ERRORS):
            return measured
    elif (env_check := evidence.history.env_check) and env_check.same is False:
        advice = _OTHER_ENV
    return _finding(evidence, last.step, measured, advice, random)


def _gain_in_training(evidence: Evidence, random: Level) -> Level | None:
    """Where training ends, if that is above random actions, or its own start on other seeds."""
    if (curve := evidence.comparable_training) is None:
        return None
    start, end, very_end = curve.part(0, 0.1), curve.part(0.8, 1), curve.part(0.92, 1)
    end = very_end if end.above(very_end, 2) else end  # It is still falling.
    return end if end.above(random, 3) or end.above(start, 3) else None


def _of_curves(evidence: Evidence, random: Level) -> Finding | str:
    curves = {"training": evidence.comparable_training, "evaluation": evidence.evaluations}
    ends = {
        name: curve.part(0.8, 1)
        for name, curve in curves.items()
        if curve is not None and len(curve.values) >= FEWEST_EPISODES
    }
    if not ends:
        raise Unchecked(f"It needs the returns of {FEWEST_EPISODES} episodes.")
    name, end = max(ends.items(), key=lambda item: item[1].mean)
    measured = (
        f"Over the last steps, the {name} returns average {number(end.mean)}. "
        f"Random actions get {number(random.mean)}."
    )
    latest = evidence.evaluations
    if _beats(end, random) or (latest and _beats(Level(latest.values[-1], 0, 1), random)):
        return measured
    return _finding(evidence, evidence.last_step, measured, _advice(evidence, end, random), random)


def _advice(evidence: Evidence, policy: Level, random: Level) -> str:
    """An untrained policy is often worse than random too, so the return must also have fallen."""
    curves = filter(None, (evidence.training, evidence.evaluations))
    fell = any(curve.part(0, 0.1, 2).above(curve.part(0.8, 1, 2), 2) for curve in curves)
    learner = evidence.learner
    if fell and random.above(policy, _ERRORS):
        return (
            "Check the sign of the reward: a policy that is worse than random has often learned "
            f"the opposite of the task.{learner.if_own('check the sign of the loss too')} If "
            f"nothing is wrong there, {learner.lower_rate()}."
        )
    if _did_better(evidence, random):
        return f"It did better earlier, so {learner.lower_rate()}.{evidence.keep_best()}"
    own = learner.if_own("check that it changes the weights, and that the action reaches the env")
    return sentence(learner.train_longer()) + own


def _did_better(evidence: Evidence, random: Level) -> bool:
    """Whether some tenth of the training was far above random actions. One of eight may be luck."""
    if (curve := evidence.comparable_training) is None:
        return False
    tenths = (curve.part(index / 10, (index + 1) / 10) for index in range(8))
    return any(level.above(random, 2 * _ERRORS) for level in tenths)


def _beats(level: Level, reference: Level) -> bool:
    """Whether as many episodes drawn like the reference's would rarely get so far above it."""
    return level._replace(deviation=reference.deviation).above(reference, _ERRORS)


def _gains(evidence: Evidence) -> Floats:
    """For each seed, the policy's return less the mean one of random actions."""
    by_start: dict[str, list[float]] = {}  # Options may hold arrays, which cannot be keys.
    for trial in evidence.random:
        by_start.setdefault(repr(trial.start), []).append(trial.episode_return)
    episodes = (one for one in evidence.last.episodes if one.seed is not None)
    pairs = ((one, by_start.get(repr(Start.of(one)))) for one in episodes)
    return np.array([one.episode_return - np.mean(tried) for one, tried in pairs if tried])


def _inverted(evidence: Evidence) -> Finding | None:
    """Where a wrapper turns the reward round, a policy that learns well gets worse at the task."""
    outer = np.concatenate([trial.rewards for trial in evidence.random])
    base = np.concatenate([trial.base_rewards for trial in evidence.random])
    if not outer @ base < -0.9 * np.linalg.norm(outer) * np.linalg.norm(base):
        return None
    episodes = [episode for episode in evidence.last.episodes if episode.seed is not None]
    again = [trials.play_again(evidence.env, episode) for episode in episodes]
    returns = [trial.episode_return for trial in again]
    if not again or not np.allclose(returns, [episode.episode_return for episode in episodes]):
        return None
    policy = Level.of(np.array([sum(trial.base_rewards) for trial in again]))
    random = Level.of(np.array([sum(trial.base_rewards) for trial in evidence.random]))
    if not random.above(policy, 0):
        return None
    measured = (
        "A wrapper gives the reward the opposite sign. By the env's own reward, the last "
        f"evaluation's mean return is {number(policy.mean)}, and random actions get "
        f"{number(random.mean)} on the same seeds."
    )
    advice = "Check the sign of the reward in the env's wrappers."
    return _finding(evidence, evidence.last.step, measured, advice, evidence.random_level or random)


def _finding(evidence: Evidence, step: float, measured: str, advice: str, random: Level) -> Finding:
    chart = evidence.returns_chart()
    charts.add_level(chart, "random actions", random.mean)
    return Finding(step, measured, advice, chart)
