"""Whether a folder's run is under way, has ended, or has died."""

from __future__ import annotations

import time
from pathlib import Path

from nbviz.core.history import RunStatus
from nbviz.storage.lock import is_locked
from nbviz.storage.manifest import Manifest, Status, this_machine

_SILENCE = 3600.0
"""Seconds without a write after which a run whose lock may not be seen counts as dead."""


def status_of(folder: Path, manifest: Manifest) -> RunStatus | None:
    """It reads none of the tables."""
    locked = is_locked(folder)  # First, so that a run that ends meanwhile is not taken for dead.
    status = Status.read(folder)
    if status is not None and status.finished and status.segment == len(manifest.rewinds) - 1:
        return status.ending
    if locked:
        return "running"
    if locked is False and status is not None and status.machine == this_machine():
        return "failed"
    # Each write replaces the status file, which changes the folder's own time.
    return "failed" if time.time() - folder.stat().st_mtime > _SILENCE else "running"


def mark_begun(folder: Path) -> None:
    """Name the writer's machine before all else, so that it is known if the run is killed."""
    Status(segment=0, step=0, time=0.0, finished=False, machine=this_machine()).write(folder)
