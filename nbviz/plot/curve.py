"""The options and the x axis that every curve over a training shares."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nbviz.charts.axis_limits import Limits, checked_limits
from nbviz.charts.marks import Places
from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.context import AgentContext
from nbviz.core.events import PlotType
from nbviz.core.table import Table
from nbviz.dashboard.plot import BuiltIn

if TYPE_CHECKING:
    from nbviz.charts.scene import Chart
    from nbviz.dashboard.panel import ChartPanel

XAxis: TypeAlias = Literal["steps", "episodes", "time"]
YScale: TypeAlias = Literal["linear", "log", "symlog", "auto"]

_X_LABELS = {"steps": "step", "episodes": "episode", "time": "seconds"}
_COLUMNS = {"steps": "step", "time": "time"}


class CurvePlot(BuiltIn):
    def __init__(
        self,
        x: XAxis | None,
        window: int,
        yscale: YScale,
        xlim: Limits | None,
        ylim: Limits | None,
        title: str,
        plot_type: PlotType | None,
    ) -> None:
        super().__init__(title, plot_type)
        checks.choice("x", x, (*_X_LABELS, None))
        checks.choice("yscale", yscale, ("linear", "log", "symlog", "auto"))
        self._x, self._yscale = x, yscale
        self._window = checks.count("window", window)
        self._xlim = checked_limits("xlim", xlim)
        self._ylim = checked_limits("ylim", ylim)
        if any(limit is not None and limit <= 0 for limit in self._ylim):
            if yscale == "log":
                raise ValueError(f'ylim={ylim} reaches 0, which a log scale cannot. Try "symlog".')
            self._yscale = "linear" if yscale == "auto" else yscale

    def _axis(self, context: AgentContext) -> XAxis:
        return self._x or ("episodes" if context.is_play else "steps")

    def _set_axes(
        self, panel: ChartPanel, chart: Chart, context: AgentContext, last_step: float = 0
    ) -> None:
        axis = self._axis(context)
        chart.x_label = _label(axis, context, last_step)
        chart.whole_x = axis != "time"
        chart.x_limits, chart.y_limits, chart.y_scale = self._xlim, self._ylim, self._yscale
        if context.train and axis == "steps":
            panel.x_end = context.train.total_steps
        elif context.is_play and context.play and axis == "episodes":
            panel.x_end = context.play.planned

    def _x_values(self, table: Table, context: AgentContext) -> Floats:
        """The x of each row of a table that has a step and a time."""
        axis = self._axis(context)
        if axis != "episodes":
            return table["time" if axis == "time" else "step"]
        ends = context.history_data.episodes["step"]
        return np.searchsorted(ends, table["step"], side="right").astype(np.float64)

    def _places(self, table: Table, context: AgentContext, rows: NDArray[np.intp]) -> Places:
        """The x of some rows on the other axes, for the browser's menu."""
        episodes = context.history_data.episodes
        axis = self._axis(context)
        places = {other: table[name][rows] for other, name in _COLUMNS.items()}
        if table is episodes:
            places["episodes"] = (rows + 1).astype(np.float64)
        elif len(episodes) and axis != "episodes":
            ended = np.searchsorted(episodes["step"], places["steps"], side="right")
            places["episodes"] = ended.astype(np.float64)
        last_step = table.last("step") if len(table) else 0
        labels = {other: _label(other, context, last_step) for other in _X_LABELS}
        return {
            labels[other]: x
            for other, x in places.items()
            if labels[other] != labels[axis] and not np.isnan(x).any()
        }

    def _sizes(self, context: AgentContext, metrics: Iterable[str]) -> Hashable:
        """A ``_version`` for a subplot that shows these metrics."""
        history = context.history_data
        sizes = tuple((name, len(history.metrics[name])) for name in metrics)
        episodes = len(history.episodes) if self._axis(context) == "episodes" else None
        replaced = len(history.superseded)  # An evaluation's metrics change, and do not grow.
        axis = self._axis(context), episodes, bool(history.episodes)
        return (sizes, axis, replaced) if sizes else None


def _label(axis: str, context: AgentContext, last_step: float) -> str:
    """Another tool's log may count epochs or rows in place of steps."""
    unit = context.history_data.x_label_at(last_step) if axis == "steps" else axis
    return _X_LABELS.get(unit, unit)
