"""The curve of evaluations, or of training episodes, above the player, as a scene."""

from __future__ import annotations

import json
from collections.abc import Collection
from itertools import cycle

import numpy as np

from nbviz.charts.grid import Grid
from nbviz.charts.live import LiveView
from nbviz.charts.scene import LIVE_POINTS, Chart, Detail, Panel, Scene
from nbviz.core.context import RECENT_EPISODES
from nbviz.display import style
from nbviz.playback import columns
from nbviz.playback.columns import Json
from nbviz.playback.data import EvaluationCurve, TrainingCurve
from nbviz.plot.kept import paint_kept

_SIZE = (960, 170)
_BASELINE_COLORS = (style.GREY, style.PURPLE, style.SKY)
_MARKERS = {"best": ("*", style.GREEN), "largest drop": ("v", style.ALARM)}


def pack(curve: EvaluationCurve, held: Collection[int] | None = None) -> Json:
    """``held`` are the evaluations that the page has, where no kernel can send the others."""
    rows = np.flatnonzero(curve.playable).tolist() if held is None else sorted(held)
    chart = _chart(curve, rows) if curve.training is None else _training_chart(curve.training, rows)
    scene = Scene([Panel([chart])], Grid(panel_size=_SIZE))
    return {
        "scene": json.loads(LiveView().set(scene, final=True).state),
        "steps": columns.column(curve.steps),
        "means": columns.column(curve.means),
        "playable": curve.playable,
        "tags": list(curve.tags.items()),
        "opens": [(row, apt) for row in rows if (apt := curve.openings.apt(row))],
        "usual": curve.openings.usual,
        "whySome": curve.why_some,
        "noun": "evaluation" if curve.training is None else "training episode",
    }


def _training_chart(curve: TrainingCurve, places: list[int]) -> Chart:
    chart = Chart(x_label="step", whole_x=True, detail=Detail(points=LIVE_POINTS))
    chart.key(f"training return, mean of {RECENT_EPISODES}", style.TRAINING)
    chart.series("training", curve.steps, curve.returns, style.TRAINING, RECENT_EPISODES)
    paint_kept(chart, {place: curve.kept[place] for place in places}, curve.steps)
    return chart


def _chart(curve: EvaluationCurve, rows: list[int]) -> Chart:
    steps = curve.steps
    means = curve.means
    color = style.EVALUATION
    chart = Chart(x_label="step", whole_x=True, detail=Detail(points=len(steps)))
    order = np.argsort(steps, kind="stable")
    chart.key("evaluation return: mean, worst to best", color, "band")
    chart.band("range", steps[order], curve.lows[order], curve.highs[order], color)
    dots = "o" if len(rows) == len(steps) else ""
    chart.series("mean", steps, means, color, marker=dots, smooths=False, plays=True)
    if not dots:
        chart.points("playable", steps[rows], means[rows], color, "o", label="can be played")
    for (name, score), own in zip(curve.baselines.items(), cycle(_BASELINE_COLORS), strict=False):
        if np.isfinite(score):
            chart.key(name, own, "--")
            chart.rule(("baseline", name), score, own, label=name)
            chart.include(steps[:1], [score])
    for word, (marker, own) in _MARKERS.items():
        if tagged := [row for row, words in curve.tags.items() if word in words]:
            chart.key(word, own, marker)
            chart.points(word, steps[tagged], means[tagged], own, marker)
    return chart
