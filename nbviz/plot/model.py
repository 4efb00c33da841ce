"""What ``run.watch_model`` measured, by layer."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from nbviz.core.context import AgentContext
from nbviz.core.events import PlotType
from nbviz.core.names import MODEL_METRICS
from nbviz.display import style
from nbviz.plot.curve import CurvePlot

if TYPE_CHECKING:
    from nbviz.dashboard.panel import ChartPanel

_TITLES = ("Gradient norm", "Update ÷ weights", "Dormant units")
_SHARE_AXIS = (-0.05, 1.05), ((0, "0%"), (1, "100%"))
_MOST_LAYERS = 6


class Model(CurvePlot):
    """Three strips, with a line for each layer. Of a deep model, six from first to last."""

    plot_type = PlotType.TRAIN_METRICS

    def __init__(self) -> None:
        super().__init__("steps", 1, "linear", None, None, _TITLES[0], None)

    def _panels(self, context: AgentContext) -> int:
        return int(bool(_layers(context)))

    def _version(self, context: AgentContext) -> Hashable:
        names = context.history_data.metrics
        return self._sizes(context, [name for name in names if name.startswith(MODEL_METRICS)])

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        metrics = context.history_data.metrics
        layers = _layers(context)
        places = np.linspace(0, len(layers) - 1, min(len(layers), _MOST_LAYERS)).round()
        shown = [layers[int(place)] for place in places]
        strips = [
            (prefix, title)
            for prefix, title in zip(MODEL_METRICS, _TITLES, strict=True)
            if any(prefix + layer in metrics for layer in shown)
        ]
        charts = panel.charts(len(strips))
        labels = _labels(shown)
        for chart, (prefix, title) in zip(charts, strips, strict=True):
            self._set_axes(panel, chart, context)
            chart.title = title
            tables = {layer: metrics.get(prefix + layer) for layer in shown}
            if prefix == MODEL_METRICS[-1]:
                chart.y_limits, chart.y_ticks = _SHARE_AXIS
            elif all((table["value"] > 0).any() for table in tables.values() if table):
                chart.y_scale = "log"  # Not where that would hide a layer that stands still.
            for color, label, table in zip(style.PALETTE, labels, tables.values(), strict=False):
                if chart is charts[0]:
                    chart.key(label, color)
                if table:
                    look: dict[str, Any] = {"label": label, "linewidth": 1.2}
                    look["locate"] = partial(self._places, table, context)
                    chart.series((prefix, label), table["step"], table["value"], color, **look)
        if len(shown) < len(layers):
            charts[0].title += f" ({len(shown)} of {len(layers)} layers)"


def _layers(context: AgentContext) -> list[str]:
    names = list(context.history_data.metrics)
    found = (name.split("/", 2)[2] for name in names if name.startswith(MODEL_METRICS))
    return list(dict.fromkeys(found))


def _labels(layers: list[str]) -> list[str]:
    """A long name's last two parts, unless another layer's are the same."""
    ends = [layer if len(layer) <= 16 else ".".join(layer.split(".")[-2:]) for layer in layers]
    ends = [f"layer {end}" if end.isdigit() else end for end in ends]
    return [end if ends.count(end) == 1 else layer for layer, end in zip(layers, ends, strict=True)]
