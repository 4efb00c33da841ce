"""A panel for trying hyperparameters."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ipywidgets

from nbviz.charts.axis_limits import Limits
from nbviz.comparison.compare import compare
from nbviz.comparison.options import Options
from nbviz.comparison.result import Comparison
from nbviz.core import checks
from nbviz.core.events import Callback
from nbviz.dashboard.callback_list import as_callbacks
from nbviz.display.viewer import Status
from nbviz.envs.api import EnvSource
from nbviz.plot import Returns
from nbviz.run.run import Run
from nbviz.teach.controls import make_controls, read, value_text
from nbviz.teach.press_guard import PressGuard
from nbviz.teach.results import Results, readable
from nbviz.training import train

_HINT = "Choose settings and press Train. The kernel's interrupt button ends a training early."


class Experiment(ipywidgets.VBox):  # type: ignore[misc]
    """Sliders and menus for an agent's hyperparameters, and a Train button.

    Each press trains a new agent under the live dashboard, and adds it to a chart and a table.
    Its label names the settings that differ from those that the panel started with.

    >>> from nbviz import agents
    >>> panel = Experiment(agents.QLearning, "FrozenLake-v1", total_steps=500)
    >>> panel.controls["gamma"].value = 0.9
    >>> run = panel.train()
    >>> list(panel.runs)
    ['gamma=0.9']

    Args:
        agent: A class or function, called as ``agent(env, **settings)``.
        env: An id, a factory or an env.
        total_steps: Of each training.
        controls: For each keyword of ``agent``: ``(low, high)`` for a slider, a list or a dict by
            label for a menu, or a widget. By default the usual hyperparameters. An agent that
            takes a ``seed`` always gets a control for it.
        callbacks: Of each training. By default ``[plot.Returns()]``.
        eval_episodes: Of each evaluation; 0 for none.
        metric: What the comparison shows, as in :func:`nbviz.compare`.
        ylim: The comparison's ``(low, high)``, where either may be ``None``. By default it leaves
            out early values that lie so far away that the final ones would look alike.

    Attributes:
        controls: The widget of each setting.
        runs: Each :class:`Run` so far, by its label.
        agents: The agent that each of them trained, by the same label.
        comparison: Of those runs; ``None`` until one has a curve.
    """

    def __init__(
        self,
        agent: Callable[..., Any],
        env: EnvSource,
        *,
        total_steps: int,
        controls: Mapping[str, Any] | None = None,
        callbacks: Iterable[Callback] | None = None,
        eval_episodes: int = 3,
        metric: str = "return",
        ylim: Limits | None = None,
    ) -> None:
        if not callable(agent) or (hasattr(agent, "learn") and not isinstance(agent, type)):
            raise TypeError(
                "Each press makes a new agent, so the first argument must be a class or a "
                f"function, such as agents.QLearning, not {agent!r:.60}."
            )
        self._make, self._env, self._metric = agent, env, metric
        self._ylim = Options(metric, ylim=ylim).ylim  # Checked now, and not after a training.
        self._total_steps = checks.count("total_steps", total_steps)
        self._eval_episodes = checks.count("eval_episodes", eval_episodes, least=0)
        self._callbacks = [Returns()] if callbacks is None else as_callbacks(callbacks)
        self.controls = make_controls(agent, controls)
        self._start = {name: value_text(control) for name, control in self.controls.items()}
        self.runs: dict[str, Run] = {}
        self.agents: dict[str, Any] = {}
        self.comparison: Comparison | None = None
        self._busy = threading.Lock()  # Some kernels deliver a click while another is handled.

        self._buttons = [
            ipywidgets.Button(description="Train", button_style="primary"),
            ipywidgets.Button(description="Clear curves"),
        ]
        self._buttons[0].add_class("nbviz-train").on_click(self._pressed)
        self._buttons[1].on_click(self._clear)
        self._message = ipywidgets.HTML(Status(_HINT).as_html())
        self._live, self._results, self._guard = ipywidgets.Output(), Results(metric), PressGuard()
        wrapping = {"flex_flow": "row wrap", "align_items": "flex-start"}
        super().__init__(
            [
                ipywidgets.Box(list(self.controls.values()), layout=wrapping),
                ipywidgets.Box([*self._buttons, self._message], layout=wrapping),
                self._live,
                self._results.box,
                self._guard,
            ]
        )
        self.add_class("nbviz-experiment")

    def train(self) -> Run:
        """Do what the button does, but let an error rise."""
        if not self._busy.acquire(blocking=False):
            raise RuntimeError("This panel is training. Wait for it, or interrupt the kernel.")
        try:
            self._enable(False)
            self._message.value = Status(_HINT).as_html()
            label = self._label()
            settings = {name: read(control) for name, control in self.controls.items()}
            agent = self._make(self._env, **settings)
            run = train(
                agent,
                total_steps=self._total_steps,
                callbacks=self._callbacks,
                eval_episodes=self._eval_episodes,
                name=label,
                output=self._live,
            )
            self.runs[label], self.agents[label] = run, agent
            if run.history.status == "interrupted":
                self._message.value = Status(f"Interrupted at step {run.step:,}.").as_html()
            self._add_result(label)
            return run
        finally:
            self._enable(True)
            self._busy.release()

    def _pressed(self, _: object) -> None:
        try:
            if not self._busy.locked():
                self.train()
        except KeyboardInterrupt:
            self._message.value = Status("Interrupted.").as_html()
        except Exception as error:  # From a handler it would go to a log that nobody reads.
            self._message.value = Status(f"{type(error).__name__}: {error}").as_html()
        finally:
            self._guard.handled += 1

    def _label(self) -> str:
        now = {name: value_text(control) for name, control in self.controls.items()}
        changed = [f"{name}={value}" for name, value in now.items() if value != self._start[name]]
        label = base = ", ".join(changed) or "defaults"
        repeat = 1
        while label in self.runs:
            repeat += 1
            label = f"{base} ({repeat})"
        return label

    def _add_result(self, label: str) -> None:
        drawn = [] if self.comparison is None else list(self.comparison.table.index)
        groups = {name: self.runs[name] for name in (*drawn, label)}
        try:
            comparison = compare(groups, metric=self._metric, band=None, ylim=self._ylim)
            self.comparison = readable(comparison)
        finally:  # A run with no curve still gets its row.
            self._results.show(self.runs, self.comparison)

    def _clear(self, _: object) -> None:
        if not self._busy.locked():
            self.runs, self.agents, self.comparison = {}, {}, None
            self._results.show({}, None)

    def _enable(self, enabled: bool) -> None:
        for widget in (*self._buttons, *self.controls.values()):
            widget.disabled = not enabled
