"""Whether a Ray Tune experiment is over. Its trials' own logs say so only if a scheduler stopped
them, and know nothing of the trials that have yet to start."""

from __future__ import annotations

import json
from functools import lru_cache
from pathlib import Path

from nbviz.core.problems import check_size


def experiment_ended(trial: Path) -> bool | None:
    """``None`` if the folder is not a trial of an experiment."""
    if not (trial / "params.json").is_file():
        return None
    # Each restore of an experiment begins a new file, named by its date.
    newest = max(trial.absolute().parent.glob("experiment_state-*.json"), default=None)
    if newest is None:
        return None
    try:
        stat = newest.stat()
        return _all_ended(newest, stat.st_size, stat.st_mtime_ns)
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False  # Tune is copying it.


@lru_cache(maxsize=64)
def _all_ended(path: Path, *_stamp: int) -> bool:
    check_size(path)
    trials = json.loads(path.read_bytes())["trial_data"]
    states = {json.loads(trial[0])["status"] for trial in trials}
    return bool(states) and states <= {"TERMINATED", "ERROR"}
