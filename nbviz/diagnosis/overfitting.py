"""A held-out set falls while the training set rises."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from nbviz.core.history import HistoryData
from nbviz.diagnosis import charts
from nbviz.diagnosis.evidence import Evidence
from nbviz.diagnosis.finding import Finding, Unchecked, number
from nbviz.diagnosis.returns import Curve, rounding
from nbviz.display import style

_FEWEST_POINTS = 4
_LATE = 3
"""How many of the last evaluations must all be low; one fewer where there are few."""
_ERRORS = 3
_OF_THE_RANGE, _OF_THE_BEST = 0.25, 0.05
_NO_SET = 'It needs a held-out set, such as eval_env={"train": None, "test": test_env} in train.'


def check(evidence: Evidence) -> Finding | str:
    history = evidence.history
    curves = {name: _curve(one) for name, one in history.sets().items()}
    is_elsewhere = history.env_check is not None and history.env_check.same is False
    if len(curves) < 2 and not (is_elsewhere and evidence.training):
        raise Unchecked(_NO_SET)
    curves = {name: curve for name, curve in curves.items() if len(curve.steps) >= _FEWEST_POINTS}
    if not curves:
        raise Unchecked(f"It needs {_FEWEST_POINTS} evaluations.")
    for name, curve in curves.items():
        if (peak := _peak_before_fall(curve)) is None:
            continue
        others = {f"the set {other!r}": one for other, one in curves.items() if other != name}
        if evidence.training:
            others["training"] = _at(evidence.training, curve)
            if not _rises(others["training"], curve.steps[peak], at_all=False):
                continue  # A fall there too is a collapse.
        for where, other in others.items():
            if _rises(other, curve.steps[peak], at_all=True):
                return _finding(evidence, name, curve, peak, where, other)
    ends = (
        f"The set {name!r} ends at {number(one.values[-1])}, and its best was "
        f"{number(one.values.max())}."
        for name, one in curves.items()
    )
    return " ".join(ends)


def _curve(history: HistoryData) -> Curve:
    steps, means = history.evaluations["step"], history.evaluations["return_mean"]
    return Curve(steps[np.isfinite(means)], means[np.isfinite(means)])


def _at(training: Curve, evaluations: Curve) -> Curve:
    """The mean of the training returns that lead up to each evaluation."""
    ends = np.searchsorted(training.steps, evaluations.steps, side="right")
    spans = zip(evaluations.steps, pairwise([0, *ends]), strict=True)
    points = [(step, training.level(slice(*span)).mean) for step, span in spans if np.ptp(span)]
    return Curve(*np.array(points).reshape(-1, 2).T)


def _late(curve: Curve) -> Curve:
    count = _LATE - (len(curve.values) < 2 * _LATE)
    return Curve(curve.steps[-count:], curve.values[-count:])


def _noise(curve: Curve) -> float:
    """A deviation from second differences, which a steady trend does not widen."""
    bends = np.abs(np.diff(curve.values, 2))
    deviation = float(np.median(bends)) / (0.6745 * np.sqrt(6)) if len(bends) else 0.0
    return max(float(deviation), rounding(*curve.values))


def _peak_before_fall(curve: Curve) -> int | None:
    late = _late(curve).values
    peak = int(np.argmax(curve.values[: -len(late)]))
    best = curve.values[peak]
    trained = curve.values[1:]  # The untrained policy's score would widen the range.
    least = max(_ERRORS * _noise(curve), _OF_THE_RANGE * np.ptp(trained), _OF_THE_BEST * abs(best))
    return peak if late.max() < best and late.mean() < best - least else None


def _rises(curve: Curve, since: float, *, at_all: bool) -> bool:
    """Whether it has not fallen since that step; and with ``at_all``, ends above its start."""
    if len(curve.values) < 2:
        return not at_all
    end, noise = _late(curve).values.mean(), _noise(curve)
    holds = end >= np.interp(since, curve.steps, curve.values) - (1 if at_all else _ERRORS) * noise
    return bool(holds and (not at_all or end > curve.values[0] + _ERRORS * noise))


def _finding(
    evidence: Evidence, name: str, curve: Curve, peak: int, where: str, other: Curve
) -> Finding:
    step = curve.steps[peak]
    measured = (
        f"The mean return of the set {name!r} was {number(curve.values[peak])} at step "
        f"{step:,.0f}, and ends at {number(curve.values[-1])}. Meanwhile {where} went from "
        f"{number(np.interp(step, other.steps, other.values))} to {number(other.values[-1])}."
    )
    advice = (
        "Train on more cases, or take from the observation what tells them apart, such as a date."
        + evidence.keep_best(name if evidence.history.set_name else None)
    )
    chart = charts.over_training("Return")
    charts.add_line(chart, where, other.values, style.TRAINING, other.steps)
    charts.add_line(chart, f"the set {name!r}", curve.values, style.EVALUATION, curve.steps)
    charts.add_moment(chart, "best", step)
    return Finding(step, measured, advice, chart)
