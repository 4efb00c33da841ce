"""Numbers as users hand them over, and as people read them."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def to_numpy(value: Any) -> NDArray[Any]:
    """An array on the CPU, holding no graph. It may share memory with ``value``."""
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()  # numpy has no bfloat16.
        value = value.numpy()
    elif is_container(value):
        is_plain = set(map(type, value)) <= {float, int, bool}
        value = list(value if is_plain else map(to_numpy, value))
    return np.asarray(value)


def is_container(value: object) -> bool:
    """Such as a list, a deque or a dict's values. numpy may refuse the tensors in it."""
    is_array = hasattr(value, "__array__") or isinstance(value, str | bytes | bytearray | Mapping)
    return not is_array and isinstance(value, Collection)


def to_scalar(name: str, value: Any) -> float:
    """A number, or the mean of a list, array or tensor of them. The mean of nothing is NaN."""
    if isinstance(value, float | int | np.floating | np.integer):
        return float(value)
    if hasattr(value, "detach"):
        value = value.detach()
        # Averaged on its device, so that one number crosses to the CPU.
        return float(value if value.numel() == 1 else value.float().mean())
    if is_container(value):
        array = np.array([to_scalar(name, item) for item in value])
    else:
        array = value.compressed() if isinstance(value, np.ma.MaskedArray) else np.asarray(value)
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":  # JAX's.
        array = array.astype(np.float32)
    if array.dtype.kind not in "biuf":
        if array.ndim == 0 and array.dtype == object and hasattr(value, "__float__"):
            return float(value)
        raise TypeError(
            f"{name} must be a number, or a list, array or tensor of numbers, but it is "
            f"{type(value).__name__} {value!r:.60}. Convert it with float(), or leave it out."
        )
    with np.errstate(invalid="ignore"):
        return float(array.mean(dtype=np.float64)) if array.size else math.nan
