"""The return fell well below its best, beyond the noise, and stayed there."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbviz.diagnosis import charts
from nbviz.diagnosis.advice import sentence
from nbviz.diagnosis.evidence import Evidence
from nbviz.diagnosis.finding import Finding, Unchecked, number
from nbviz.diagnosis.returns import Curve, Level

_FEWEST_POINTS = 6
_SPANS = 12
_STAYED = 3
"""Of those spans of the run. One fewer will do where they had the steps for ``_MANY`` returns."""
_MANY = 30
_FAR = 5
"""So many times longer episodes, or so many times the best return, leave no doubt."""
_ERRORS = 4
_OF_THE_GAIN, _OF_THE_BEST = 0.5, 0.3


class _Span(NamedTuple):
    """``width`` is 1, and more where its first episode ran through spans in which none ended."""

    step: float
    level: Level
    width: int


class _Fall(NamedTuple):
    best: _Span
    step: float
    measured: str


def check(evidence: Evidence) -> Finding | str:
    curves = {"training": evidence.training, "evaluation": evidence.evaluations}
    spans = {name: _spans(evidence, name, curve) for name, curve in curves.items() if curve}
    spans = {name: found for name, found in spans.items() if found}
    if not spans:
        raise Unchecked(
            f"It needs {evidence.quantity}s from {_FEWEST_POINTS} points across the run."
        )
    stalled = evidence.stalled_since
    training = spans.get("training")
    # A deterministic policy's score jumps about while the one in training gets better.
    if training and not stalled and _ends_near_best(training):
        spans.pop("evaluation", None)
    falls = {name: _fall(found, _noise(evidence, name, found)) for name, found in spans.items()}
    if training and stalled:
        falls["training"] = falls["training"] or _stall(evidence, training)
    for name, fall in falls.items():
        if fall is not None:
            return _finding(evidence, name, fall)
    name, found = next(iter(spans.items()))
    best = number(max(span.level.mean for span in found))
    last = number(found[-1].level.mean)
    since = f" No episode has ended since step {stalled:,.0f}." if stalled else ""
    return f"The mean {name} {evidence.quantity} ends at {last}. Its best was {best}.{since}"


def _finding(evidence: Evidence, name: str, fall: _Fall) -> Finding:
    measured = (
        f"The mean {name} {evidence.quantity} reached {number(fall.best.level.mean)} at about step "
        f"{fall.best.step:,.0f}. {fall.measured}"
    )
    advice = sentence(evidence.learner.lower_rate()) + evidence.keep_best()
    chart = evidence.returns_chart()
    charts.add_level(chart, "best", fall.best.level.mean)
    charts.add_moment(chart, "fallen", fall.step)
    return Finding(fall.step, measured, advice, chart)


def _spans(evidence: Evidence, name: str, curve: Curve) -> list[_Span]:
    """None if there are too few. An episode lasts through its steps, and a score is of a moment."""
    parts = curve.spans(_SPANS)
    ends = np.array([curve.steps[part][-1] for part in parts])
    widths = np.ones(len(parts), int)
    points = len(parts)
    if name == "training" and len(evidence.history.episodes) and len(parts) > 1:
        shares = (ends - curve.steps[0]) / (ends[-1] - curve.steps[0])
        widths = np.diff(np.ceil(shares * _SPANS).clip(1), prepend=0).clip(1).astype(int)
        points = len(curve.values)
    if points < _FEWEST_POINTS:
        return []
    return list(map(_Span, ends.tolist(), map(curve.level, parts), widths.tolist()))


def _noise(evidence: Evidence, name: str, spans: list[_Span]) -> float:
    """The deviation of one return, over the whole curve, since a span may hold a single one."""
    deviations = [span.level.deviation for span in spans if span.level.size > 1]
    if name == "evaluation":
        returns = [one.returns for one in evidence.played if np.isfinite(one.returns).all()]
        deviations += [Level.of(one).deviation / np.sqrt(len(one)) for one in returns]
    if any(deviations):
        return float(np.sqrt(np.mean(np.square(deviations))))
    return float(np.median(np.abs(np.diff([span.level.mean for span in spans]))))


def _fall(spans: list[_Span], noise: float) -> _Fall | None:
    levels = [span.level._replace(deviation=noise) for span in spans]
    if (peak := _peak(spans)) is None:
        return None
    best = levels[peak]
    start = min(levels[: peak + 1], key=lambda level: level.mean)
    least = _OF_THE_BEST * abs(best.mean)
    if best.above(start, _ERRORS):
        gain = best.mean - start.mean
        least = max(_OF_THE_GAIN * gain, 0.1 * abs(best.mean))
        least = min(least, max(_FAR * abs(best.mean), 0.1 * gain))  # A start may be endless too.
    first = len(levels)
    while first > peak + 1 and levels[first - 1].mean < best.mean - least:
        first -= 1
    fallen = spans[first:]
    if not _has_stayed(spans[peak], fallen):
        return None
    widths = [span.width for span in fallen]
    mean = float(np.average([span.level.mean for span in fallen], weights=widths))
    # Returns that have collapsed scatter widely, which is no reason to doubt the fall.
    if spans[peak].level.size >= _MANY / 3:
        sound = [span.level for span in spans[:first] if span.level.mean >= best.mean - least]
        noise = min(noise, float(np.sqrt(np.mean([level.deviation**2 for level in sound]))))
    since = Level(mean, noise, sum(span.level.size for span in fallen))
    if not best._replace(deviation=noise).above(since, _ERRORS):
        return None
    step = spans[first - 1].step
    return _Fall(spans[peak], step, f"Since step {step:,.0f} it has averaged {number(mean)}.")


def _peak(spans: list[_Span]) -> int | None:
    """The best span that has some of the run after it."""
    sizes = [span.level.size for span in spans]
    # An untrained policy may be lucky, and of many envs the quickest end first.
    trusts_first = sizes[0] >= max(_MANY, sum(sizes[1:]))
    candidates = [
        index
        for index in range(0 if trusts_first else 1, len(spans))
        if sum(span.width for span in spans[index + 1 :]) >= _STAYED - 1
    ]
    return max(candidates, key=lambda index: spans[index].level.mean, default=None)


def _has_stayed(best: _Span, fallen: list[_Span]) -> bool:
    width = sum(span.width for span in fallen)
    returns = sum(span.level.size for span in fallen)
    room = best.level.size / best.width * width  # For so many episodes like those of the best.
    if width >= _STAYED or (width == _STAYED - 1 and max(returns, room) >= _MANY):
        return True
    return room >= max(_MANY, _FAR * returns)


def _stall(evidence: Evidence, spans: list[_Span]) -> _Fall | None:
    """An episode that does not end has no return yet, but the long ones before it had."""
    table = evidence.history.episodes
    lengths, returns = table["length"], table["episode_return"]
    known = np.isfinite(lengths) & np.isfinite(returns)
    if known.sum() < _FEWEST_POINTS or not np.corrcoef(lengths[known], returns[known])[0, 1] < -0.5:
        return None
    last = spans[-1].step
    measured = (
        f"No episode has ended since step {last:,.0f}, for {evidence.last_step - last:,.0f} steps, "
        "and longer episodes have had lower returns."
    )
    return _Fall(max(spans, key=lambda span: span.level.mean), last, measured)


def _ends_near_best(spans: list[_Span]) -> bool:
    means = [span.level.mean for span in spans]
    after = np.cumsum([span.width for span in reversed(spans)])[::-1]
    late = [mean for mean, width in zip(means, after, strict=True) if width <= _STAYED]
    return max(late or means[-1:]) >= max(means) - 0.2 * (max(means) - min(means))
