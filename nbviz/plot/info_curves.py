"""Numbers that each episode has besides its return: its success, and the parts of that return."""

from __future__ import annotations

from collections.abc import Hashable
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from nbviz.core.context import RECENT_EPISODES, AgentContext
from nbviz.core.events import PlotType
from nbviz.core.history import HistoryData
from nbviz.core.info import EVALUATION, REWARD_TERMS, SUCCESS_KEYS, TRAINING
from nbviz.display import style
from nbviz.plot.curve import CurvePlot
from nbviz.plot.sets import shown_sets
from nbviz.plot.sources import SHARE_AXIS

if TYPE_CHECKING:
    from nbviz.charts.scene import Chart
    from nbviz.dashboard.panel import ChartPanel

_AGENTS = "return/"
_MOST = len(style.PALETTE)
_SB3_SUCCESS = "rollout/success_rate"


class _InfoCurves(CurvePlot):
    """The metrics ``episode/<key>`` and ``eval/<key>`` of some keys, on one scale."""

    plot_type = PlotType.TRAIN_METRICS
    _heading: str
    patterns: tuple[str, ...]

    def __init__(self) -> None:
        super().__init__(None, RECENT_EPISODES, "linear", None, None, self._heading, None)

    def _panels(self, context: AgentContext) -> int:
        return int(bool(_keys(context.history_data, self.patterns)))

    def _version(self, context: AgentContext) -> Hashable:
        history = context.history_data
        own = self._sizes(context, _names(history, _keys(history, self.patterns)))
        further = (one.played[-1].time for one in history.other_sets.values() if one.played)
        return (own, *further) if history.other_sets else own

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        chart = panel.chart()
        history = context.history_data
        self._set_axes(panel, chart, context)
        keys = _keys(history, self.patterns)
        if len(keys) > _MOST:
            chart.title = f"{self._title} ({_MOST} of {len(keys):,})"
        names = _names(history, keys := keys[:_MOST])
        styles = {TRAINING: f"mean of {self._window} episodes", EVALUATION: "dots: evaluation"}
        phases = {EVALUATION if name.startswith(EVALUATION) else TRAINING for name in names}
        chart.subtitle = " · ".join(words for phase, words in styles.items() if phase in phases)
        dotted = {"linestyle": ":", "detail": "evaluation"}
        for key, color in zip(keys, style.PALETTE, strict=False):
            label = key.removeprefix(_AGENTS)
            chart.key(label, color)
            self._curve(chart, context, _name(history, TRAINING, key), color, label)
            self._curve(chart, context, EVALUATION + key, color, label, **dotted)

    def _curve(
        self, chart: Chart, context: AgentContext, name: str, color: str, label: str, **look: Any
    ) -> None:
        history, metric = context.history_data.in_set(name)
        if not (table := history.metrics.get(metric)):
            return
        window = self._window
        if metric.startswith(EVALUATION):
            window, look = 1, look | {"marker": "o", "zorder": 4, "smooths": False}
        x = self._x_values(table, context)
        locate = partial(self._places, table, context)
        look |= {"label": label, "locate": locate, "mean_only": True}
        chart.series(name, x, table["value"], color, window, **look)


class Success(_InfoCurves):
    _heading, patterns = "Success rate", SUCCESS_KEYS

    def _panels(self, context: AgentContext) -> int:
        sets = context.history_data.sets().values()
        return int(any(_keys(one, self.patterns) for one in sets))

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        history = context.history_data
        if len(keys := _keys(history, self.patterns)) > 1:
            super()._paint(panel, context)
        chart = panel.chart()
        self._set_axes(panel, chart, context)
        if len(keys) == 1 and (name := _name(history, TRAINING, keys[0])) in history.metrics:
            label = f"training, mean of {self._window}"
            chart.key(label, style.TRAINING)
            self._curve(chart, context, name, style.TRAINING, label)
        values = [history.metrics[name]["value"] for name in _names(history, keys)]
        for shown in shown_sets(history)[len(keys) > 1 :]:
            own = [EVALUATION + key for key in SUCCESS_KEYS]
            if metric := next((name for name in own if name in shown.history.metrics), None):
                place = "" if shown.history is history else f"{shown.history.set_name}/"
                chart.key(shown.label, shown.color)
                self._curve(chart, context, place + metric, shown.color, shown.label)
                values.append(shown.history.metrics[metric]["value"])
        if not any(((one < 0) | (one > 1)).any() for one in values):  # Else it is no share.
            chart.y_limits, chart.y_ticks = SHARE_AXIS


class RewardTerms(_InfoCurves):
    _heading, patterns = "Reward terms", (REWARD_TERMS,)


class AgentReturns(_InfoCurves):
    _heading, patterns = "Return by agent", (f"{_AGENTS}*",)


def has_agents(history: HistoryData) -> bool:
    return bool(_keys(history, AgentReturns.patterns))


def drawn_names(history: HistoryData) -> set[str]:
    """The metrics that these panels show, or stand in for."""
    kinds = (Success, RewardTerms, AgentReturns)
    names = set(_names(history, [key for kind in kinds for key in _keys(history, kind.patterns)]))
    repeated = any(TRAINING + key in names for key in SUCCESS_KEYS)
    return names | {_SB3_SUCCESS} if repeated else names


def _keys(history: HistoryData, patterns: tuple[str, ...]) -> list[str]:
    plain = [TRAINING + key for key in SUCCESS_KEYS if _name(history, TRAINING, key) == key]
    return _matching((*history.metrics, *plain), patterns)


@lru_cache(maxsize=32)
def _matching(names: tuple[str, ...], patterns: tuple[str, ...]) -> list[str]:
    keys = (name.partition("/")[2] for name in names if name.startswith((TRAINING, EVALUATION)))
    return [key for key in dict.fromkeys(keys) if any(fnmatchcase(key, p) for p in patterns)]


def _name(history: HistoryData, phase: str, key: str) -> str:
    """A Monitor log has each episode's success under the plain key."""
    if phase == TRAINING and key in SUCCESS_KEYS and phase + key not in history.metrics:
        table = history.metrics.get(key)
        return key if table and len(table) == len(history.episodes) else phase + key
    return phase + key


def _names(history: HistoryData, keys: list[str]) -> list[str]:
    names = (_name(history, phase, key) for key in keys for phase in (TRAINING, EVALUATION))
    return [name for name in names if name in history.metrics]
