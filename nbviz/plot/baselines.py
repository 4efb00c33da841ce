"""Earlier runs, and the scores of baseline policies, behind the curve of the run that trains."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from nbviz.charts.marks import Dash
from nbviz.core.baselines import Baseline, BaselineCurve
from nbviz.core.context import AgentContext
from nbviz.core.history import HistoryData
from nbviz.core.text import short
from nbviz.display import style
from nbviz.plot.sets import shown_sets

if TYPE_CHECKING:
    from nbviz.charts.scene import Chart

_COLORS = (style.GREY, style.GREEN, style.PURPLE, style.SKY, style.VERMILION)
_DASHES: tuple[Dash, ...] = ("--", ":", "-.")
_AHEAD = 1.25
"""With no end in sight, how far a baseline goes, so that a long one cannot squeeze the run."""


def paint_levels(chart: Chart, context: AgentContext) -> None:
    """A line for each baseline policy on each set, in that set's colour, and for each number."""
    run = context.history_data
    dashes = dict(zip(run.baselines, itertools.cycle(_DASHES)))
    unused = _free_colors(run)[len(context.baselines) :] or [style.GREY]
    colors = dict(zip(run.baselines, itertools.cycle(unused)))
    for shown in shown_sets(run):
        for name, score in shown.history.baselines.items():
            if not math.isfinite(score):
                continue
            label, color = name, colors.get(name, style.GREY)
            if run.other_sets and name in shown.history.played_baselines:
                label, color = f"{name}, {shown.history.set_name}", shown.color
            dash = dashes.get(name, "--")
            chart.key(label, color, dash, remark=short(score))
            chart.rule((label, "level"), score, color, label=label, dash=dash)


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
    colors = _free_colors(history)
    for baseline, color in zip(baselines, colors, strict=False):
        curves = baseline.timed if axis == "time" else baseline.curves
        known = [name for name in own if name in curves]
        wanted = [name for name in known if own[name]] or known
        shown = {name: _up_to(curves[name], reach) for name in wanted[: 1 + (len(baselines) == 1)]}
        _paint(chart, baseline, shown.pop(quantity, None), shown.get("eval_return"), color)
    if len(baselines) > len(colors):
        chart.subtitle = f"The first {len(colors)} of {len(baselines):,} baselines"


def _free_colors(run: HistoryData) -> list[str]:
    taken = {shown.color for shown in shown_sets(run)}
    return [color for color in _COLORS if color not in taken] or [style.GREY]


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
