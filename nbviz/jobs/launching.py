"""``launch`` and ``attach``."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from functools import partial
from os import PathLike
from typing import Any

from nbviz.comparison.baselines import baselines_of
from nbviz.core import checks
from nbviz.core.events import Callback
from nbviz.core.internal import internal
from nbviz.dashboard.plot import Plot
from nbviz.display.widgets import check_output
from nbviz.jobs.folder import UNDER_WAY, JobFolder
from nbviz.jobs.job import Job
from nbviz.jobs.job_view import JobView, Look
from nbviz.jobs.order import Make, Options, Order, check_make, listed_callbacks, order_for
from nbviz.jobs.starting import start
from nbviz.jobs.views import Views
from nbviz.plot.layout import Layout
from nbviz.run import arguments, open_runs
from nbviz.run.run import Run
from nbviz.run.stored_context import plots_of
from nbviz.storage import checkpoints, clearing, requests
from nbviz.storage.manifest import Status, is_run_folder
from nbviz.storage.reading import RunReader


def launch(
    make: Callable[[], Any],
    *,
    directory: str | PathLike[str],
    total_steps: int,
    show: bool = True,
    output: Any = None,
    **options: Any,
) -> Job:
    """Run ``train(make(), ...)`` in a process of its own, and return its :class:`Job` at once.

    The cell shows the live dashboard while you work in others. The job outlives this process.

    Args:
        make: Makes and seeds the agent. It may use the functions, classes and variables of a
            notebook, which the job gets copies of.
        directory: The run's folder. With ``resume=True``, a job that is still running there is
            attached to, and no second one is started.
        total_steps: As for :func:`train`.
        show: ``False`` shows nothing. A script shows the job while it waits for it.
        output: An ``ipywidgets.Output`` to show in.
        **options: The others of :func:`train`. ``callbacks`` may also be a function that is given
            the agent and returns them.
    """
    check_make(make, {})
    if output is not None:
        check_output(output)
    options = with_listed_callbacks(options) | {"directory": directory, "total_steps": total_steps}
    torch = sys.modules.get("torch")  # Sums come out otherwise on another number of threads.
    order = order_for(make, options, torch.get_num_threads() if torch else None)
    folder = JobFolder(order.directory)
    look = look_of(options)
    open_runs.make_way(order.directory)
    has_started = False
    if folder.status() not in UNDER_WAY:
        check_folder(order)
        prepare(folder)
        has_started = start(order)
    if not has_started and order.resume is not True:
        raise RuntimeError(
            f"A run is under way in {order.directory}. Pass resume=True to attach to it, stop it "
            "with nbviz.attach(directory).stop(), or choose another directory."
        )
    return _shown_job(folder, look, make, show, output)


def attach(
    directory: str | PathLike[str],
    *,
    callbacks: Iterable[Callback] | None = None,
    show: bool = True,
    output: Any = None,
) -> Job:
    """The :class:`Job` of a run's folder, whichever process or machine writes it, with its view.

    Args:
        directory: The folder of a job, or of any run that was given ``directory=``.
        callbacks: Plots, and a ``Layout``. By default the default dashboard.
        show: ``False`` shows nothing. A script shows the job while it waits for it.
        output: An ``ipywidgets.Output`` to show in.
    """
    folder = JobFolder(checks.as_path("directory", directory))
    if not folder.exists():
        raise FileNotFoundError(
            f"{folder.path} is no run's folder. Name the directory= of one run. For several runs, "
            "for other tools' logs and for runs that have yet to begin, use nbviz.follow."
        )
    return _shown_job(folder, Look(plots_of(callbacks)), None, show, output)


def _shown_job(folder: JobFolder, look: Look, make: Make | None, show: bool, output: object) -> Job:
    views = Views(partial(JobView, folder, look))
    views.begin(show, output)
    return Job(folder, views, make)


def with_listed_callbacks(options: Options) -> Options:
    """They are gone through more than once, which would use a generator up."""
    listed = listed_callbacks(options)
    return options | {"callbacks": listed} if listed else options


def look_of(options: Options) -> Look:
    plots = [one for one in listed_callbacks(options) if isinstance(one, Plot | Layout)]
    earlier = arguments.baselines(options.get("baseline"), evaluates=True).earlier_runs
    return Look(plots, [] if earlier is None else baselines_of(earlier))


def check_folder(order: Order) -> None:
    """Refuse it as the job's run would."""
    if not _holds_only_a_failure(JobFolder(order.directory)):
        Run(directory=order.directory, resume=order.resume, overwrite=order.overwrite, show=False)


def prepare(folder: JobFolder) -> None:
    """Clear away what would be in a new job's way, and holds no result."""
    if _holds_only_a_failure(folder):
        clearing.remove(folder.path)
    folder.own.mkdir(parents=True, exist_ok=True)
    requests.withdraw(folder.path)


def _holds_only_a_failure(folder: JobFolder) -> bool:
    """That of a job which never got going, so that its corrected cell is not refused."""
    path = folder.path
    progress = Status.read(path)
    if not (is_run_folder(path) and progress and progress.segment == progress.step == 0):
        return False
    if folder.record() is None or folder.status() != "failed":
        return False
    data = internal(RunReader(path).update())
    has_rows = len(data.episodes) or len(data.evaluations) or data.metrics
    return not (has_rows or checkpoints.find(path / checkpoints.FOLDER))
