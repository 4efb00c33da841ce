"""What is kept of an observation: its values if they are few, else a checksum."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbviz.core.arrays import Floats
from nbviz.core.numbers import to_numpy

SMALL = 32
"""The most numbers that an observation may hold and still be kept whole."""


def small_values(observation: object) -> Floats | None:
    """A flat copy of the observation's numbers, or ``None`` if it is large or not numeric."""
    parts = list(leaves(observation))
    if not 0 < sum(leaf.size for leaf in parts) <= SMALL:
        return None
    if any(leaf.dtype.kind not in "biuf" for leaf in parts):
        return None
    return np.concatenate(parts, axis=None, dtype=np.float64)


def checksum(observation: object) -> int:
    total = 0
    for leaf in leaves(observation):
        if leaf.dtype != object:  # An object's bytes are only its address.
            total = zlib.crc32(leaf.tobytes(), total)
    return total


def leaves(observation: object) -> Iterator[NDArray[Any]]:
    if isinstance(observation, dict):
        for key in sorted(observation, key=str):
            yield from leaves(observation[key])
    elif isinstance(observation, tuple | list):
        for part in observation:
            yield from leaves(part)
    else:
        yield to_numpy(observation)
