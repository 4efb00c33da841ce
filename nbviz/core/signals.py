"""Stop and SIGTERM while a run is open: each ends the run, and neither cuts its ending short."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from time import monotonic
from types import CodeType, FrameType
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., object])

PATIENCE = 5.0
"""Seconds after a signal that was held back, from which another one gets through."""
_UNWINDING = 2.0
"""Seconds in which an interrupt is taken to be on its way to the run's end."""
_SAVING = f"nbviz is saving the run. If that hangs, interrupt again after {PATIENCE:g} seconds."
_STOPPING_BY_THEMSELVES = ("lightning", "pytorch_lightning")
"""Packages whose handler ends a training after its batch, and calls the handler that it found."""


class Terminated(SystemExit):
    """SIGTERM has come. Once the runs have ended, it is sent again and ends the process."""


@dataclass(frozen=True)
class _Handler:
    """Others keep it, to call it or to put it back, even after its run. It is then ``previous``."""

    previous: Any

    def __call__(self, number: int, frame: FrameType | None) -> None:
        in_place = str(getattr(signal.getsignal(number), "__module__", ""))
        if not callable(self.previous) and in_place.partition(".")[0] in _STOPPING_BY_THEMSELVES:
            return
        if SIGNALS.handlers.get(number) is self:
            SIGNALS.handle(number, frame)
        elif callable(self.previous):
            self.previous(number, frame)
        else:
            signal.signal(number, self.previous)
            signal.raise_signal(number)


class _Signals:
    """There is one, since a process has one handler for each signal. Only the main thread has any.

    Attributes:
        waiting: Signals that were held back, or whose exception a finaliser has swallowed.
        terminating: Whether ``Terminated`` has been raised.
        gave_up: Whether a signal has got through to the ending that is under way.
    """

    def __init__(self) -> None:
        self.waiting: set[int] = set()
        self.gave_up = False
        self._runs = self._holding = 0
        self.handlers: dict[int, _Handler] = {}
        self._previous_hook = sys.unraisablehook
        self._raised = self._first_held = -float("inf")
        self.terminating = False
        self._entrances: set[CodeType] = set()

    def entrance(self, function: F) -> F:
        """Marks a function that leads to ``held``, so that no signal falls just before that."""
        self._entrances.add(function.__code__)
        return function

    def open_run(self) -> bool:
        """Says whether ``close_run`` must follow."""
        if not _in_main_thread():
            return False
        self._runs += 1
        self._install()
        return True

    def close_run(self) -> None:
        self._runs = max(self._runs - 1, 0)

    @contextmanager
    def held(self, *, stopping: bool) -> Iterator[None]:
        """Around a run's ending. With ``stopping`` an interrupt caused it, so more add nothing."""
        if not _in_main_thread():
            yield
            return
        self._holding += 1
        self.gave_up, self._first_held = False, monotonic() if self.waiting else float("inf")
        try:
            self._install()  # A kernel puts its own handler back before each cell.
            yield
        finally:
            self._holding -= 1
            if stopping or self.gave_up:
                self.waiting.discard(signal.SIGINT)
            if not self._holding:
                self._after_ending()

    def deliver(self) -> None:
        """The loop goes on, so what has been waiting is due."""
        if _in_main_thread() and not self._holding and self.waiting:
            self._pass_on(self.waiting.pop(), None)

    def forget(self) -> None:
        """In a forked child, which has none of the parent's runs to end."""
        self._uninstall()
        self._runs = self._holding = 0
        self.waiting.clear()

    def _after_ending(self) -> None:
        if self._runs:
            self.deliver()
            return
        self._uninstall()
        waiting, self.waiting = self.waiting, set()
        if self.terminating or signal.SIGTERM in waiting:
            self.terminating = False
            for stream in (sys.stdout, sys.stderr):
                with suppress(Exception):
                    stream.flush()
            signal.raise_signal(signal.SIGTERM)
        if signal.SIGINT in waiting:
            signal.raise_signal(signal.SIGINT)

    def handle(self, number: int, frame: FrameType | None) -> None:
        now = monotonic()
        if self._holding and now > self._first_held + PATIENCE:
            self.gave_up, self._first_held = True, float("inf")
        elif self._holding or now < self._raised + _UNWINDING or self._is_entering(frame):
            self.waiting.add(number)
            if self._holding and now < self._first_held:
                self._first_held = now
                with suppress(RuntimeError):  # The signal may have fallen inside another print.
                    print(_SAVING, file=sys.stderr, flush=True)
            return
        self._pass_on(number, frame)

    def _pass_on(self, number: int, frame: FrameType | None) -> None:
        handler = self.handlers.get(number)
        previous = handler.previous if handler else signal.default_int_handler
        try:
            if not callable(previous):
                self.terminating = True
                raise Terminated(128 + number)
            previous(number, frame)
        except (KeyboardInterrupt, SystemExit):
            self._raised = monotonic()
            raise

    def _is_entering(self, frame: FrameType | None) -> bool:
        while frame is not None and frame.f_globals.get("__name__") in (__name__, "contextlib"):
            frame = frame.f_back
        return frame is not None and frame.f_code in self._entrances

    def _on_unraisable(self, event: Any) -> None:
        if issubclass(event.exc_type, KeyboardInterrupt | Terminated):
            self.waiting.add(signal.SIGTERM if event.exc_type is Terminated else signal.SIGINT)
            self._raised = -float("inf")
        else:
            self._previous_hook(event)

    def _install(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            now = signal.getsignal(number)
            wanted = callable(now) or (now is signal.SIG_DFL and number is signal.SIGTERM)
            # A user's handler that came after ours may call ours, and must not be called back.
            chained = number in self.handlers and now is not signal.default_int_handler
            if wanted and not chained:
                self.handlers[number] = now if isinstance(now, _Handler) else _Handler(now)
                signal.signal(number, self.handlers[number])
        if sys.unraisablehook != self._on_unraisable and self._runs == 1:
            self._previous_hook, sys.unraisablehook = sys.unraisablehook, self._on_unraisable

    def _uninstall(self) -> None:
        for number, handler in self.handlers.items():
            now: object = signal.getsignal(number)
            if now is handler:
                signal.signal(number, handler.previous)
        if sys.unraisablehook == self._on_unraisable:
            sys.unraisablehook = self._previous_hook
        self.handlers = {}
        self._raised = -float("inf")


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


SIGNALS = _Signals()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=SIGNALS.forget)
