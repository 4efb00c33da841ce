"""Sending each event to the callbacks, in order, and then to the dashboard."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, Protocol

from nbviz.core import checks
from nbviz.core.context import AgentContext, TrainState
from nbviz.core.events import Callback, Need, PlotType, needs_of
from nbviz.dashboard.board import Dashboard
from nbviz.dashboard.plot import Plot
from nbviz.envs.registry import library_of

_HOOKS = [name for name in vars(Callback) if name.startswith("on_")]


def as_callbacks(callbacks: Iterable[Callback] | Callback | None) -> list[Callback]:
    """The callbacks as a list, each checked."""
    if callbacks is None:
        return []
    several = isinstance(callbacks, Iterable) and not isinstance(callbacks, str)
    given: list[Any] = list(callbacks) if several else [callbacks]  # type: ignore[arg-type]
    for callback in given:
        checks.not_a_class("A callback", callback)
        if not isinstance(callback, Callback):
            raise TypeError(f"{callback!r:.60} is not a callback of nbviz's. {_fix(callback)}")
    return list({id(callback): callback for callback in given}.values())


def _fix(stray: object) -> str:
    if advice := library_of(stray).advice(stray):
        return advice
    if hasattr(stray, "evaluate"):
        return "Pass an Evaluator as Run(evaluator=...)."
    return (
        "Pass a list such as [plot.Returns()]; your own must subclass nbviz.Callback or "
        "nbviz.plot.Plot."
    )


class Listener(Protocol):
    """What is told of events after the callbacks, such as a dashboard."""

    @property
    def needs(self) -> Need: ...

    def guard(self, plot: Plot, hook: Callable[..., None]) -> Callable[..., None]: ...

    def notify(self, event: PlotType) -> None: ...

    def poll(self) -> None: ...


class CallbackList:
    """Calls each hook of the callbacks with one context. Hooks that none overrides cost nothing."""

    def __init__(
        self, context: AgentContext, callbacks: Iterable[Callback], listener: Listener
    ) -> None:
        self.context, self.listener, self.needs = context, listener, listener.needs
        self.hooks: dict[str, list[Callable[..., None]]] = {name: [] for name in _HOOKS}
        for callback in callbacks:
            if not isinstance(callback, Plot):
                self.needs |= needs_of(callback)
            for name, hooks in self.hooks.items():
                hook = getattr(callback, name)
                if getattr(hook, "__func__", None) is not getattr(Callback, name):
                    hooks.append(
                        listener.guard(callback, hook) if isinstance(callback, Plot) else hook
                    )

    @classmethod
    def empty(cls, train: TrainState) -> CallbackList:
        """For an evaluation that nothing hears of."""
        context = AgentContext()
        context.train = train
        return cls(context, [], Dashboard(context, []))

    def send(self, hook: str, *arguments: object) -> None:
        for call in self.hooks[hook]:
            call(self.context, *arguments)

    def send_to_all(self, hook: str) -> None:
        """An end hook: one callback's error must not keep the next from closing its files."""
        with ExitStack() as calls:
            for call in reversed(self.hooks[hook]):
                calls.callback(call, self.context)
