"""Callbacks that write checkpoints and pictures."""

from nbviz.formats.folder.checkpoints import Checkpoint
from nbviz.save.learning_curve import LearningCurve
from nbviz.save.restoring import restore
from nbviz.save.savers import Best, Every

__all__ = ["Best", "Checkpoint", "Every", "LearningCurve", "restore"]
