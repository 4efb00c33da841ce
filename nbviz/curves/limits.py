"""Axis limits that move in jumps, so that ticks and labels seldom need drawing again."""

from __future__ import annotations

import math
from typing import TypeAlias

Span: TypeAlias = tuple[float, float]

_MARGIN = 0.06
_HEADROOM = 0.5
_NARROWEST = 2e-3  # Of the values' size: closer ticks would need too many digits.


def padded(low: float, high: float) -> Span:
    """Limits with a small margin, also around a single value."""
    size = max(abs(low), abs(high))
    if high - low <= size * 1e-12:
        pad = size * 0.1 or 1.0
    else:
        pad = max((high - low) * _MARGIN, size * _NARROWEST)
    return low - pad, high + pad


def with_headroom(low: float, high: float, current: Span | None) -> Span:
    """``current`` while the data fits it well; else limits with room on the side that grew.

    >>> with_headroom(0, 9, (-0.5, 10)), with_headroom(0, 20, (-0.5, 10))
    ((-0.5, 10), (-1.2, 30.0))
    >>> with_headroom(0, 1, padded(0, 0))
    (-0.06, 1.06)
    """
    bottom, top = padded(low, high)
    if current is None or top - bottom < (current[1] - current[0]) / 4:
        return bottom, top
    slack = (current[1] - current[0]) * _MARGIN
    if (low >= 0 and current[0] < -slack) or (high <= 0 and current[1] > slack):
        return bottom, top  # As after values that were all zero: one sign never came.
    if current[0] <= low and high <= current[1]:
        return current
    room = (high - low) * _HEADROOM
    if low < current[0]:  # No room is kept below zero for values that have never been there.
        bottom = min(bottom, max(low - room, 0.0 if low >= 0 else -math.inf))
    if high > current[1]:
        top = max(top, min(high + room, 0.0 if high <= 0 else math.inf))
    return min(bottom, max(current[0], low - room)), max(top, min(current[1], high + room))


def extended(
    low: float, high: float, current: Span | None, ahead: float, end: float | None
) -> Span:
    """Limits for an x that only grows: ``ahead`` times as far as the data, but not past ``end``."""
    if current is not None and current[0] <= low and high <= current[1] <= high * ahead * 2:
        return current
    far = low + (high - low or 1.0) * ahead
    if end is not None and high <= end < far * 1.25:
        far = end * 1.02
    return low, far
