"""Pictures from ``run.log_image``."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

import numpy as np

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

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        import PIL.Image

        from nbviz.dashboard.picture import Picture

        chart, samples = panel.chart(), internal(context.history).media.images
        name, sample = list(samples.items())[panel.page]
        newest = sample.records[-1]
        chart.title, chart.bare = f"{name}, step {newest.step:,}", True
        picture = chart.artist("image", lambda: Picture(chart.axes))
        picture.pixels = np.asarray(PIL.Image.open(io.BytesIO(newest.png)).convert("RGB"))
