"""Distributions from ``run.log_histogram``, over time."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from nbviz.core.context import AgentContext
from nbviz.core.media import Histogram, Sample
from nbviz.display import style
from nbviz.plot.media import MediaPlot

if TYPE_CHECKING:
    from nbviz.charts.scene import Chart
    from nbviz.dashboard.panel import ChartPanel

_BANDS = (("all", 0.2), ("middle 90%", 0.4), ("middle 50%", 0.55))
"""From the outside in, each with how dark it looks on top of the others."""


class Histograms(MediaPlot[Histogram]):
    """A panel for each name: the median, inside bands that hold half, nine tenths and all."""

    def __init__(self) -> None:
        super().__init__("Histograms", None)

    def _samples(self, context: AgentContext) -> Mapping[str, Sample[Histogram]]:
        return context.history_data.media.histograms

    def _paint_records(
        self, panel: ChartPanel, records: list[Histogram], context: AgentContext
    ) -> None:
        chart = panel.chart()
        if records[0].step == records[-1].step:
            _paint_one(chart, records[-1])
            return
        chart.x_label, chart.whole_x = "step", True
        panel.x_end = context.train.total_steps if context.train else None
        steps = np.array([record.step for record in records], dtype=np.float64)
        quantiles = np.array([record.quantiles for record in records]).T
        chart.key("median", style.TRAINING)
        for depth, (label, alpha) in enumerate(_BANDS):
            chart.key(label, style.TRAINING, "area", alpha)
            chart.band(label, steps, quantiles[depth], quantiles[-1 - depth], style.TRAINING)
        chart.line("median", steps, quantiles[len(_BANDS)], style.TRAINING, label="median")
        chart.gaps("gaps", steps[[record.not_finite > 0 for record in records]])


def _paint_one(chart: Chart, record: Histogram) -> None:
    """One moment has no course over time, so it gets its bars."""
    low, high = float(record.quantiles[0]), float(record.quantiles[-1])
    if not math.isfinite(high - low):
        chart.note = f"No finite values to draw at step {record.step:,}."
        return
    width = (high - low) / len(record.counts) or 1.0
    left = low + width * np.arange(len(record.counts)) - (0.5 if low == high else 0.0)
    chart.x_label = f"value at step {record.step:,}"
    chart.x_limits = (float(left[0]) - width, float(left[-1]) + 2 * width)
    chart.key("count", style.TRAINING, "area")
    if record.not_finite:
        chart.key(f"{record.not_finite:,} NaN or ∞", style.ALARM, "x")
    chart.bars("counts", left, width, record.counts, style.TRAINING)
