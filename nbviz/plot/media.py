"""What the subplots of logged images and histograms share: a panel for each name."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Generic, TypeVar

from nbviz.core.context import AgentContext
from nbviz.core.events import PlotType
from nbviz.core.media import Histogram, Image, Sample
from nbviz.dashboard.plot import BuiltIn

if TYPE_CHECKING:
    from nbviz.dashboard.panel import ChartPanel

Record = TypeVar("Record", Histogram, Image)
_MOST_PANELS = 4


class MediaPlot(BuiltIn, Generic[Record]):
    plot_type = PlotType.TRAIN_METRICS

    def _samples(self, context: AgentContext) -> Mapping[str, Sample[Record]]:
        raise NotImplementedError

    def _paint_records(
        self, panel: ChartPanel, records: list[Record], context: AgentContext
    ) -> None:
        raise NotImplementedError

    def _panels(self, context: AgentContext) -> int:
        return min(len(self._samples(context)), _MOST_PANELS)

    def _version(self, context: AgentContext) -> Hashable:
        return tuple(sample.count for sample in self._samples(context).values())

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        samples = self._samples(context)
        name, sample = list(samples.items())[panel.page]
        hidden = len(samples) - _MOST_PANELS if panel.page == _MOST_PANELS - 1 else 0
        panel.chart().title = f"{name} ({hidden} more not shown)" if hidden > 0 else name
        self._paint_records(panel, sorted(sample.records, key=lambda record: record.step), context)
