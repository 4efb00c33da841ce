"""The dashboard of a run that another process writes, and that job's buttons."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from time import perf_counter
from typing import NamedTuple

from nbviz.core.baselines import Baseline
from nbviz.core.events import Callback, PlotType
from nbviz.core.history import History
from nbviz.dashboard.board import Dashboard
from nbviz.display.viewer import Viewer
from nbviz.jobs.controls import State
from nbviz.jobs.folder import ENDED, JobFolder
from nbviz.jobs.news import News
from nbviz.plot.defaults import default_plots
from nbviz.run import stored_context
from nbviz.storage import is_run_folder, requests
from nbviz.storage.reading import RunReader

_ENDINGS: dict[str, BaseException] = {"interrupted": KeyboardInterrupt(), "failed": RuntimeError()}
_WORDS = {"waiting": "Waiting for a free worker.", "paused": "Paused."}


class Look(NamedTuple):
    """What the user has chosen for a job's dashboard."""

    plots: Sequence[Callback] = ()
    baselines: Sequence[Baseline] = ()


class JobView:
    def __init__(self, folder: JobFolder, look: Look, viewer: Viewer) -> None:
        self._folder = folder
        self._look = look
        self._viewer = viewer
        self._reader = RunReader(folder.path)
        self._dashboard = self._dashboard_of(History())
        self._amounts: dict[PlotType, object] = {}

    def news(self) -> Mapping[str, News]:
        return {"": News(self._folder)}

    def has_ended(self) -> bool:
        return self._folder.status() in ENDED

    def state(self) -> State:
        folder = self._folder
        status = folder.status()
        if status in ENDED:
            error = str(folder.error()) if status == "failed" else ""
            return State("", {}, errors=error or self._reader.notes.message() or "")
        request = requests.read(folder.path)
        words = "Starting." if folder.is_starting() else _WORDS.get(status, "")
        if request == "stop":
            return State("Stopping at its next step.", {})
        buttons: dict[str, Callable[[], None]] = {"Stop": partial(folder.ask, "stop")}
        if request == "pause":
            buttons["Resume"] = partial(requests.withdraw, folder.path, "pause")
            words = "Pausing at its next step." if status == "running" else words
        else:
            buttons["Pause"] = partial(folder.ask, "pause")
        return State(words, buttons, errors=self._reader.notes.message() or "")

    def open(self) -> None:
        self._dashboard.begin()

    def draw(self, *, final: bool) -> None:
        try:
            if is_run_folder(self._folder.path) and not self._folder.is_starting():
                self._catch_up()
        finally:
            if final:
                self._dashboard.end(_ENDINGS.get(self._folder.status()))
        if not final:
            self._dashboard.poll()

    def _catch_up(self) -> None:
        history = self._reader.update()
        if history is not self._dashboard.context.history:  # Curves may only grow.
            before = self._dashboard
            self._dashboard = self._dashboard_of(history)
            self._dashboard.take_over_from(before)
            self._amounts = {}
        context = self._dashboard.context
        if context.train is not None and (progress := self._reader.progress) is not None:
            context.train.step = progress.step
            context.train.total_steps = progress.total_steps
            context.train.origin = perf_counter() - progress.time
        stored_context.catch_up(context)
        earlier = self._amounts
        self._amounts = stored_context.amounts(context)
        for event, amount in self._amounts.items():
            if amount and amount != earlier.get(event):
                self._dashboard.notify(event)

    def _dashboard_of(self, history: History) -> Dashboard:
        context = stored_context.context_of(history)
        context.baselines = list(self._look.baselines)
        assert context.train is not None
        context.train.directory = self._folder.path
        return Dashboard(context, self._look.plots, self._viewer, default_plots)
