"""The dashboard of a run whose callbacks hold no plot."""

from __future__ import annotations

from nbviz.dashboard.plot import Plot
from nbviz.plot.actions import Actions
from nbviz.plot.episodes import Lengths, Returns
from nbviz.plot.frame import Frame
from nbviz.plot.histograms import Histograms
from nbviz.plot.images import Images
from nbviz.plot.metrics import Loss, Metrics
from nbviz.plot.model import Model


def default_plots() -> list[Plot]:
    """Each appears once the run has data for it."""
    return [
        Frame(),
        Returns(),
        Lengths(),
        Actions(),
        Loss(),
        Metrics(),
        Model(),
        Histograms(),
        Images(),
    ]
