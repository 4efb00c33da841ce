"""``sweep``: a job for each setting."""

from __future__ import annotations

import os
import secrets
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from nbviz.comparison.run_table import runs
from nbviz.core import checks
from nbviz.core.config import as_config
from nbviz.display.widgets import check_output
from nbviz.jobs import grid, queueing
from nbviz.jobs.folder import UNDER_WAY, JobFolder
from nbviz.jobs.job import Job
from nbviz.jobs.job_view import JobView
from nbviz.jobs.launching import check_folder, look_of, prepare, with_listed_callbacks
from nbviz.jobs.order import Order, check_make, order_for, pack
from nbviz.jobs.starting import is_left_to_do
from nbviz.jobs.sweep_view import SweepView, ask_to_stop, have_ended, news_of, summary
from nbviz.jobs.views import Views
from nbviz.jobs.waiting import PATIENCE, wait_until
from nbviz.storage import clearing, is_run_folder

if TYPE_CHECKING:
    import pandas as pd

_MOST_NAMED = 8


class Sweep:
    """What :func:`sweep` returns. In a cell it shows itself as a live comparison.

    Attributes:
        jobs: A :class:`Job` for each setting, in their order.
    """

    def __init__(self, jobs: list[Job], folders: Sequence[JobFolder], views: Views) -> None:
        self.jobs = jobs
        self._folders = folders
        self._views = views
        self._news = news_of(folders)

    @property
    def table(self) -> pd.DataFrame:
        """The table of :func:`runs`, for the jobs whose runs have begun."""
        return runs([folder.path for folder in self._folders if is_run_folder(folder.path)])

    def stop(self) -> None:
        """Stop the running jobs, each with a checkpoint, and start no more."""
        ask_to_stop(self._folders)
        if not wait_until(partial(have_ended, self._folders), PATIENCE):
            checks.warn(
                f"Some jobs have yet to stop, at their next step: {summary(self._folders)}."
            )

    def wait(self, timeout: float | None = None) -> pd.DataFrame:
        """Return the ``table`` once every job has ended. A warning names those that failed.

        An interrupt ends the wait, and not the jobs.

        Raises:
            TimeoutError: Not all have ended after ``timeout`` seconds.
        """
        with self._views.while_waiting():
            if not wait_until(self._look, timeout):
                raise TimeoutError(
                    f"The sweep has not ended after {timeout:g} seconds: {summary(self._folders)}."
                )
        failed = [folder for folder in self._folders if folder.status() == "failed"]
        if failed:
            lines = [f"{one.path.name}: {one.error().summary}" for one in failed[:_MOST_NAMED]]
            opening = f"{len(failed):,} of the jobs failed. A job's wait() raises its error."
            checks.warn("\n".join([opening, *lines]))
        return self.table

    def __repr__(self) -> str:
        return f"<Sweep: {summary(self._folders)}>"

    def _ipython_display_(self) -> None:
        self._views.display(self)

    def _look(self) -> bool:
        ended = have_ended(self._folders)
        if not self._views.has_controls:
            for label, news in self._news.items():
                news.pass_on(label)
        return ended


def sweep(
    make: Callable[..., Any],
    settings: grid.Settings,
    *,
    directory: str | PathLike[str],
    total_steps: int,
    workers: int | None = None,
    threads: int = 1,
    executor: Executor | None = None,
    show: bool = True,
    output: Any = None,
    **options: Any,
) -> Sweep:
    """Launch ``make(**setting)`` for each setting, a few at a time, and return at once.

    One job's failure does not end the others. If this process ends, running jobs go on, and waiting
    ones do not start. Calling it again does what is left: it skips finished jobs, attaches to
    running ones, and resumes or starts the rest.

    Args:
        make: Makes and seeds an agent, as for :func:`launch`.
        settings: A dict of lists, for each combination of them; or a list of dicts. A setting goes
            into its run's config. Jobs that differ only in ``seed`` share a curve.
        directory: It gets a folder for each job, such as ``lr=0.1,seed=0``.
        total_steps: Of each job.
        workers: How many jobs run at a time. By default as many as the cores allow.
        threads: Of torch and numpy, in each job.
        executor: In place of ``workers``: a ``concurrent.futures.Executor``, such as Dask's
            ``client.get_executor()``. Its workers need nbviz, and the same ``directory``.
        show: ``False`` shows nothing. A script shows the sweep while it waits for it.
        output: An ``ipywidgets.Output`` to show in.
        **options: The others of :func:`launch`. ``overwrite=True`` removes these settings' runs.
    """
    chosen = grid.settings_of(settings)
    for setting in chosen:
        check_make(make, setting)
    threads = checks.count("threads", threads)
    runner = _runner(workers, threads, executor)
    if output is not None:
        check_output(output)
    options = with_listed_callbacks(options) | {"directory": directory, "total_steps": total_steps}
    shared = order_for(make, options, threads)
    if not isinstance(shared.resume, bool):
        raise ValueError("A sweep resumes each job from its newest checkpoint. Leave resume= out.")
    if is_run_folder(shared.directory):
        raise FileExistsError(f"{shared.directory} holds a run. Give the sweep its own directory.")
    names = grid.folder_names(chosen)
    orders = [_order(shared, name, setting) for name, setting in zip(names, chosen, strict=True)]
    look = look_of(options)
    queued = queueing.submit(_take_up(orders), runner)
    folders = [queued.get(order.directory) or JobFolder(order.directory) for order in orders]
    jobs = [
        Job(folder, Views(partial(JobView, folder, look)), partial(make, **setting))
        for folder, setting in zip(folders, chosen, strict=True)
    ]
    views = Views(partial(SweepView, folders, grid.labels(chosen)))
    views.begin(show, output)
    return Sweep(jobs, folders, views)


def _runner(workers: int | None, threads: int, executor: Executor | None) -> Executor | int:
    if executor is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return checks.optional_count("workers", workers) or max((cores or 1) // threads, 1)
    if not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}. "
            "For Dask, pass client.get_executor()."
        )
    if workers is not None:
        raise ValueError("An executor has its own number of workers. Leave workers= out.")
    return executor


def _order(shared: Order, name: str, setting: grid.Setting) -> Order:
    return replace(
        shared,
        directory=shared.directory / name,
        setting=pack(f"The setting {name}", setting),
        name=f"{shared.name} {name}" if shared.name else None,
        config=shared.config | as_config(setting),
        token=secrets.token_hex(8),
    )


def _take_up(orders: Sequence[Order]) -> list[Order]:
    """Those that are running or left to do. No folder is changed unless all can be used."""
    running = [one for one in orders if JobFolder(one.directory).status() in UNDER_WAY]
    if running and running[0].overwrite:
        raise RuntimeError(
            f"A run is under way in {running[0].directory}. Stop it before you overwrite it."
        )
    left = [one for one in orders if one.overwrite or is_left_to_do(one)]
    for order in left:
        check_folder(replace(order, resume=not order.overwrite))
    queueing.withdraw(orders)
    for order in left:
        if order.overwrite and is_run_folder(order.directory):
            clearing.remove(order.directory)
        prepare(JobFolder(order.directory))
    return [*running, *left]
