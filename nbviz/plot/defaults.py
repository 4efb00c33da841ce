"""The dashboard of a run whose callbacks hold no plot."""

from __future__ import annotations

from nbviz.core.events import PlotType
from nbviz.dashboard.plot import Plot
from nbviz.plot.actions import Actions
from nbviz.plot.completions import Completions
from nbviz.plot.episodes import Lengths, Returns
from nbviz.plot.frame import Frame
from nbviz.plot.histograms import Histograms
from nbviz.plot.images import Images
from nbviz.plot.info_curves import AgentReturns, RewardTerms, Success
from nbviz.plot.metrics import Loss
from nbviz.plot.model import Model
from nbviz.plot.other_metrics import OtherMetrics


def default_plots() -> list[Plot]:
    """Each appears once the run has data for it."""
    events = Returns.plot_type | PlotType.TRAIN_METRICS  # Some tools log returns as a metric.
    return [
        Completions(),
        Frame(),
        Returns(plot_type=events),
        Success(),
        AgentReturns(),
        RewardTerms(),
        Lengths(plot_type=events),
        Actions(),
        Loss(),
        OtherMetrics(),
        Model(),
        Histograms(),
        Images(),
    ]
