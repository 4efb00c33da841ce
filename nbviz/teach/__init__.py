"""Widgets for lessons. They import ipywidgets when they are first named."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nbviz.teach.experiment import Experiment
    from nbviz.teach.play_yourself import PlayYourself

__all__ = ["Experiment", "PlayYourself"]
_MODULES = {"Experiment": "experiment", "PlayYourself": "play_yourself"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"nbviz.teach has {' and '.join(__all__)}, and no {name!r}.")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
