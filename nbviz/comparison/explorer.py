"""A comparison with controls. It needs a running kernel."""

from __future__ import annotations

import html
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

import ipywidgets as widgets

from nbviz.charts.live import LiveView
from nbviz.charts.scene import Scene
from nbviz.comparison.groups import Group
from nbviz.comparison.layout import CENTER_NAMES, METHOD_NAMES
from nbviz.comparison.options import AXES, Options
from nbviz.comparison.scene import WIDTH
from nbviz.comparison.tables import as_html, printable
from nbviz.envs.api import EnvSource
from nbviz.playback.training_replay import replay
from nbviz.readers.series import series_names

if TYPE_CHECKING:
    import pandas as pd

_WINDOWS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)
_BANDS = {
    "ci": "confidence interval",
    "std": "standard deviation",
    "minmax": "min to max",
    "split": "above and below",
}
_NONE = "none"  # To ipywidgets, a value of None means that nothing is chosen.


class Compared(Protocol):
    """What an explorer shows of a ``Comparison``, which imports this module."""

    @property
    def scene(self) -> Scene: ...

    @property
    def table(self) -> pd.DataFrame: ...

    def problems(self) -> str | None: ...


T = TypeVar("T", bound=Compared)


class Explorer(widgets.VBox, Generic[T]):  # type: ignore[misc]
    """What :meth:`Comparison.widget` returns.

    Attributes:
        comparison: The :class:`Comparison` that the controls now describe.
    """

    def __init__(
        self,
        groups: list[Group],
        options: Options,
        compare: Callable[[list[Group], Options], T],
        env: EnvSource | None,
    ) -> None:
        super().__init__(layout={"max_width": f"{WIDTH * 1.2:.0f}px"})
        self._all_groups, self._first_options = groups, options
        self._comparison_of, self._env = compare, env
        self._labels = list(dict.fromkeys(group.label for group in groups))
        self._lock = threading.RLock()  # Some kernels run handlers on threads of their own.
        labels = [(printable(label), i) for i, label in enumerate(self._labels)]
        self._groups = widgets.SelectMultiple(
            description="Groups",
            options=labels,
            value=[i for _, i in labels],
            rows=min(max(len(labels), 4), 8),
            layout={"width": "max-content", "min_width": "260px", "max_width": "100%"},
        )
        self._controls = _controls(groups, options)
        self._view = LiveView()
        self._table = widgets.HTML(layout={"display": "block"})
        self._notes = widgets.HTML()
        columns = "repeat(auto-fill, minmax(250px, 1fr))"
        grid = widgets.GridBox(
            list(self._controls.values()),
            layout={"grid_template_columns": columns, "flex": "1 1 250px"},
        )
        top = widgets.HBox([self._groups, grid], layout={"flex_flow": "row wrap"})
        self._controls["metric"].observe(self._fit_window, "value")
        for control in (self._groups, *self._controls.values()):
            control.observe(self._redraw, "value")
        self._redraw()
        charts = self._view.widget()
        self.children = [top, charts, self._table, self._notes, *self._replay_controls()]

    def _fit_window(self, _change: object) -> None:
        """A window that suits a thousand episodes would flatten a hundred evaluations."""
        is_first = self._controls["metric"].value == _metric_choice(self._first_options)
        self._controls["window"].value = (is_first and self._first_options.window) or 0

    def _redraw(self, _change: object = None) -> None:
        with self._lock:
            chosen = {name: control.value for name, control in self._controls.items()}
            chosen |= {name: None for name in ("smooth", "band") if chosen[name] == _NONE}
            chosen["window"] = chosen["window"] or None
            first = self._first_options
            if chosen["metric"] != _metric_choice(first):  # They were meant for that metric.
                chosen |= {"target": None, "title": None, "ylim": None}
            if chosen["x"] != first.x:
                chosen["xlim"] = None
            options = replace(first, **chosen)
            wanted = {self._labels[i] for i in self._groups.value}
            groups = [group for group in self._all_groups if group.label in wanted]
            self.comparison = shown = self._comparison_of(groups, options)
            self._controls["window"].disabled = options.smooth is None
            self._view.set(shown.scene, final=True)
            panel = next((group.panel.key for group in groups if group.panel), None)
            self._table.value = as_html(shown.table, panel) if groups else ""
            self._notes.value = _plain_html(shown.problems() or "")

    def _replay_controls(self) -> list[widgets.Widget]:
        self._runs = [
            (_run_name(group, member.data.name or f"run {place}"), member.history)
            for group in self._all_groups
            for place, member in enumerate(group.members, 1)
            if member.data is not None and member.data.played
        ]
        if not self._runs:
            return []
        names = [(printable(name), i) for i, (name, _) in enumerate(self._runs)]
        self._run = widgets.Dropdown(
            description="Run", options=names, layout={"width": "max-content", "max_width": "100%"}
        )
        self._open = widgets.Button(description="Open replay", icon="play")
        self._open.on_click(self._replay)
        self._message = widgets.HTML()
        self._player = widgets.VBox()
        self._run.observe(self._follow_run, "value")
        choice = widgets.HBox([self._run, self._open], layout={"flex_flow": "row wrap"})
        return [choice, self._message, self._player]

    def _follow_run(self, _change: object) -> None:
        """An open player never shows another run than the one that is chosen above it."""
        if self._player.children or self._message.value:
            self._replay(None)

    def _replay(self, _button: object) -> None:
        with self._lock:
            name, history = self._runs[self._run.value]
            self._open.disabled = True
            before, self._player.children = self._player.children, []
            self._message.value = _plain_html(f"Opening {name}…")
            try:
                shown = replay(history, self._env)
                about = shown.data.env.id
                shown.data.title = " · ".join(filter(None, [name, about]))
                self._player.children = [shown.widget()]
                self._message.value = ""
            except Exception as error:  # A handler's traceback would show only in the log console.
                self._message.value = _plain_html(f"{name} cannot be replayed. {error}")
            finally:
                self._open.disabled = False
                for gone in before:
                    gone.close()


def _controls(groups: list[Group], options: Options) -> dict[str, widgets.Widget]:
    """One for each option that can be changed, under that option's name."""
    histories = [m.history for group in groups for m in group.members if m.history]
    names = [name for history in histories for name in series_names(history)]
    metrics: dict[object, str] = {name: printable(name) for name in names}
    windows = sorted({*_WINDOWS, options.window or 1})
    choices: dict[str, tuple[str, dict[Any, str]]] = {
        "metric": (
            "Metric",
            metrics | {_metric_choice(options): printable(", ".join(options.metrics))},
        ),
        "x": ("X axis", {name: printable(name) for name in (*AXES, options.x)}),
        "smooth": ("Smoothing", METHOD_NAMES | {_NONE: _NONE}),
        "window": ("Window", {0: "automatic"} | {size: f"{size:,}" for size in windows}),
        "center": ("Centre", CENTER_NAMES),
        "band": ("Band", _BANDS | {_NONE: _NONE}),
    }
    controls = {}
    for name, (description, labels) in choices.items():
        value = _metric_choice(options) if name == "metric" else getattr(options, name)
        controls[name] = widgets.Dropdown(
            description=description,
            options=[(label, key) for key, label in labels.items()],
            value=(0 if name == "window" else _NONE) if value is None else value,
            layout={"width": "auto"},
        )
    for name, description in (("each_run", "Each run"), ("lengths", "Lengths")):
        controls[name] = widgets.Checkbox(
            bool(getattr(options, name)), description=description, layout={"width": "auto"}
        )
    return controls


def _run_name(group: Group, name: str) -> str:
    return f"{group.label}{f', {group.panel.title}' if group.panel else ''}: {name}"


def _metric_choice(options: Options) -> str | tuple[str, ...]:
    return tuple(options.metrics) if len(options.metrics) > 1 else options.metrics[0]


def _plain_html(words: str) -> str:
    if not words:
        return ""
    look = 'class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap;line-height:1.4"'
    return f"<div {look}>{html.escape(printable(words))}</div>"
