"""Numbers as short text, for labels and messages."""

from __future__ import annotations

import math


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short(value: float, digits: int = 3) -> str:
    """A number in few characters.

    >>> [short(v) for v in (20_000, 1_500_000, 999_999, 0.25, 3e-5, -475.26)]
    ['20k', '1.5M', '1M', '0.25', '3e-5', '-475']
    >>> short(1.796e308)  # Rounded, it is no float.
    '1.8e308'
    """
    if not math.isfinite(value):
        return str(value)
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    value = float(f"{mantissa}e{exponent}") + 0.0  # Adding 0 turns -0 into 0.
    if value and not 1e-3 <= abs(value) < 1e15:
        return f"{float(mantissa):g}e{int(exponent)}"
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.12g}{suffix}"
    return f"{value:.12g}"


def duration(seconds: float) -> str:
    """
    >>> duration(75), duration(3700)
    ('1:15', '1:01:40')
    """
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"
