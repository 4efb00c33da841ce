"""The runs that are open in this process: for its exit, its forks, and a new run's folder."""

from __future__ import annotations

import atexit
import os
import sys
from multiprocessing.context import get_spawning_popen
from pathlib import Path
from typing import Protocol
from weakref import WeakSet

from nbviz.core import checks
from nbviz.core.signals import SIGNALS, Terminated
from nbviz.display.cell import in_notebook

IN_CHILD = (
    "A run or its watched env is used in a child process, where it counts, writes and evaluates "
    "nothing. Make the vector env from plain envs, and watch that: run.watch(vector_env)."
)


class OpenRun(Protocol):
    @property
    def folder(self) -> Path | None: ...

    def end(self, error: BaseException | None, *, evaluate: bool = True) -> None: ...

    def show_latest(self) -> None: ...

    def detach(self) -> None: ...


_open: WeakSet[OpenRun] = WeakSet()
_started: list[OpenRun] = []
"""Those that no ``with`` will end."""


def add(run: OpenRun) -> None:
    _open.add(run)


def keep_until_finished(run: OpenRun) -> None:
    _started.append(run)
    atexit.unregister(_at_exit)
    atexit.register(_at_exit)  # Now, so that it comes before the exits of what the run uses.
    if in_notebook():
        events = sys.modules["IPython"].get_ipython().events
        if _after_cell not in events.callbacks["post_run_cell"]:
            events.register("post_run_cell", _after_cell)


def remove(run: OpenRun) -> None:
    _open.discard(run)
    if run in _started:
        _started.remove(run)


def make_way(folder: Path) -> None:
    """Finish a run that was left open there. Its policy may be the new run's by now."""
    for run in list(_started):
        if run.folder is not None and run.folder.resolve() == folder.resolve():
            run.end(None, evaluate=False)


def warn_if_spawning() -> None:
    if get_spawning_popen() is not None:
        checks.warn(IN_CHILD)


def _after_cell(_: object = None) -> None:
    for run in _started:
        run.show_latest()


def _at_exit() -> None:
    interactive = in_notebook() or hasattr(sys, "ps1")
    error = None if interactive else getattr(sys, "last_value", None)
    error = Terminated() if SIGNALS.terminating else error
    for run in reversed(list(_started)):
        run.end(error, evaluate=not interactive)


def _in_child() -> None:
    _started.clear()
    for run in list(_open):
        run.detach()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
