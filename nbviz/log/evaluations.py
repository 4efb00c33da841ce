"""A table with a row for each evaluation."""

from __future__ import annotations

import numpy as np

from nbviz.core import names
from nbviz.core.context import AgentContext
from nbviz.core.table import Table
from nbviz.core.text import duration
from nbviz.log.text_log import TextLog, amount, printable

_LEGEND = (
    "return, length: the mean over an evaluation's episodes; std: their deviation\n"
    "training, objectives: the mean return and losses in training since the row above; -: none"
)
_COLUMNS = (
    *(("step", 13), ("time", 9), ("return", 10), ("std", 9)),
    *(("length", 9), ("std", 9), ("training", 10)),
)
_OBJECTIVE_WIDTH = 10
_MOST_OBJECTIVES = 6


class Evaluations(TextLog):
    """Prints an aligned table under a short legend, with a row for each evaluation.

    A row holds the step, the time, the mean and deviation of return and of length, and the means
    since the row above of the training return and of the first six metrics named like losses. The
    header is printed again when a new loss appears. Each further evaluation set has a column.

    Args:
        lines_per_second: Past 100 rows, evaluations that come faster than this share a row, which
            counts them and shows the last.
    """

    def __init__(self, *, lines_per_second: float = 1.0) -> None:
        super().__init__(lines_per_second)
        self._objectives: list[str] | None = None
        self._shown: dict[Table, int] = {}
        self._reached: dict[Table, int] = {}

    def on_train_begin(self, context: AgentContext) -> None:
        super().on_train_begin(context)
        self._objectives = None
        self._shown = _sizes(context)

    def on_play_end(self, context: AgentContext) -> None:
        if context.is_eval:
            self._reached = _sizes(context)
            self._due(context)

    def _line(self, context: AgentContext, merged: int) -> str:
        history = context.history_data
        last = history.evaluations.last
        losses = [name for name in history.metrics if names.is_loss(name)][:_MOST_OBJECTIVES]
        extra = [*history.other_sets, *losses]
        columns = [*_COLUMNS, *((printable(name), _OBJECTIVE_WIDTH) for name in extra)]
        lines = [_LEGEND] if self._objectives is None else []
        if losses != self._objectives:
            self._objectives = losses
            lines.append(_aligned([title for title, _ in columns], columns))
        cells = [f"{last('step'):,.0f}", duration(last("time"))]
        cells.append(amount(last("return_mean")))
        others = map(last, ("return_std", "length_mean", "length_std"))
        cells += ["-" if np.isnan(value) else amount(value) for value in others]
        training = self._mean_since(history.episodes, "episode_return")
        cells.append("-" if training is None else amount(training))
        for table in (further.evaluations for further in history.other_sets.values()):
            is_now = len(table) and table.last("step") == last("step")
            cells.append(amount(table.last("return_mean")) if is_now else "-")
        for name in losses:
            mean = self._mean_since(history.metrics[name], "value")
            cells.append("-" if mean is None else f"{mean:.4g}")
        self._shown = self._reached
        count = f"  ({merged:,} evaluations merged)" if merged > 1 else ""
        return "\n".join([*lines, _aligned(cells, columns) + count])

    def _mean_since(self, table: Table, column: str) -> float | None:
        values = table[column][self._shown.get(table, 0) : self._reached.get(table, 0)]
        with np.errstate(all="ignore"):
            return float(values.mean()) if len(values) else None


def _sizes(context: AgentContext) -> dict[Table, int]:
    history = context.history_data
    return {table: len(table) for table in (history.episodes, *history.metrics.values())}


def _aligned(cells: list[str], columns: list[tuple[str, int]]) -> str:
    pairs = zip(cells, columns, strict=True)
    return " ".join(cell.rjust(max(width, len(title) + 1)) for cell, (title, width) in pairs)
