"""Pictures from ``run.log_image``."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from nbviz.core.context import AgentContext
from nbviz.core.events import PlotType
from nbviz.core.internal import internal
from nbviz.dashboard.plot import BuiltIn

if TYPE_CHECKING:
    from nbviz.dashboard.panel import ChartPanel

_MOST_PANELS = 4


class Images(BuiltIn):
    """A panel for each name."""

    plot_type = PlotType.TRAIN_METRICS

    def __init__(self) -> None:
        super().__init__("Images", None)

    def _panels(self, context: AgentContext) -> int:
        return min(len(internal(context.history).media.images), _MOST_PANELS)

    def _version(self, context: AgentContext) -> Hashable:
        return tuple(one.count for one in internal(context.history).media.images.values())

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        chart, samples = panel.chart(), internal(context.history).media.images
        name, sample = list(samples.items())[panel.page]
        records = sorted(sample.records, key=lambda record: record.step)
        hidden = len(samples) - _MOST_PANELS if panel.page == _MOST_PANELS - 1 else 0
        chart.title = f"{name} ({hidden} more not shown)" if hidden > 0 else name
        chart.images("images", [one.step for one in records], [one.png for one in records])
