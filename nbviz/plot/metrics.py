"""Logged values, each quantity in a strip with a scale of its own."""

from __future__ import annotations

import math
import re
from collections import Counter
from fnmatch import fnmatchcase
from functools import partial
from typing import TYPE_CHECKING

from nbviz.core import names
from nbviz.core.context import AgentContext
from nbviz.core.events import PlotType
from nbviz.core.internal import internal
from nbviz.display import style
from nbviz.plot.curve import CurvePlot, Limits, XAxis, YScale
from nbviz.readers.series import known_return

if TYPE_CHECKING:
    from nbviz.dashboard.panel import ChartPanel

_STRIPS = 3
_MOST_PANELS = 4


class Metrics(CurvePlot):
    """Values from ``run.log``, with ``val_x`` beside ``x``.

    Each quantity gets a strip with its own scale, three to a panel. Of more than twelve, each
    family of names gets its turn. The keyword arguments are those of :class:`Returns`.

    Args:
        patterns: Names, or patterns with ``*`` and ``?``. With none, all that are not losses.
    """

    plot_type = PlotType.TRAIN_METRICS
    _default_title = "Metrics"
    _beside_returns = False

    def __init__(
        self,
        *patterns: str,
        x: XAxis | None = None,
        window: int = 1,
        yscale: YScale = "auto",
        xlim: Limits | None = None,
        ylim: Limits | None = None,
        title: str | None = None,
        plot_type: PlotType | None = None,
    ) -> None:
        title = self._default_title if title is None else title
        super().__init__(x, window, yscale, xlim, ylim, title, plot_type)
        if not all(isinstance(pattern, str) for pattern in patterns):
            raise TypeError(f'Give each name by itself, as in Metrics("a", "b*"), not {patterns}.')
        self._patterns = patterns

    def _is_default(self, name: str) -> bool:
        return not (names.is_loss(name) or name.startswith(names.MODEL_METRICS))

    def _why_empty(self) -> str:
        return "Nothing but losses has been logged. Call run.log(name=value)."

    def _matches(self, name: str) -> bool:
        if not self._patterns:
            return self._is_default(name)
        spellings = (name, names.stem(name))
        return any(
            spelling == pattern or fnmatchcase(spelling, pattern)
            for pattern in self._patterns
            for spelling in spellings
        )

    def _groups(self, context: AgentContext) -> list[list[str]]:
        history = internal(context.history)
        logged = [name for name, table in history.metrics.items() if len(table)]
        if self._beside_returns:
            returns = known_return(history)
            logged = [name for name in logged if name != returns]
        return names.paired(filter(self._matches, logged))

    def _panels(self, context: AgentContext) -> int:
        return min(math.ceil(len(self._groups(context)) / _STRIPS), _MOST_PANELS)

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        everything = self._groups(context)
        shown = _fair_share(everything, _STRIPS * _MOST_PANELS)
        strips = min(math.ceil(len(everything) / max(self._panels(context), 1)), _STRIPS)
        groups = shown[panel.page * strips :][:strips]
        if not groups:
            panel.chart().note = self._explain(context)
            return
        charts = panel.charts(len(groups))
        charts[0].title = f"{self._title}, part {panel.page + 1}" if panel.page else self._title
        if (hidden := len(everything) - len(shown)) and panel.page == _MOST_PANELS - 1:
            charts[0].title += f" ({hidden} more not shown)"
        for chart, group in zip(charts, groups, strict=True):
            self._set_axes(panel, chart, context)
            for name in group:
                held_out = names.is_held_out(name)
                alike = [other for other in group if names.is_held_out(other) == held_out]
                first = style.EVALUATION if held_out else style.TRAINING
                color = (first, *style.PALETTE[2 + held_out :: 2])[alike.index(name) % 4]
                table = internal(context.history).metrics[name]
                chart.key(name, color)
                x = self._x_values(table, context)
                locate, y = partial(self._places, table, context), table["value"]
                chart.series(name, x, y, color, self._window, linewidth=1.5, locate=locate)

    def _explain(self, context: AgentContext) -> str:
        logged = list(internal(context.history).metrics)
        if not logged:
            return "Nothing has been logged yet. Call run.log(name=value)."
        known = f" Logged so far: {', '.join(logged[:12])}."
        if self._patterns:
            return f"No metric matches {', '.join(self._patterns)}.{known}"
        return self._why_empty() + known


class OtherMetrics(Metrics):
    """For the default dashboard: without the return that its Return panel shows."""

    _beside_returns = True


def _fair_share(groups: list[list[str]], most: int) -> list[list[str]]:
    """Some of the groups, in their order. The first of each family comes before any second.

    >>> _fair_share([["grad/a"], ["grad/b"], ["q1"], ["q2"], ["kl"]], 3)
    [['grad/a'], ['q1'], ['kl']]
    """
    if len(groups) <= most:
        return groups
    seen: Counter[object] = Counter()
    turns = []
    for name, *_ in groups:
        numberless = re.sub(r"\d+", "", name)
        family = re.split(r"[/_.]", names.stem(numberless))[0], seen[numberless]
        turns.append((seen[numberless], seen[family]))
        seen.update([numberless, family])
    chosen = sorted(range(len(groups)), key=turns.__getitem__)[:most]
    return [groups[index] for index in sorted(chosen)]


class Loss(Metrics):
    """Every metric that is named like a loss: with "loss", "objective" or "obj" as a word.

    Each has its own scale, so that a critic's loss in the hundreds does not flatten an actor's
    around zero. The arguments are those of :class:`Metrics`.
    """

    _default_title = "Loss"

    def _is_default(self, name: str) -> bool:
        return names.is_loss(name)

    def _why_empty(self) -> str:
        return "No metric is named like a loss. Call run.log(loss=value)."
