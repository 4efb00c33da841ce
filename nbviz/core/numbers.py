"""Numbers as users hand them over, and as people read them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def to_numpy(value: Any) -> NDArray[Any]:
    """An array on the CPU, holding no graph. It may share memory with ``value``."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()  # numpy has no bfloat16.
        value = value.numpy()
    return np.asarray(value)


def to_scalar(name: str, value: Any) -> float:
    """A number, or the mean of a list, array or tensor of them. The mean of nothing is NaN."""
    if isinstance(value, float | int | np.floating | np.integer):
        return float(value)
    if hasattr(value, "detach"):
        value = value.detach()
        # Averaged on its device, so that one number crosses to the CPU.
        return float(value if value.numel() == 1 else value.float().mean())
    if isinstance(value, list | tuple):
        array = np.array([to_scalar(name, item) for item in value])
    else:
        array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        if array.ndim == 0 and array.dtype == object and hasattr(value, "__float__"):
            return float(value)
        raise TypeError(
            f"{name} must be a number, or a list, array or tensor of numbers, but it is "
            f"{type(value).__name__} {value!r:.60}. Convert it with float(), or leave it out."
        )
    with np.errstate(invalid="ignore"):
        return float(array.mean(dtype=np.float64)) if array.size else math.nan


def short(value: float, digits: int = 3) -> str:
    """A number in few characters.

    >>> [short(v) for v in (20_000, 1_500_000, 999_999, 0.25, 3e-5, -475.26)]
    ['20k', '1.5M', '1M', '0.25', '3e-5', '-475']
    """
    if not math.isfinite(value):
        return str(value)
    value = float(f"{value:.{digits}g}") + 0.0  # Adding 0 turns -0 into 0.
    if value and not 1e-3 <= abs(value) < 1e15:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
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
