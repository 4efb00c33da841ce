"""Keeping the views of a job or a sweep up to date, each on a thread."""

from __future__ import annotations

import importlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Protocol

from nbviz.comparison.background import start_for_cell
from nbviz.core.random_state import as_bystander
from nbviz.display.capture import in_notebook, running_cell
from nbviz.display.marimo_cell import in_marimo
from nbviz.display.viewer import Viewer
from nbviz.display.viewers import choose_viewer
from nbviz.jobs.controls import Controls, State
from nbviz.jobs.news import News

_QUICKEST = 0.25
_SLOWEST_PICTURE = 2.0
_SHARE = 0.01
"""Of one core, what the picture and the controls each aim to take."""
_USED_BY_THE_THREAD = ("pandas", "av", "nbviz.dashboard.figure")


class Subject(Protocol):
    """What one view shows."""

    def news(self) -> Mapping[str, News]:
        """By the label for its lines."""

    def has_ended(self) -> bool: ...

    def state(self) -> State: ...

    def open(self) -> None: ...

    def draw(self, *, final: bool) -> None: ...


class Views:
    """All views of one job or sweep. In a script there is one only while it is waited for."""

    def __init__(self, subject_in: Callable[[Viewer], Subject]) -> None:
        self._subject_in = subject_in
        self._threads: list[threading.Thread] = []
        self._cell: str | None = None
        self._shows_while_waiting = False
        self.has_controls = False

    def begin(self, show: bool, output: object) -> None:
        if show and (output is not None or in_notebook() or in_marimo()):
            self._open(output)
        else:
            self._shows_while_waiting = show
            self._cell = running_cell()

    def display(self, owner: object) -> None:
        """As the last value of the cell that made it, it adds no view."""
        if in_notebook() and self._cell != running_cell():
            self._open(None)
        elif not self.has_controls:
            print(owner)

    @contextmanager
    def while_waiting(self) -> Iterator[None]:
        """A wait that comes to its end leaves the views complete."""
        stop = self._open(None) if self._shows_while_waiting else None
        try:
            yield
        except BaseException:
            if stop is not None:
                stop.set()
            raise
        while self._threads:
            self._threads.pop().join()

    def _open(self, output: object) -> threading.Event | None:
        viewer = choose_viewer(True, output)
        subject = self._subject_in(viewer)
        controls = None
        if output is not None or in_notebook():
            controls = Controls(subject.news(), output)
            self.has_controls = True
        subject.open()  # Here, since a thread's first output lands in whichever cell is running.
        self._cell = running_cell()
        work = partial(_keep_up, subject, viewer, controls)
        if subject.has_ended():
            work(threading.Event())
            return None
        if viewer.shows_pictures:  # Two threads that import one package may find it half made.
            for module in _USED_BY_THE_THREAD:
                importlib.import_module(module)
        thread, stop = start_for_cell(as_bystander()(work), "nbviz-job-view")
        self._threads.append(thread)
        return stop


def _keep_up(
    subject: Subject, viewer: Viewer, controls: Controls | None, stop: threading.Event
) -> None:
    picture_due = 0.0
    problem = ""
    try:
        while not stop.is_set():
            ended = _has_ended(subject)
            if ended or time.monotonic() >= picture_due:
                began = time.thread_time()
                problem = _attempt(partial(subject.draw, final=ended))
                picture_due = time.monotonic() + min(_pause_after(began), _SLOWEST_PICTURE)
            began = time.thread_time()
            if controls is not None:
                _show_state(subject, controls, problem, final=ended)
            if ended:
                return
            stop.wait(_pause_after(began))
    finally:
        viewer.close()


def _has_ended(subject: Subject) -> bool:
    """A folder that cannot be read ends its view, which then says why."""
    try:
        return subject.has_ended()
    except (OSError, ValueError):
        return True


def _show_state(subject: Subject, controls: Controls, problem: str, *, final: bool) -> None:
    try:
        state = subject.state()
    except (OSError, ValueError) as error:
        state = State(str(error), {})
    errors = "\n".join(filter(None, [state.errors, problem]))
    controls.show(state._replace(errors=errors), final=final)


def _attempt(draw: Callable[[], None]) -> str:
    """A thread's traceback would land in some other cell, and the next try may work."""
    try:
        draw()
    except Exception as error:
        return f"The view could not be updated. {type(error).__name__}: {error}"
    return ""


def _pause_after(began: float) -> float:
    return max((time.thread_time() - began) / _SHARE, _QUICKEST)
