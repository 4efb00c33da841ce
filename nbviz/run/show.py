"""The dashboard of a run that is over, or that runs elsewhere."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from nbviz.core.events import Callback, PlotType
from nbviz.core.history import HasHistory, History
from nbviz.core.internal import internal
from nbviz.core.text import plural
from nbviz.dashboard.board import Dashboard
from nbviz.dashboard.plot import Plot
from nbviz.dashboard.progress import results
from nbviz.display.viewer import Status
from nbviz.display.viewers import choose_viewer
from nbviz.plot.defaults import default_plots
from nbviz.plot.layout import Layout
from nbviz.readers.loading import history_of
from nbviz.run.run import Run
from nbviz.run.stored_context import amounts, context_of, plots_of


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
    plots = plots_of(callbacks)
    added: list[Plot] = []
    if isinstance(source, Run):
        state = internal(source)
        context = state.context
        if not plots:
            plots = [one for one in state.dashboard.callbacks if isinstance(one, Plot | Layout)]
            added = [one.plot for one in state.dashboard.subplots if one.optional]
    else:
        context = context_of(_history(source))
    history = internal(context.history)
    dashboard = Dashboard(context, plots, choose_viewer(True, output), default_plots)
    for plot in added:
        dashboard.include(type(plot))
    events = PlotType.NONE
    for event, amount in amounts(context).items():
        events |= event if amount else PlotType.NONE
    step = context.train.step if context.train else 0
    steps = plural(step, history.x_label_at(step).removesuffix("s"))
    parts = [history.name, steps, *results(history), history.status]
    dashboard.show_once(events, Status(" · ".join(filter(None, parts))))


def _history(source: object) -> History:
    if (history := history_of(source)) is not None:
        return history
    raise TypeError(
        f"show takes a run, a history or the path of one log, not {source!r:.60}. For several "
        "runs, use nbviz.compare."
    )
