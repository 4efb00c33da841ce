"""Pictures from ``run.log_image``."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from nbviz.core.context import AgentContext
from nbviz.core.media import Image, Sample
from nbviz.plot.media import MediaPlot

if TYPE_CHECKING:
    from nbviz.dashboard.panel import ChartPanel


class Images(MediaPlot[Image]):
    """A panel for each name."""

    def __init__(self) -> None:
        super().__init__("Images", None)

    def _samples(self, context: AgentContext) -> Mapping[str, Sample[Image]]:
        return context.history_data.media.images

    def _paint_records(
        self, panel: ChartPanel, records: list[Image], context: AgentContext
    ) -> None:
        chart = panel.chart()
        chart.images("images", [one.step for one in records], [one.png for one in records])
