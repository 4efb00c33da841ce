"""Worlds, pictures and widgets for lessons. Each is imported when it is first named."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

import gymnasium as gym

if TYPE_CHECKING:
    from nbviz.teach.checking import check
    from nbviz.teach.experiment import Experiment
    from nbviz.teach.grid import Grid
    from nbviz.teach.play_yourself import PlayYourself
    from nbviz.teach.updates import show_updates
    from nbviz.teach.value_view import show_values

__all__ = ["Experiment", "Grid", "PlayYourself", "check", "show_updates", "show_values"]
_MODULES = {
    "Experiment": "experiment",
    "Grid": "grid",
    "PlayYourself": "play_yourself",
    "check": "checking",
    "show_updates": "updates",
    "show_values": "value_view",
}

gym.registry.pop("nbviz/Grid-v0", None)  # Gymnasium would warn after a reload.
gym.register("nbviz/Grid-v0", "nbviz.teach.grid:Grid")


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"nbviz.teach has {', '.join(__all__)}, and no {name!r}.")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
