"""Earlier runs, behind the curve of the one that trains."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from nbviz.core.baselines import Baseline, BaselineCurve
from nbviz.core.context import AgentContext
from nbviz.display import style

if TYPE_CHECKING:
    from nbviz.charts.scene import Chart

_COLORS = (style.GREY, style.GREEN, style.PURPLE, style.SKY, style.VERMILION)
_AHEAD = 1.25
"""With no end in sight, how far a baseline goes, so that a long one cannot squeeze the run."""


def paint_baselines(chart: Chart, context: AgentContext, quantity: str, axis: str) -> None:
    """``quantity`` is "return" or "length". Baselines have no curves over episodes."""
    baselines, train = context.baselines, context.train
    if not baselines or train is None or axis == "episodes":
        return
    history = context.history_data
    if axis == "time":
        tables = filter(None, (history.episodes, history.evaluations))
        reach = max((table.last("time") for table in tables), default=0.0) * _AHEAD
    else:
        reach = max(train.total_steps or train.step * _AHEAD, train.step)
    own = {quantity: len(history.episodes), f"eval_{quantity}": len(history.evaluations)}
    for baseline, color in zip(baselines, _COLORS, strict=False):
        curves = baseline.timed if axis == "time" else baseline.curves
        known = [name for name in own if name in curves]
        wanted = [name for name in known if own[name]] or known
        shown = {name: _up_to(curves[name], reach) for name in wanted[: 1 + (len(baselines) == 1)]}
        _paint(chart, baseline, shown.pop(quantity, None), shown.get("eval_return"), color)
    if len(baselines) > len(_COLORS):
        chart.subtitle = f"The first {len(_COLORS)} of {len(baselines):,} baselines"


def _paint(
    chart: Chart,
    baseline: Baseline,
    trained: BaselineCurve | None,
    evaluated: BaselineCurve | None,
    color: str,
) -> None:
    if (main := trained or evaluated) is None:
        return
    label, banded = baseline.label, baseline.runs > 1
    remarks = [f"range of {baseline.runs:,} runs"] * banded
    if evaluated:
        remarks.append("dashed: evaluation" if trained else "evaluation")
    mark = "band" if banded else "-" if trained else "--"
    chart.key(label, color, mark, remark=", ".join(remarks))
    if banded:
        chart.band((label, "band"), main.step, main.low, main.high, color, alpha=0.14)
    look: dict[str, Any] = {"linewidth": 1.3, "zorder": 1.9}
    if trained:
        chart.line((label, "training"), trained.step, trained.center, color, **look)
    if evaluated:
        look |= {"linestyle": "--", "detail": "evaluation" if trained else ""}
        chart.line((label, "evaluation"), evaluated.step, evaluated.center, color, **look)


def _up_to(curve: BaselineCurve, reach: float) -> BaselineCurve:
    """It ends at ``reach`` itself, on the line between the points on either side."""
    end = int(np.searchsorted(curve.step, reach, side="right"))
    if end in (0, len(curve.step)):
        return BaselineCurve._make(column[:end] for column in curve)
    around = slice(end - 1, end + 1)
    return BaselineCurve._make(
        np.append(column[:end], np.interp(reach, curve.step[around], column[around]))
        for column in curve
    )
