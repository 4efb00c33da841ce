"""Callbacks that write text and TensorBoard event files."""

from nbviz.log.episodes import Episodes
from nbviz.log.evaluations import Evaluations
from nbviz.log.summary import Summary
from nbviz.log.tensorboard import TensorBoard

__all__ = ["Episodes", "Evaluations", "Summary", "TensorBoard"]
