"""The statistics of normalising wrappers as arrays, and as files that go with a checkpoint."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from nbviz.core.arrays import Arrays
from nbviz.core.episode import Moments, Normalization
from nbviz.storage import sidecars


def to_arrays(statistics: Normalization) -> Arrays:
    return {
        f"{index}/{name}": np.asarray(value)
        for index, moments in enumerate(statistics)
        for name, value in moments._asdict().items()
    }


def from_arrays(arrays: Arrays) -> Normalization:
    return tuple(
        Moments(arrays[f"{i}/mean"], arrays[f"{i}/var"], float(arrays[f"{i}/count"]))
        for i in range(len(arrays) // len(Moments._fields))
    )


def read(checkpoint: Path, folder: str = sidecars.OBSERVATION_STATISTICS) -> Normalization:
    """Empty for a checkpoint that was saved with none."""
    try:
        return from_arrays(sidecars.read(checkpoint, folder))
    except (KeyError, TypeError) as error:
        raise sidecars.damaged(checkpoint, folder) from error
