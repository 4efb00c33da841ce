"""A reward function has given every completion the same score."""

from __future__ import annotations

import math

from nbviz.core.text import plural
from nbviz.diagnosis import charts
from nbviz.diagnosis.completions.evidence import curves, examples, groups_since
from nbviz.diagnosis.evidence import Evidence
from nbviz.diagnosis.finding import Finding, number
from nbviz.diagnosis.returns import Curve
from nbviz.display import style
from nbviz.plot.metrics import is_constant

_ADVICE = (
    "Call it on a completion that you write to score high, and on one that should score low. If it "
    "tells them apart, the model has produced only one kind so far."
)


def check(evidence: Evidence) -> Finding | str:
    history = evidence.history
    found = curves(evidence)
    metrics = found.scores or {"reward": found.reward}
    totals = history.completions.totals
    constants: dict[str, str] = {}
    for name, (low, high) in totals.ranges.items():
        if math.isnan(low):
            constants[name] = f"{name!r} gave no completion a score."
        elif low == high:
            constants[name] = f"{name!r} gave every score as {number(low)}."
    if not totals.completions:
        for name, metric in metrics.items():
            if is_constant(table := history.metrics[metric]):
                constants[name] = f"The mean of {name!r} was always {number(table.last('value'))}."
    if not constants:
        return f"Each varies: {', '.join(map(repr, metrics))}."
    chart = charts.over_training("Reward functions")
    drawn = [name for name in dict.fromkeys([*constants, *metrics]) if name in metrics]
    for name, color in zip(drawn, style.PALETTE, strict=False):
        table = history.metrics[metrics[name]]
        Curve(table["step"], table["value"]).draw(chart, name, color)
    among = f"In {plural(totals.completions, 'completion')}, " if totals.completions else ""
    measured = f"{among}{' '.join(constants.values())} A score that never varies teaches nothing."
    lines = examples(groups_since(evidence, 0))
    return Finding(evidence.last_step, measured, _ADVICE, chart, lines)
