"""The default dashboard's metrics: those that no other panel shows, in as little room as fits."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from nbviz.core.completion_curves import curves_among
from nbviz.core.context import RECENT_EPISODES, AgentContext
from nbviz.core.history import HistoryData
from nbviz.core.info import TRAINING
from nbviz.core.names import meaning
from nbviz.core.text import short
from nbviz.plot import info_curves
from nbviz.plot.metrics import STRIPS, Metrics, is_constant
from nbviz.readers.series import logged_as

if TYPE_CHECKING:
    from nbviz.dashboard.panel import ChartPanel

_CLOCKS = frozenset(
    {
        *("epoch", "global_step", "train/n_updates", "time/episodes", "time/iterations"),
        *("time/fps", "time/time_elapsed", "time/total_timesteps", "time/total timesteps"),
        *("step", "total_timesteps", "Epoch", "TotalEnvInteracts", "Time"),
        *("num_tokens", "eval_num_tokens", "num_input_tokens_seen", "step_time"),
    }
)
"""What libraries log of their own progress. The x axis and the progress line say as much."""
_TRL_DETAILS = re.compile(
    r"(eval_)?(completions/(min|max)_length|completions/\w+_terminated_length|rewards/.+/std"
    r"|clip_ratio/(low|high)_\w+)"
    r"|eval_(completions/.+|clip_ratio/.+|frac_reward_zero_std)"
)
"""They would crowd out the entropy and the KL divergence. A reader can still search for them."""
_MOST_CONSTANTS = 4


class _Sorted(NamedTuple):
    version: object
    curves: list[list[str]]
    constants: list[str]


class OtherMetrics(Metrics):
    """Where they need more than one panel, those that have never changed are given in words."""

    _sorted: _Sorted | None = None

    def _sort(self, context: AgentContext) -> _Sorted:
        """Each refresh asks a dozen times, so the answer is kept until the data changes."""
        history = context.history_data
        tables = (history.episodes, history.evaluations, *history.metrics.values())
        version = history, len(history.superseded), *map(len, tables)
        if self._sorted is None or self._sorted.version != version:
            shown = _shown_elsewhere(history)
            left = ([name for name in one if name not in shown] for one in super()._groups(context))
            groups = list(filter(None, left))
            constants = _constants(groups, history)
            curves = [group for group in groups if group[0] not in constants]
            self._sorted = _Sorted(version, curves, constants)
        return self._sorted

    def _groups(self, context: AgentContext) -> list[list[str]]:
        return self._sort(context).curves

    def _version(self, context: AgentContext) -> Hashable:
        _, curves, constants = self._sort(context)
        return self._sizes(context, [*(name for group in curves for name in group), *constants])

    def _offers(self, context: AgentContext) -> Iterable[str]:
        return [name for name, table in context.history_data.metrics.items() if table]

    def _window_of(self, name: str) -> int:
        return RECENT_EPISODES if name.startswith(TRAINING) else 1

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        super()._paint(panel, context)
        metrics, constants = context.history_data.metrics, []
        if panel.page == self._panels(context) - 1:
            constants = self._sort(context).constants
        if constants:
            named, rest = constants[:_MOST_CONSTANTS], constants[_MOST_CONSTANTS:]
            values = [f"{name} {short(metrics[name].last('value'), 6)}" for name in named]
            values += [f"and {len(rest):,} more"] if rest else []
            panel.first_chart().subtitle = f"Constant: {', '.join(values)}"


def _constants(groups: list[list[str]], history: HistoryData) -> list[str]:
    if len(groups) <= STRIPS:
        return []
    single = [name for name, *others in groups if not others and len(history.metrics[name]) > 1]
    return [name for name in single if is_constant(history.metrics[name])][: len(groups) - 1]


def _shown_elsewhere(history: HistoryData) -> set[str | None]:
    shown = {logged_as(history, curve) for curve in ("return", "length")}
    if len(history.episodes):  # Beside them, a plain "reward" is another quantity.
        shown = {name for name in shown if (found := meaning(name or "")) and found.of_episodes}
    if not len(history.evaluations):
        shown |= {logged_as(history, curve) for curve in ("eval_return", "eval_length")}
    shown |= info_curves.drawn_names(history)
    if curves := curves_among(history.metrics):
        shown |= curves.covered | {name for name in history.metrics if _TRL_DETAILS.fullmatch(name)}
    if history.metrics.keys() - _CLOCKS:
        shown |= _CLOCKS
    return shown
