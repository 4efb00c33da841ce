"""Following runs on a thread, so that the kernel stays free for other cells."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from functools import partial

from nbviz.comparison.live import LiveComparison
from nbviz.comparison.result import Comparison
from nbviz.display.cell import in_notebook, running_cell
from nbviz.display.marimo_cell import in_marimo

_by_cell: dict[str, list[tuple[str | None, threading.Event]]] = {}
"""For a notebook cell's id, what stops each follower that it began, and which run of it did."""


class Following:
    """What ``follow(..., block=False)`` returns."""

    def __init__(
        self, work: Callable[[threading.Event], Comparison], shown: LiveComparison
    ) -> None:
        self._shown = shown
        self._outcome: Comparison | Exception = RuntimeError("Following ended with no result.")
        self._warned = False
        self._thread, self._stop = start_for_cell(partial(self._run, work), "nbviz-follow")

    def stop(self) -> Comparison:
        """Look once more, end, and return the last comparison. It may be called again.

        If an error has ended the following, it is raised here.
        """
        self._stop.set()
        self._thread.join()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        if not self._warned:
            self._warned = True
            self._outcome.warn()
        return self._outcome

    def __repr__(self) -> str:
        return f"<Following: {'under way' if self._thread.is_alive() else 'ended'}>"

    def _ipython_display_(self) -> None:
        """As a cell's last value it adds nothing: the comparison is there already."""
        if not self._shown.viewer.shows_pictures:
            print(self)

    def _display_(self) -> object:
        return self._shown.for_marimo(otherwise=repr(self))

    def _run(self, work: Callable[[threading.Event], Comparison], stop: threading.Event) -> None:
        try:
            self._outcome = work(stop)
        except Exception as error:
            self._outcome = error


def start_for_cell(
    work: Callable[[threading.Event], None], name: str
) -> tuple[threading.Thread, threading.Event]:
    """A thread that updates the running cell, and the event that tells ``work`` to end.

    The event is set when that cell is run again.
    """
    stop = _Stop()
    _replace_those_of_this_cell(stop)
    # In marimo, only a thread of its own kind can reach the page.
    kind = sys.modules["marimo"].Thread if in_marimo() else threading.Thread
    thread = kind(target=work, args=(stop,), name=name, daemon=True)
    thread.start()
    return thread, stop


class _Stop(threading.Event):
    def is_set(self) -> bool:
        """marimo tells its threads when their cell has been run again."""
        return super().is_set() or getattr(threading.current_thread(), "should_exit", False)


def _replace_those_of_this_cell(stop: threading.Event) -> None:
    """Running a cell again clears its output, so its earlier followers would work for nobody."""
    if not in_notebook():
        return
    request = sys.modules["IPython"].get_ipython().get_parent()
    if cell := request.get("metadata", {}).get("cellId"):
        earlier = _by_cell.get(cell, [])
        now = running_cell()
        for _, event in filter(lambda one: one[0] != now, earlier):
            event.set()
        _by_cell[cell] = [*filter(lambda one: one[0] == now, earlier), (now, stop)]
