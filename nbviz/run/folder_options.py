"""A run's arguments ``directory``, ``resume`` and ``overwrite``."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nbviz.core import checks
from nbviz.storage import is_run_folder
from nbviz.storage.lock import is_locked

_RANKS = ("RANK", "SLURM_PROCID", "LOCAL_RANK", "NODE_RANK")


class FolderOptions(NamedTuple):
    path: Path | None = None
    resume: bool | int = False
    overwrite: bool = False


def folder_options(directory: object, resume: object, overwrite: object) -> FolderOptions:
    """Check a run's three folder arguments."""
    if resume is None or isinstance(resume, bool | np.bool_):
        resume = bool(resume)
    else:
        resume = checks.count("resume, if it is not True or False,", resume, least=0)
    if not isinstance(overwrite, bool | np.bool_ | None):  # "False" is true, and would delete.
        raise TypeError(f"overwrite must be True or False, not {overwrite!r}.")
    if resume is not False and overwrite:
        raise ValueError("resume continues a run and overwrite removes it. Pass only one of them.")
    if resume is not False and directory is None:
        raise ValueError("resume needs the folder of the run to continue. Pass directory= too.")
    path = None if directory is None else checks.as_path("directory", directory)
    if path is not None and (rank := _rank()) and is_run_folder(path):
        is_free = (resume is not False or overwrite) and not is_locked(path)
        path = path if is_free else path / f"rank-{rank}"
    return FolderOptions(path, resume, bool(overwrite))


def _rank() -> int:
    """Each process of a distributed training runs the same script, and rank 0 has the folder."""
    ranks = (os.environ.get(name, "") for name in _RANKS)
    return next((int(rank) for rank in ranks if rank.isdecimal() and int(rank)), 0)
