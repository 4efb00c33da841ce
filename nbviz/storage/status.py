"""Whether a folder's run is under way, has ended, or has died."""

from __future__ import annotations

import time
from pathlib import Path

from nbviz.core.history import RunStatus
from nbviz.storage.lock import is_locked
from nbviz.storage.manifest import Manifest, Status, this_machine

_SILENCE = 3600.0
"""Seconds without a write after which a run of another machine counts as dead."""


def status_of(folder: Path, manifest: Manifest) -> RunStatus | None:
    """It reads none of the tables."""
    locked = is_locked(folder)  # First, so that a run that ends meanwhile is not taken for dead.
    status = Status.read(folder)
    if status is not None and status.finished and status.segment == len(manifest.rewinds) - 1:
        return status.ending
    if locked is not False:
        return "running"
    # Each write replaces the status file, which changes the folder's own time.
    here = status is not None and status.machine == this_machine()
    return "failed" if here or time.time() - folder.stat().st_mtime > _SILENCE else "running"
