"""The dashboard of a run that is over, or that runs elsewhere."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from nbviz.core.context import AgentContext, TrainState
from nbviz.core.events import Callback, PlotType
from nbviz.core.history import HasHistory, History, HistoryData
from nbviz.core.internal import internal
from nbviz.core.text import plural
from nbviz.dashboard.board import Dashboard
from nbviz.dashboard.callback_list import as_callbacks
from nbviz.dashboard.plot import Plot
from nbviz.dashboard.progress import results
from nbviz.dashboard.settings import Setting
from nbviz.display.viewer import Status
from nbviz.display.viewers import choose_viewer
from nbviz.plot.defaults import default_plots
from nbviz.plot.layout import Layout
from nbviz.readers.loading import history_of
from nbviz.run.run import Run


def show(
    source: HasHistory | History | str | os.PathLike[str],
    *,
    callbacks: Iterable[Callback] | None = None,
    output: Any = None,
) -> None:
    """Show the dashboard of a run as it stands now.

    >>> with Run(show=False) as run:
    ...     run.log(loss=0.5)
    >>> show(run)

    Args:
        source: A run, a history, or the path of a folder or log that :func:`load` reads.
        callbacks: Plots, and a ``Layout``. By default a run's own, or the default dashboard.
        output: An ``ipywidgets.Output`` to show in.
    """
    chosen = as_callbacks(callbacks)
    if strays := [one for one in chosen if not isinstance(one, Plot | Setting)]:
        raise TypeError(
            f"show takes only plots and a Layout, and {type(strays[0]).__name__} needs a run that "
            "is under way. Leave it out."
        )
    added: list[Plot] = []
    if isinstance(source, Run):
        state = internal(source)
        context = state.context
        if not chosen:
            chosen = list(state.dashboard.callbacks)
            added = [one.plot for one in state.dashboard.subplots if one.optional]
    else:
        context = _context_of(_history(source))
    history = internal(context.history)
    plots = [one for one in chosen if isinstance(one, Plot | Layout)]
    dashboard = Dashboard(context, plots, choose_viewer(True, output), default_plots)
    for plot in added:
        dashboard.include(type(plot))
    events = PlotType.TRAIN_ITERATION
    for event, data in (
        (PlotType.TRAIN_EPISODE, len(history.episodes)),
        (PlotType.TRAIN_METRICS, history.metrics),
        (PlotType.TRAIN_EVAL, context.evaluation),
    ):
        events |= event if data else PlotType.NONE
    steps = plural(context.train.step if context.train else 0, history.x_label.removesuffix("s"))
    parts = [history.name, steps, *results(history), history.status]
    dashboard.show_once(events, Status(" · ".join(filter(None, parts))))


def _history(source: object) -> History:
    if (history := history_of(source)) is not None:
        return history
    raise TypeError(
        f"show takes a run, a history or the path of one log, not {source!r:.60}. For several "
        "runs, use nbviz.compare."
    )


def _context_of(history: History) -> AgentContext:
    data = internal(history)
    context = AgentContext(train=TrainState(step=_last_step(data)), history=history)
    context.evaluation = data.played[-1] if data.played else None
    context.env_info = data.env_info
    return context


def _last_step(history: HistoryData) -> int:
    tables = (history.episodes, history.evaluations, *history.metrics.values())
    return int(max(np.fmax.reduce(table["step"], initial=0.0) for table in tables))
