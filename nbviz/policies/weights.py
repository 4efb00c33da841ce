"""Telling whether a model's weights have changed, and whether they are finite."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from nbviz.core.numbers import to_numpy
from nbviz.policies.isolation import is_module, parts_of


def weights_checksum(policy: object) -> int:
    total = 0
    for _, tensor in _tensors(policy):
        total = zlib.crc32(to_numpy(tensor).tobytes(), total)
    return total


def not_finite(model: object) -> set[str]:
    """The names of its torch weights, own arrays and tables that hold NaN or infinity."""
    names = {name for name, tensor in _tensors(model) if not tensor.isfinite().all()}
    for name, value in getattr(model, "__dict__", {}).items():
        arrays = value.values() if isinstance(value, dict) else [value]
        floats = (one for one in arrays if isinstance(one, np.ndarray) and one.dtype.kind == "f")
        if not all(np.isfinite(one).all() for one in floats):
            names.add(name)
    return names


def _tensors(model: object) -> Iterator[tuple[str, Any]]:
    seen: set[int] = set()
    for module in filter(is_module, parts_of(model)):
        for name, tensor in module.named_parameters():
            plain = type(tensor).__name__ != "UninitializedParameter" and not tensor.is_meta
            if plain and not tensor.is_sparse and id(tensor) not in seen:
                seen.add(id(tensor))
                yield name, tensor
