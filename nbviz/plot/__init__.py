"""Subplots of the shared figure, and the callbacks that lay it out, clear it and film it."""

from nbviz.dashboard.plot import Plot
from nbviz.plot.action_values import ActionValues
from nbviz.plot.actions import Actions
from nbviz.plot.clear import Clear
from nbviz.plot.completions import Completions
from nbviz.plot.episodes import Lengths, Returns
from nbviz.plot.frame import Frame
from nbviz.plot.layout import Layout
from nbviz.plot.metrics import Loss, Metrics
from nbviz.plot.movie import Movie
from nbviz.plot.step_rewards import StepRewards
from nbviz.plot.value_map import ValueMap

__all__ = [
    "ActionValues",
    "Actions",
    "Clear",
    "Completions",
    "Frame",
    "Layout",
    "Lengths",
    "Loss",
    "Metrics",
    "Movie",
    "Plot",
    "Returns",
    "StepRewards",
    "ValueMap",
]
