"""Links from results to the live objects that made them."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from pathlib import Path
from types import MethodType, NoneType
from typing import Any, NamedTuple, TypeAlias

Held: TypeAlias = Callable[[], Any]
"""Gives an object, or ``None`` once that is gone."""


class Link:
    """It belongs to this process: a pickle or a deep copy of its owner has ``None`` for it."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return NoneType, ()


def strongly(thing: object) -> Held:
    return lambda: thing


def weakly(thing: object) -> Held:
    """A history must not keep a model alive, with its replay buffer."""
    try:
        return weakref.WeakMethod(thing) if isinstance(thing, MethodType) else weakref.ref(thing)
    except TypeError:  # Such as a dict of policies.
        return strongly(thing)


class SavedModel(NamedTuple):
    """A model, and how to find its checkpoint of a training step."""

    model: Held
    checkpoint_at: Callable[[int], Path | None]
