"""Reading the tables of values that a student hands over."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.numbers import is_container, to_numpy

ACTIONS = 4


def read_tables(given: Any, shape: tuple[int, int]) -> tuple[Floats, bool]:
    """The axes are table, row, column and action, of which V has one. Also says if it is a list."""
    items = list(given) if is_container(given) else []
    if len({getattr(item, "shape", None) for item in items}) > 1:
        shapes = dict.fromkeys(str(tuple(np.shape(item))) for item in items)
        raise ValueError(f"The tables must have one shape, and these have {', '.join(shapes)}.")
    numbers = _numbers("values", given, shape)
    forms = _forms(shape)
    holds_arrays = bool(items) and hasattr(items[0], "shape")
    if numbers.shape in forms and not (holds_arrays and numbers.shape[1:] in forms):
        return numbers.reshape(1, *shape, -1), False
    if numbers.shape[1:] not in forms or not len(numbers):
        raise ValueError(f"{_misfit('values', numbers, shape)} A list of either gets a slider.")
    if not items and numbers.shape == (ACTIONS, shape[0] * shape[1]):
        raise ValueError(
            f"values has the shape {numbers.shape}, which may be Q with its axes swapped, or four "
            "tables of V. Pass values.T for Q, or list(values) for a slider."
        )
    if len(items) > 1 and all(item is items[0] for item in items):
        checks.warn(
            "Every table in this list is the same object, so all show its last state. Append a "
            "copy each time, as in tables.append(v.copy())."
        )
    return numbers.reshape(len(numbers), *shape, -1), True


def read_exact(given: Any, shape: tuple[int, int]) -> Floats:
    """One table, with the axes row, column and action."""
    numbers = _numbers("against", given, shape)
    if numbers.shape not in _forms(shape):
        fix = "For a Grid, pass against=grid.optimal_q(gamma)."
        raise ValueError(f"{_misfit('against', numbers, shape)} {fix}")
    return numbers.reshape(*shape, -1)


def _forms(shape: tuple[int, int]) -> list[tuple[int, ...]]:
    states = shape[0] * shape[1]
    return [(states,), (states, 1), shape, (states, ACTIONS), (*shape, ACTIONS)]


def _numbers(name: str, given: Any, shape: tuple[int, int]) -> Floats:
    """A copy, so that later updates of the table do not change the picture."""
    fix = "Pass an array, a tensor or a list of numbers."
    if isinstance(given, Mapping):
        fix = f"Pass [table[state] for state in range({shape[0] * shape[1]})]."
    try:
        numbers = to_numpy(given)
    except ValueError:
        raise ValueError(f"The parts of {name} differ in length. Make them alike.") from None
    if numbers.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold numbers alone, and it is {given!r:.60}. {fix}")
    return numbers.astype(np.float64)


def _misfit(name: str, numbers: Floats, shape: tuple[int, int]) -> str:
    states = shape[0] * shape[1]
    return (
        f"{name} has the shape {numbers.shape}, and this grid has {states} states, walls included. "
        f"V has the shape ({states},) or {shape}, and Q ({states}, {ACTIONS})."
    )
