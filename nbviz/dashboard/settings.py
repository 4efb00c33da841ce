"""The callbacks that say how the dashboard is laid out and kept, and those that film it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Protocol

from nbviz.charts.grid import Grid
from nbviz.core.arrays import Pixels
from nbviz.core.context import AgentContext
from nbviz.core.events import Callback, PlotType
from nbviz.display.viewer import Viewer

Listener = Callable[[PlotType], None]


@dataclass(frozen=True)
class Settings:
    grid: Grid = field(default_factory=Grid)
    keeps_episodes: bool = False
    clears_after_play: bool = False
    clears_after_train: bool = False


class Setting(Callback):
    def _applied_to(self, settings: Settings) -> Settings:
        raise NotImplementedError


class View(Protocol):
    """What can be read of a dashboard."""

    context: AgentContext
    place: Viewer

    @property
    def plot_type(self) -> PlotType:
        """The events that any of its subplots uses."""

    def pixels(self) -> Pixels | None: ...


class Observer(Callback):
    def _listener_for(self, view: View) -> Listener | None:
        """Called when the dashboard begins. The result is then told of each event."""
        raise NotImplementedError


def settings_of(callbacks: Iterable[Callback]) -> Settings:
    settings = Settings()
    for callback in callbacks:
        if isinstance(callback, Setting):
            settings = callback._applied_to(settings)  # noqa: SLF001
    return settings


def listeners_of(observers: Iterable[Observer], view: View) -> list[Listener]:
    return list(filter(None, (one._listener_for(view) for one in observers)))  # noqa: SLF001
