"""The limits that a user sets for an axis."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import TypeAlias

from nbviz.core.numbers import to_scalar

Limits: TypeAlias = tuple[float | None, float | None]
"""Low and high. ``None`` leaves that end to the data."""


def checked_limits(name: str, given: object) -> Limits:
    """
    >>> checked_limits("xlim", [0, None]), checked_limits("xlim", None)
    ((0.0, None), (None, None))
    """
    if given is None:
        return None, None
    if isinstance(given, str) or not isinstance(given, Collection) or len(given) != 2:
        raise TypeError(f"{name} must be (low, high), where either may be None, not {given!r:.60}.")
    low, high = (None if end is None else to_scalar(name, end) for end in given)
    ends = [end for end in (low, high) if end is not None]
    if not all(map(math.isfinite, ends)) or (len(ends) == 2 and ends[0] >= ends[1]):
        raise ValueError(
            f"{name} must be finite and rise from low to high, but it is {given!r}. Put the lower "
            "first."
        )
    return low, high
