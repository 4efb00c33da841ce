"""The arrays that go with a checkpoint, in files of their own: its format belongs to its model."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np

from nbviz.core.arrays import Array, Arrays
from nbviz.storage import files

OBSERVATION_STATISTICS = "normalization"
REWARD_STATISTICS = "reward-normalization"
PROBE = "probe"
REPLAY_BUFFER = "replay-buffer"
FOLDERS = (OBSERVATION_STATISTICS, REWARD_STATISTICS, PROBE, REPLAY_BUFFER)


def path_for(checkpoint: Path, folder: str) -> Path:
    return checkpoint.parent / folder / f"{checkpoint.name}.npz"


def write(checkpoint: Path, folder: str, arrays: Iterable[tuple[str, Array]]) -> None:
    """One at a time, since a replay buffer may not fit in memory twice. With none, no file."""
    path, rest = path_for(checkpoint, folder), iter(arrays)
    if (first := next(rest, None)) is None:
        path.unlink(missing_ok=True)
        return
    path.parent.mkdir(exist_ok=True)
    draft = files.partial(path.parent)
    with (
        files.replacing(path, durable=True, draft=draft) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        for name, array in chain([first], rest):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(checkpoint: Path, folder: str) -> Arrays:
    """Empty for a checkpoint that was saved with none."""
    if not (path := path_for(checkpoint, folder)).is_file():
        return {}
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise damaged(checkpoint, folder) from error


def damaged(checkpoint: Path, folder: str) -> ValueError:
    return ValueError(
        f"{path_for(checkpoint, folder)} is damaged, and belongs to {checkpoint.name}. Put back a "
        "copy of it, or delete it to load the weights without it."
    )
