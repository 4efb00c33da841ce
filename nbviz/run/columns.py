"""Checking a loop's steps, and a compiled loop's arrays with a row for each step or episode."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.numbers import is_container, to_numpy, to_scalar

MOST_STEPS = 2**63
"""A table's steps are 64-bit integers."""


def is_several(step: object) -> bool:
    if is_container(step):
        return True
    return math.prod(getattr(step, "shape", ())) != 1


def metric_columns(values: Mapping[str, object], step: object) -> tuple[Floats, dict[str, Floats]]:
    """The steps, in order, and each metric's value at each. Further axes are averaged over."""
    steps = _counts("step", step)
    columns = {}
    for name, value in values.items():
        array = numbers(f"The metric {name!r}", value)
        if array.ndim and array.shape[: steps.ndim] != steps.shape:
            raise ValueError(
                f"The metric {name!r} has the shape {array.shape}, and step has {steps.shape}. "
                "Give a value, or a row of values to average, for each step."
            )
        if array.ndim > steps.ndim:
            with np.errstate(invalid="ignore"):
                array = np.ma.mean(array, axis=tuple(range(steps.ndim, array.ndim)))
        columns[name] = np.broadcast_to(np.ma.filled(array, np.nan), steps.shape).ravel()
    flat = np.asarray(steps).ravel()
    order = _order(flat)
    return flat[order], {name: column[order] for name, column in columns.items()}


def episode_columns(
    returns: object, lengths: object, steps: object
) -> tuple[Floats, Floats, Floats | None]:
    """The same, flat and in the order of the steps. Masked episodes are left out."""
    totals = np.atleast_1d(numbers("returns", returns))
    columns = [totals, _beside(totals, "lengths", _counts("lengths", lengths), whole=True)]
    if steps is not None:
        columns.append(_beside(totals, "steps", _counts("steps", steps), whole=False))
    kept = ~np.logical_or.reduce([np.ma.getmaskarray(column) for column in columns])
    flat = [np.asarray(column)[kept] for column in columns]
    if steps is None:
        return flat[0], flat[1], None
    order = _order(flat[2])
    return flat[0][order], flat[1][order], flat[2][order]


def _beside(returns: Floats, name: str, array: Floats, *, whole: bool) -> Floats:
    """One number does for all episodes, and one step for a row of them."""
    leading = returns.shape if whole and array.ndim else returns.shape[: array.ndim]
    if array.shape != leading:
        raise ValueError(
            f"{name} has the shape {array.shape}, and returns has {returns.shape}. "
            "Give one for each episode."
        )
    if array.shape == returns.shape:
        return array
    rows = np.asarray(array).reshape(array.shape + (1,) * (returns.ndim - array.ndim))
    return np.broadcast_to(rows, returns.shape)


def _order(steps: Floats) -> NDArray[np.intp] | slice:
    return np.argsort(steps, kind="stable") if (steps[1:] < steps[:-1]).any() else slice(None)


def numbers(what: str, value: object) -> Floats:
    try:
        array = value if isinstance(value, np.ma.MaskedArray) else to_numpy(value)
        if array.dtype.kind not in "biufV":  # JAX's bfloat16 is of the kind V.
            raise TypeError
        return array.astype(np.float64)
    except (TypeError, ValueError):
        raise TypeError(
            f"{what} must be an array or tensor of numbers, but it is {type(value).__name__} "
            f"{value!r:.60}."
        ) from None


def one_step(value: object) -> int:
    step = checks.count("step", to_scalar("step", value), least=0)
    if step >= MOST_STEPS:
        raise ValueError(f"step must be under {MOST_STEPS:.1e}, not {step:.1e}.")
    return step


def _counts(name: str, value: object) -> Floats:
    array = numbers(name, value)
    shown = np.ma.filled(array, 0)
    good = (shown >= 0) & (shown < MOST_STEPS) & (shown == np.floor(shown))
    if not good.all():
        raise ValueError(
            f"{name} must hold whole numbers of 0 or more, but it has {shown[~good].flat[0]:g}."
        )
    return array
