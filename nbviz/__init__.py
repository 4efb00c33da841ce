"""See reinforcement-learning agents inside Jupyter."""

from nbviz.core.context import AgentContext
from nbviz.core.episode import Decision, Episode, Evaluation
from nbviz.core.events import Callback, PlotType
from nbviz.core.history import History
from nbviz.formats.loading import load

__version__ = "0.1.0"

__all__ = [
    "AgentContext",
    "Callback",
    "Decision",
    "Episode",
    "Evaluation",
    "History",
    "PlotType",
    "load",
]
