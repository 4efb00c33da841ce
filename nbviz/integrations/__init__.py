"""Bridges to other libraries. Each module needs the extra of its name."""

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """After ``import nbviz``, each is imported when it is first named."""
    if name not in ("lightning", "ray", "sb3", "transformers"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
