"""A slice through continuous observations, along two of their dimensions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.env_names import EnvNames
from nbviz.envs.describe import describe
from nbviz.envs.library import Env
from nbviz.envs.observations import SMALL

_SIDE = 24
_NO_BOUND = 1e6
_REACH = 3.0
"""How far a dimension is shown where it has no bound."""


class PlaneOptions:
    """What the user said of a slice, checked as far as it can be without the env."""

    def __init__(self, dimensions: object, limits: Any, at: object) -> None:
        self.given = not (dimensions is None and limits is None and at is None)
        dimensions = (0, 1) if dimensions is None else dimensions
        if not isinstance(dimensions, tuple | list) or len(dimensions) != 2:
            raise TypeError(f"dimensions must be two numbers or names, not {dimensions!r:.60}.")
        self.dimensions = [
            d if isinstance(d, str) else checks.count("A dimension", d, least=0) for d in dimensions
        ]
        self.at = None if at is None else _finite("at", at, "an observation").ravel()
        form = "((low, high), (low, high)), with each low under its high"
        self.limits = None if limits is None else _finite("limits", limits, form)
        if self.limits is not None and (self.limits.shape != (2, 2) or np.diff(limits).min() <= 0):
            raise ValueError(f"limits must be {form}, not {limits!r:.60}.")


class Plane:
    """The first dimension runs to the right, and the second upward. Row 0 is at the bottom.

    Attributes:
        observations: What the policy sees at the middle of each cell.
        limits: ``(low, high)`` for each of the two dimensions.
    """

    shape = (_SIDE, _SIDE)

    def __init__(self, env: Env, options: PlaneOptions, given: EnvNames) -> None:
        space = env.observation_space
        info = given.on(describe(env))
        if not isinstance(space, spaces.Box) or space.low.size < 2 or len(space.shape) != 1:
            raise TypeError(
                f"A value map needs a grid world or a flat Box of two or more numbers, and this "
                f"env has {space}. For a grid of your own, pass shape= and directions=."
            )
        size = space.low.size
        names = info.observation_names or [f"observation {index}" for index in range(size)]
        chosen = [names.index(d) if d in names else d for d in options.dimensions]
        self.dimensions = [d for d in chosen if isinstance(d, int) and d < size]
        if len(set(self.dimensions)) != 2:
            named = f", or by the names {info.observation_names}" * bool(info.observation_names)
            raise ValueError(
                f"dimensions={tuple(options.dimensions)} are not two different ones of this env's. "
                f"Choose them from 0 to {size - 1}{named}."
            )
        if options.at is not None and options.at.size != size:
            raise ValueError(f"at must be a whole observation, of {size} numbers.")
        self.names = [names[d] for d in self.dimensions]
        self.action_names, self.action_range = info.action_names, info.action_range

        low, high = space.low.astype(float), space.high.astype(float)
        has_low, has_high = low > -_NO_BOUND, high < _NO_BOUND
        low = np.where(has_low, low, np.minimum(high, 0) - _REACH)
        high = np.where(has_high, high, np.maximum(low, 0) + _REACH)
        middle = np.where(has_low & has_high, (low + high) / 2, np.clip(0, low, high))
        bounds = np.column_stack([low, np.where(high > low, high, low + 1)])
        self.limits = bounds[self.dimensions] if options.limits is None else options.limits
        edges = [np.linspace(start, end, _SIDE + 1) for start, end in self.limits]
        points = np.tile(middle if options.at is None else options.at, (_SIDE * _SIDE, 1))
        across, up = np.meshgrid(*((axis[:-1] + axis[1:]) / 2 for axis in edges))
        points[:, self.dimensions] = np.column_stack([across.ravel(), up.ravel()])
        self.observations = list(points.astype(space.dtype))
        self._size = size

    def locate(self, observations: Iterable[Any]) -> list[int] | None:
        """The cells of the flat observations that are in view; ``None`` if they cannot be told."""
        rows = list(observations)
        if self._size > SMALL or any(row is None or len(row) != self._size for row in rows):
            return None
        points = np.reshape(rows, (-1, self._size))[:, self.dimensions]
        shares = (points - self.limits[:, 0]) / np.diff(self.limits)[:, 0]
        inside = shares[((shares >= 0) & (shares <= 1)).all(axis=1)]
        column, row = np.minimum(inside * _SIDE, _SIDE - 1).astype(int).T
        cells: list[int] = (row * _SIDE + column).tolist()
        return cells


def _finite(name: str, value: object, form: str) -> Floats:
    try:
        numbers = np.array(value, dtype=float)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} must be {form}, in finite numbers, not {value!r:.60}.")
    return numbers
