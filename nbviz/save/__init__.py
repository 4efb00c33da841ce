"""Callbacks that write checkpoints and pictures."""

from nbviz.save.learning_curve import LearningCurve
from nbviz.save.restoring import restore
from nbviz.save.savers import Best, Every
from nbviz.storage.checkpoints import Checkpoint

__all__ = ["Best", "Checkpoint", "Every", "LearningCurve", "restore"]
