"""What ``run.watch_model`` measured, by layer."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nbviz.core.context import AgentContext
from nbviz.core.events import PlotType
from nbviz.core.internal import internal
from nbviz.core.names import MODEL_METRICS
from nbviz.dashboard.plot import BuiltIn
from nbviz.display import style

if TYPE_CHECKING:
    from nbviz.dashboard.panel import ChartPanel

_TITLES = ("Gradient norm", "Update ÷ weights", "Dormant units")
_SHARE_AXIS = (-0.05, 1.05), ((0, "0%"), (1, "100%"))
_MOST_LAYERS = 6


class Model(BuiltIn):
    """Three strips, with a line for each layer. Of a deep model, six from first to last."""

    plot_type = PlotType.TRAIN_METRICS

    def __init__(self) -> None:
        super().__init__(_TITLES[0], None)

    def _panels(self, context: AgentContext) -> int:
        return int(bool(_layers(context)))

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        metrics, layers = internal(context.history).metrics, _layers(context)
        places = np.linspace(0, len(layers) - 1, min(len(layers), _MOST_LAYERS)).round()
        shown = [layers[int(place)] for place in places]
        strips = [
            (prefix, title)
            for prefix, title in zip(MODEL_METRICS, _TITLES, strict=True)
            if any(prefix + layer in metrics for layer in shown)
        ]
        panel.x_end = context.train.total_steps if context.train else None
        charts = panel.charts(len(strips))
        for chart, (prefix, title) in zip(charts, strips, strict=True):
            chart.title, chart.x_label, chart.whole_x = title, "step", True
            tables = {layer: metrics.get(prefix + layer) for layer in shown}
            if prefix == MODEL_METRICS[-1]:
                chart.y_limits, chart.y_ticks = _SHARE_AXIS
            elif all((table["value"] > 0).any() for table in tables.values() if table):
                chart.y_scale = "log"  # Not where that would hide a layer that stands still.
            for color, (layer, table) in zip(style.PALETTE, tables.items(), strict=False):
                if chart is charts[0]:
                    chart.key(_short(layer), color)
                if table:
                    key = prefix + layer
                    chart.series(key, table["step"], table["value"], color, linewidth=1.2)
        if len(shown) < len(layers):
            charts[0].title += f" ({len(shown)} of {len(layers)} layers)"


def _layers(context: AgentContext) -> list[str]:
    names = list(internal(context.history).metrics)
    found = (name.split("/", 2)[2] for name in names if name.startswith(MODEL_METRICS))
    return list(dict.fromkeys(found))


def _short(layer: str) -> str:
    """Its last two parts, where its whole name is long."""
    return layer if len(layer) <= 16 else ".".join(layer.split(".")[-2:])
