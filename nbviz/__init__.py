"""See reinforcement-learning agents inside Jupyter."""

from nbviz import agents, limit, log, plot, save, teach
from nbviz.comparison.compare import compare
from nbviz.comparison.follow import follow
from nbviz.comparison.result import Comparison
from nbviz.comparison.run_table import runs
from nbviz.core.context import AgentContext
from nbviz.core.episode import Decision, Episode, Evaluation
from nbviz.core.events import Callback, PlotType
from nbviz.core.history import History
from nbviz.diagnosis.diagnosing import diagnose
from nbviz.evaluation.checkpoint_scores import evaluate_checkpoints
from nbviz.evaluation.evaluator import Evaluator
from nbviz.integrations.tensorboard.writer import SummaryWriter
from nbviz.jobs.job import Job
from nbviz.jobs.launching import attach, launch
from nbviz.jobs.sweeping import sweep
from nbviz.playback.play import play
from nbviz.playback.replay import Replay
from nbviz.playback.training_replay import replay
from nbviz.readers.loading import load
from nbviz.run.run import Run
from nbviz.run.show import show
from nbviz.training import train

__version__ = "0.3.0"

__all__ = [
    "AgentContext",
    "Callback",
    "Comparison",
    "Decision",
    "Episode",
    "Evaluation",
    "Evaluator",
    "History",
    "Job",
    "PlotType",
    "Replay",
    "Run",
    "SummaryWriter",
    "agents",
    "attach",
    "compare",
    "diagnose",
    "evaluate_checkpoints",
    "follow",
    "launch",
    "limit",
    "load",
    "log",
    "play",
    "plot",
    "replay",
    "runs",
    "save",
    "show",
    "sweep",
    "teach",
    "train",
]
