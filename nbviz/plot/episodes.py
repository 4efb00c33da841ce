"""A number for each episode: its return or its length."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from nbviz.charts.axis_limits import Limits
from nbviz.charts.marks import FIRST_KEPT_CLIP
from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.completion_curves import curves_among
from nbviz.core.context import RECENT_EPISODES, AgentContext
from nbviz.core.events import PlotType
from nbviz.core.history import HistoryData
from nbviz.display import style
from nbviz.plot.baselines import paint_baselines, paint_levels
from nbviz.plot.curve import CurvePlot, XAxis, YScale
from nbviz.plot.info_curves import has_agents
from nbviz.plot.kept import paint_kept
from nbviz.plot.sets import ShownSet, shown_sets
from nbviz.readers.series import logged_as

if TYPE_CHECKING:
    from nbviz.charts.scene import Chart
    from nbviz.dashboard.panel import ChartPanel

_BANDS = {"minmax": ", min to max", "std": ", ±1 deviation", None: ""}
_COMPARED = 1_000
_ACTING = {True: " (deterministic)", False: " (stochastic)", None: ""}


def _where(history: HistoryData) -> str:
    """A set's name says enough of an env that the user has chosen."""
    check = history.env_check
    if check is None or check.same or (history.set_name is not None and not check.copied):
        return ""
    if check.same is False:
        where = "on another env"
    elif check.copied:
        where = "on an unchecked copy"
    else:
        return ""
    return f" {where}" if history.set_name is None else f", {where}"


class _PerEpisode(CurvePlot):
    plot_type = PlotType.TRAIN_EPISODE | PlotType.TRAIN_EVAL | PlotType.PLAY_EPISODE
    _quantity: str
    _column: str

    def __init__(
        self,
        *,
        x: XAxis | None = None,
        window: int = RECENT_EPISODES,
        band: Literal["minmax", "std"] | None = "minmax",
        yscale: YScale = "linear",
        xlim: Limits | None = None,
        ylim: Limits | None = None,
        title: str | None = None,
        plot_type: PlotType | None = None,
    ) -> None:
        title = self._quantity.capitalize() if title is None else title
        super().__init__(x, window, yscale, xlim, ylim, title, plot_type)
        checks.choice("band", band, _BANDS)
        self._band = band

    def _panels(self, context: AgentContext) -> int:
        history = context.history_data
        return int(bool(history.episodes or history.evaluations or self._logged(history)))

    def _logged(self, history: HistoryData) -> dict[str, str]:
        """The colours of the metrics that stand in for episodes and evaluations, by name."""
        return {
            name: color
            for table, curve, color in (
                (history.episodes, self._quantity, style.TRAINING),
                (history.evaluations, f"eval_{self._quantity}", style.EVALUATION),
            )
            if not table and (name := logged_as(history, curve))
        }

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        chart = panel.chart()
        history = context.history_data
        episodes = history.episodes
        self._set_axes(panel, chart, context)
        if not self._panels(context):
            chart.note = "No episode has ended yet."
            if context.train and context.train.env is None:
                chart.note += " Episodes come from run.watch(env) or run.log_episode()."
            return
        if self._quantity == "return" and has_agents(history):
            chart.subtitle = "of the whole team"
        if history.y_label and self._title == "Return":  # A table's only series may be no return.
            chart.title = history.y_label
        for name, color in self._logged(history).items():
            table = history.metrics[name]
            marker = "o" if color == style.EVALUATION else ""
            chart.key(name, color)
            x = self._x_values(table, context)
            locate = partial(self._places, table, context)
            chart.series(name, x, table["value"], color, marker=marker, locate=locate)
        if len(episodes):
            self._paint_episodes(chart, context)
        for shown in shown_sets(history):
            if len(shown.history.evaluations) and self._is_known(shown.history):
                self._paint_evaluations(chart, context, shown)
        if self._quantity == "return":
            paint_levels(chart, context)
        paint_baselines(chart, context, self._quantity, self._axis(context))

    def _paint_episodes(self, chart: Chart, context: AgentContext) -> None:
        episodes = context.history_data.episodes
        x = None if self._axis(context) == "episodes" else self._x_values(episodes, context)
        if context.is_play:
            chart.series("played", x, episodes[self._column], style.PLAY, marker="o")
            return
        mean = f", mean of {self._window}" if self._window > 1 else ""
        chart.key(f"training{mean}", style.TRAINING)
        y = episodes[self._column]
        locate = partial(self._places, episodes, context)
        chart.series("training", x, y, style.TRAINING, self._window, locate=locate)
        if self._quantity == "return":
            sample = context.history_data.kept
            paint_kept(chart, {FIRST_KEPT_CLIP + kept.row: kept for kept in sample}, x, locate)

    def _paint_evaluations(self, chart: Chart, context: AgentContext, shown: ShownSet) -> None:
        history, color = shown.history, shown.color
        x = self._x_values(history.evaluations, context)
        mean = history.evaluations[f"{self._quantity}_mean"]
        acting = _ACTING[context.evaluation.deterministic if context.evaluation else None]
        band = self._known_band(history)
        if context.history_data.other_sets:  # Their ranges would hide each other.
            band = None if band == "minmax" else band
            acting = ""
        label = f"{shown.label}{_where(history)}{acting}{_BANDS[band]}"
        chart.key(label, color, "band" if band else "-")
        locate = partial(self._places, history.evaluations, context)
        look: dict[str, Any] = {"marker": "o", "zorder": 4, "smooths": False, "plays": True}
        look |= {"label": label, "first_clip": shown.first_clip}
        chart.series(shown.label, x, mean, color, locate=locate, **look)
        if (short := np.isin(history.evaluations["step"], history.cut_off_steps)).any():
            chart.key("cut off by the default max_steps", style.ALARM, "v")
            places = locate(np.flatnonzero(short))
            chart.points(
                (shown.label, "cut off"), x[short], mean[short], style.ALARM, "v", places=places
            )
        if band == "std":
            deviation = history.evaluations[f"{self._quantity}_std"]
            with np.errstate(invalid="ignore"):
                low, high = mean - deviation, mean + deviation
        elif band == "minmax":
            low, high = self._extremes(chart, history)
        else:
            return
        chart.band((shown.label, "band"), x, low, high, color, places=locate(np.arange(len(x))))

    def _is_known(self, history: HistoryData) -> bool:
        """An evaluation that was played elsewhere has no lengths."""
        return self._quantity == "return" or not np.isnan(history.evaluations["length_mean"]).all()

    def _known_band(self, history: HistoryData) -> str | None:
        """Some logs have a deviation and no extremes, and some have neither."""
        table = history.evaluations
        if self._band == "minmax" and not np.isnan(table["return_min"]).all():
            return "minmax"
        return None if np.isnan(table[f"{self._quantity}_std"]).all() else self._band and "std"

    def _extremes(self, chart: Chart, history: HistoryData) -> tuple[Floats, Floats]:
        raise NotImplementedError


class Returns(_PerEpisode):
    """Training returns, faint, under their running mean, and evaluations with a band.

    In a notebook, the training episodes that were kept are marked, and play on a click. In a play,
    this shows the return of each episode.

    Args:
        x: ``"steps"``, ``"episodes"`` or ``"time"``. By default steps, and episodes in a play.
        window: How many episodes the running mean takes.
        band: Around the evaluations: ``"minmax"``, ``"std"`` or ``None``. Several evaluation
            sets get no ``"minmax"``.
        yscale: ``"linear"``, ``"log"``, ``"symlog"``, or ``"auto"``: log once the values are all
            positive and the largest is over 100 times their median.
        xlim: ``(low, high)``, with ``None`` for an end that follows the data.
        ylim: The same for the y axis.
        title: Of the panel.
        plot_type: The events that redraw it, in place of its own.
    """

    _quantity, _column = "return", "episode_return"

    def _adds_nothing(self, context: AgentContext) -> bool:
        """A language model's reward has a panel of its own."""
        history = context.history_data
        return bool(curves_among(history.metrics)) and not (history.episodes or history.evaluations)

    def _extremes(self, chart: Chart, history: HistoryData) -> tuple[Floats, Floats]:
        return history.evaluations["return_min"], history.evaluations["return_max"]


class Lengths(_PerEpisode):
    """The lengths of episodes. It is drawn like :class:`Returns`, and has the same arguments."""

    _quantity, _column = "length", "length"

    def _adds_nothing(self, context: AgentContext) -> bool:
        """Where each step pays 1 or -1, as in CartPole and Acrobot; or where no length is known."""
        history = context.history_data
        pairs = [
            (history.episodes["episode_return"], history.episodes["length"]),
            (history.evaluations["return_mean"], history.evaluations["length_mean"]),
        ]
        for name, color in self._logged(history).items():
            other = logged_as(history, "return" if color == style.TRAINING else "eval_return")
            if other is None or len(history.metrics[other]) != len(history.metrics[name]):
                return False
            pairs.append((history.metrics[other]["value"], history.metrics[name]["value"]))
        for returns, lengths in pairs:
            every = len(returns) // _COMPARED + 1
            if (np.abs(np.abs(returns[::every]) - lengths[::every]) > 1).any():
                return False
        return True

    def _extremes(self, chart: Chart, history: HistoryData) -> tuple[Floats, Floats]:
        known = chart.memory.setdefault("extremes", [])
        del known[-1:]  # Another evaluation of its step may have replaced it.
        for evaluation in history.played[len(known) :]:
            lengths = evaluation.lengths if evaluation.episodes else np.array([np.nan])
            known.append((lengths.min(), lengths.max()))
        extremes = np.full((len(history.evaluations), 2), np.nan)
        if len(known) == len(extremes):  # Another tool's log has the rows, but not their episodes.
            extremes[:] = known
        return extremes[:, 0], extremes[:, 1]
