"""What is kept of an observation: its values if they are few, else a checksum."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from nbviz.core.arrays import Floats
from nbviz.core.numbers import to_numpy

SMALL = 32
"""The most numbers that an observation may hold and still be kept whole."""


class Partial(dict[Any, Any]):
    """Some parts of a ``Dict`` observation, such as those of the agents who are still playing."""

    def __init__(self, parts: Mapping[Any, Any], space: spaces.Dict) -> None:
        super().__init__(parts)
        self.absent = {key: size_of(one) for key, one in space.items() if key not in parts}
        """How many numbers each of the others would have."""


def size_of(space: spaces.Space[Any]) -> int:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return sum(map(size_of, space.values() if isinstance(space, spaces.Dict) else space))
    return math.prod(space.shape or ())


def small_values(observation: object) -> Floats | None:
    """A flat copy of the observation's numbers, or ``None`` if it is large or not numeric.

    Absent parts are NaN, so that each number keeps its place.
    """
    if type(observation) is Partial:
        gaps = {key: np.broadcast_to(np.nan, size) for key, size in observation.absent.items()}
        observation = observation | gaps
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
