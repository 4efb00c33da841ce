"""Evaluation is far below training."""

from __future__ import annotations

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.diagnosis.advice import Learner, sentence
from nbviz.diagnosis.evidence import Evidence
from nbviz.diagnosis.finding import Finding, Unchecked, number
from nbviz.diagnosis.returns import Curve, Level
from nbviz.diagnosis.trials import FEWEST_EPISODES

_COMPARED = 3
"""How many of the last evaluations must all be low."""
_ERRORS = 3
_FAR, _FAR_ON_ANOTHER_ENV = 0.5, 0.25
"""Of the larger return, or of what training has gained."""


def check(evidence: Evidence) -> Finding | str:
    curve, evaluations = evidence.training, evidence.evaluations
    if curve is None or evaluations is None or len(curve.values) < FEWEST_EPISODES:
        raise Unchecked("It needs both training episodes and evaluations.")
    if since := evidence.stalled_since:
        raise Unchecked(f"No training episode has ended since step {since:,.0f}.")
    # An evaluation from before the later half says nothing about the policy that training ends on.
    late = evaluations.steps >= (curve.steps[0] + curve.steps[-1]) / 2
    if not late.any():
        raise Unchecked("It needs an evaluation from the second half of the training.")
    steps, scores = evaluations.steps[late][-_COMPARED:], evaluations.values[late][-_COMPARED:]
    trained = [_before(curve, step) for step in steps]
    training, (played, best) = trained[-1], _last_evaluation(evidence, scores)
    pairs = list(zip(trained, scores, strict=True))
    if not len(evidence.history.episodes):
        # Ten of a tool's means may reach back to before a fall that both curves took.
        pairs += [(_before(curve, step, 2), one) for step, one in zip(steps, scores, strict=True)]
    measured = (
        f"The last evaluation's mean return is {number(played.mean)}. Over the steps before it, "
        f"the {evidence.training_points} average {number(training.mean)}."
    )
    start = curve.part(0, 0.1)
    gain = training.mean - start.mean if training.above(start, _ERRORS) else np.inf
    env_check = evidence.history.env_check
    share = _FAR_ON_ANOTHER_ENV if env_check and env_check.same is False else _FAR
    far = all(
        level.mean - score >= share * min(max(abs(level.mean), abs(score)), gain)
        for level, score in pairs
    )
    # A few episodes may be alike by chance, so training's spread is a floor for theirs.
    floor = training.deviation / np.sqrt(len(scores))
    played = played._replace(deviation=max(played.deviation, floor))
    # One terrible episode widens the spread, which is no excuse if even the best one is low.
    all_low = training.above(Level(best, training.deviation, 1), _ERRORS)
    if not (far and (all_low or training.above(played, _ERRORS))):
        return measured
    reason, advice = _reason(evidence)
    return Finding(steps[-1], f"{measured} {reason}".strip(), advice, evidence.returns_chart())


def _before(curve: Curve, step: float, least: int = 2 * FEWEST_EPISODES) -> Level:
    """Of the tenth of the training that led up to a step."""
    span = curve.steps[-1] - curve.steps[0]
    end = min((step - curve.steps[0]) / span, 1.0) if span else 1.0
    return curve.part(end - 0.1, end, least)


def _last_evaluation(evidence: Evidence, scores: Floats) -> tuple[Level, float]:
    """With the return of its best episode, which is infinite where that is not known."""
    if evidence.played and np.isclose(evidence.played[-1].returns.mean(), scores[-1]):
        return Level.of(returns := evidence.played[-1].returns), float(returns.max())
    return Level(float(scores[-1]), Level.of(scores).deviation, FEWEST_EPISODES), np.inf


def _reason(evidence: Evidence) -> tuple[str, str]:
    history = evidence.history
    if (env_check := history.env_check) is not None and env_check.same is False:
        how = f": {env_check.difference.rstrip('.')}" if env_check.difference else ""
        return (
            f"Evaluations are played on a different env{how}.",
            "Give the evaluation env the arguments and wrappers of the training env.",
        )
    if evidence.played:
        last, lengths = evidence.played[-1], history.episodes["length"][-FEWEST_EPISODES:]
        cut_off = [len(episode) for episode in last.episodes if episode.truncated]
        if cut_off and len(lengths) and max(cut_off) < np.median(lengths):
            longest = int(np.nanmax(history.episodes["length"]))
            return (
                f"Its episodes are cut off at {max(cut_off):,} steps, and training's last about "
                f"{np.median(lengths):,.0f}.",
                f"Pass eval_max_steps={longest:_} to train, or that max_steps to your Evaluator.",
            )
        if last.deterministic:
            return (
                "Evaluation is deterministic: it always takes the best action, where training "
                "explores. Such a policy can get stuck in a loop.",
                _without_exploring(evidence.learner),
            )
    return "", (
        "Check that evaluation differs in nothing else: the env and its wrappers, the "
        "normalisation's statistics, and how its actions are chosen."
    )


def _without_exploring(learner: Learner) -> str:
    longer = learner.train_longer()
    if learner.can_sample:
        return (
            "Pass eval_deterministic=False to train, or deterministic=False to your Evaluator. If "
            f"that closes the gap, {longer}."
        )
    return f"{sentence(longer)} It has yet to do well without exploring."
