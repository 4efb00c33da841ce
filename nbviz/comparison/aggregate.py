"""Final scores over all tasks of a comparison."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nbviz.comparison.figure_output import marimo_picture, picture_bundle, picture_path, save_figure
from nbviz.comparison.scores import TaskScores
from nbviz.core.text import short

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Aggregate:
    """What :meth:`Comparison.aggregate` returns. It shows itself in a cell."""

    def __init__(self, scores: TaskScores) -> None:
        self._scores = scores

    @cached_property
    def figure(self) -> Figure:
        """The intervals, the performance profiles and the probabilities of improvement."""
        from nbviz.comparison.aggregate_figure import draw

        return draw(self._scores)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each group, indexed by its label.

        ``tasks``, ``runs``, ``iqm``, ``mean``, ``median``, ``optimality_gap``, and for each group
        ``beats <label>``. All but the counts have the ``_low`` and ``_high`` of a 95% interval.
        """
        return self._scores.table

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the figure as ``.png``, ``.svg``, ``.pdf`` or ``.jpg``, and return the path."""
        return save_figure(self.figure, picture_path(path))

    def __repr__(self) -> str:
        found = self._scores.aggregates
        groups = (f"{label} {short(float(one.value[0]))}" for label, one in found.items())
        return f"<Aggregate, interquartile means: {', '.join(groups)}>"

    def _repr_mimebundle_(self, **_: object) -> object:
        return picture_bundle(self.figure)

    def _display_(self) -> object:
        return marimo_picture(self.figure)
