"""``NormalizeObservation``'s statistics as arrays, and as the file that goes with a checkpoint."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nbviz.core.episode import Moments, Normalization
from nbviz.storage import files

Arrays: TypeAlias = dict[str, NDArray[Any]]

FOLDER = "normalization"
"""A separate file, since a checkpoint's own format belongs to its model."""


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


def path_for(checkpoint: Path) -> Path:
    return checkpoint.parent / FOLDER / f"{checkpoint.name}.npz"


def write(checkpoint: Path, statistics: Normalization) -> None:
    path = path_for(checkpoint)
    if not statistics:
        path.unlink(missing_ok=True)
        return
    buffer = io.BytesIO()
    np.savez(buffer, **to_arrays(statistics))  # type: ignore[arg-type]
    path.parent.mkdir(exist_ok=True)
    files.replace(path, buffer.getvalue(), durable=True)


def read(checkpoint: Path) -> Normalization:
    """Empty for a checkpoint that was saved with none."""
    if not (path := path_for(checkpoint)).is_file():
        return ()
    try:
        with np.load(path) as arrays:
            return from_arrays(dict(arrays))
    except (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{path} is damaged, and holds the observation statistics of {checkpoint.name}. Put "
            "back a copy of it, or delete it to load the weights alone."
        ) from error
