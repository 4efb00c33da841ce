"""A batch's mean reward, or a loss, became NaN or infinite."""

from __future__ import annotations

import math

import numpy as np

from nbviz.core import names
from nbviz.diagnosis import charts, not_finite
from nbviz.diagnosis.completions.evidence import curves, examples, groups_since
from nbviz.diagnosis.evidence import Evidence
from nbviz.diagnosis.finding import Finding

_ADVICE = "Look in the reward functions for a division by zero, a log of 0, or a missing return."


def check(evidence: Evidence) -> Finding | str:
    metrics = evidence.history.metrics
    steps, _, means = metrics[curves(evidence).reward].columns()
    if not len(bad := np.flatnonzero(~np.isfinite(means))):
        has_losses = any(map(names.is_loss, metrics))
        return not_finite.check(evidence) if has_losses else "Every batch's mean reward is finite."
    step = steps[bad[0]]
    measured = (
        f"The mean reward was first {means[bad[0]]} at step {step:,.0f}. {len(bad):,} of its "
        f"{len(means):,} values are not finite."
    )
    chart = evidence.returns_chart()
    charts.add_moment(chart, "first NaN or ∞", step)
    groups = [one for one in groups_since(evidence, step) if not np.isfinite(one.rewards).all()]
    rows = [
        [n for n, one in enumerate(group.rewards) if not math.isfinite(one)] for group in groups
    ]
    return Finding(step, measured, _ADVICE, chart, examples(groups, rows))
