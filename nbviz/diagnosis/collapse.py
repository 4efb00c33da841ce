"""The return fell well below its best, beyond the noise, and stayed there."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbviz.diagnosis import charts
from nbviz.diagnosis.evidence import Evidence
from nbviz.diagnosis.finding import Finding, Unchecked, number
from nbviz.diagnosis.returns import Curve, Level

_FEWEST_POINTS = 6
_STAYED = 3
"""Of up to twelve spans of the run. One fewer will do where they hold ``_MANY`` returns."""
_MANY = 30
_ERRORS = 4
_OF_THE_GAIN, _OF_THE_BEST = 0.5, 0.3
_ADVICE = (
    "Lower the learning rate, or let it fall over the run. save.Best keeps the weights from "
    "before such a fall."
)


class _Fall(NamedTuple):
    best_step: float
    best: float
    step: float
    since: float


def check(evidence: Evidence) -> Finding | str:
    curves = {"training": evidence.training, "evaluation": evidence.evaluations}
    spans = {name: _spans(evidence, name, curve) for name, curve in curves.items() if curve}
    spans = {name: found for name, found in spans.items() if len(found) >= _FEWEST_POINTS}
    if not spans:
        raise Unchecked(
            f"It needs {evidence.quantity}s from {_FEWEST_POINTS} points across the run."
        )
    for name, found in spans.items():
        # A deterministic policy's score jumps about while the one in training gets better.
        if name == "evaluation" and "training" in spans and _ends_near_best(spans["training"]):
            continue
        if fall := _fall(found):
            measured = (
                f"The mean {name} {evidence.quantity} reached {number(fall.best)} at about step "
                f"{fall.best_step:,.0f}. Since step {fall.step:,.0f} it has averaged "
                f"{number(fall.since)}."
            )
            chart = evidence.returns_chart()
            charts.add_level(chart, "best", fall.best)
            charts.add_moment(chart, "fallen", fall.step)
            return Finding(fall.step, measured, _ADVICE, chart)
    name, found = next(iter(spans.items()))
    best = max(level.mean for _, level in found)
    last = number(found[-1][1].mean)
    return f"The mean {name} {evidence.quantity} ends at {last}. Its best was {number(best)}."


def _spans(evidence: Evidence, name: str, curve: Curve) -> list[tuple[float, Level]]:
    """Each with the noise of the whole curve, since a span may hold a single value."""
    spans = curve.blocks()
    within = [level for _, level in spans if level.size > 1]
    if name == "evaluation" and evidence.played:
        returns = [one.returns for one in evidence.played if np.isfinite(one.returns).all()]
        within += [Level(0, Level.of(one).deviation / np.sqrt(len(one)), 1) for one in returns]
    if within and any(level.deviation for level in within):
        noise = float(np.sqrt(np.mean([level.deviation**2 for level in within])))
    else:
        noise = float(np.median(np.abs(np.diff(curve.values)))) if len(spans) > 1 else 0.0
    return [(step, level._replace(deviation=noise)) for step, level in spans]


def _fall(spans: list[tuple[float, Level]]) -> _Fall | None:
    levels = [level for _, level in spans]
    # Not the first: an untrained policy may be lucky, and of many envs the quickest end first.
    peak = max(range(1, len(spans) - _STAYED + 1), key=lambda index: levels[index].mean)
    best, start = levels[peak], min(levels[: peak + 1], key=lambda level: level.mean)
    least = _OF_THE_BEST * abs(best.mean)
    if best.above(start, _ERRORS):
        least = max(_OF_THE_GAIN * (best.mean - start.mean), 0.1 * abs(best.mean))
    first = len(levels)
    while first > peak + 1 and levels[first - 1].mean < best.mean - least:
        first -= 1
    sizes = [level.size for level in levels[first:]]
    if len(sizes) < _STAYED - (sum(sizes) >= _MANY):
        return None
    mean = float(np.average([level.mean for level in levels[first:]], weights=sizes))
    if not best.above(Level(mean, best.deviation, sum(sizes)), _ERRORS):
        return None
    return _Fall(spans[peak][0], best.mean, spans[first][0], mean)


def _ends_near_best(spans: list[tuple[float, Level]]) -> bool:
    means = [level.mean for _, level in spans]
    return max(means[-_STAYED:]) >= max(means) - 0.2 * (max(means) - min(means))
