"""Final scores over all tasks of a comparison."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from nbviz.charts.scene import Scene
from nbviz.comparison.scene_figure import Drawn
from nbviz.comparison.scores import TaskScores
from nbviz.core.text import short

if TYPE_CHECKING:
    import pandas as pd


class Aggregate(Drawn):
    """What :meth:`Comparison.aggregate` returns. It shows itself in a cell."""

    def __init__(self, scores: TaskScores) -> None:
        self._scores = scores

    @cached_property
    def scene(self) -> Scene:
        from nbviz.comparison.aggregate_scene import describe  # It loads matplotlib.

        return describe(self._scores)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each group, indexed by its label.

        ``tasks``, ``runs``, ``iqm``, ``mean``, ``median``, ``optimality_gap``, and for each group
        ``beats <label>``. All but the counts have the ``_low`` and ``_high`` of a 95% interval.
        """
        return self._scores.table

    def __repr__(self) -> str:
        found = self._scores.aggregates
        groups = (f"{label} {short(float(one.value[0]))}" for label, one in found.items())
        return f"<Aggregate, interquartile means: {', '.join(groups)}>"
