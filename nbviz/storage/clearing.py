"""Which files in a run folder are nbviz's, so that ``overwrite`` removes no others."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from nbviz.storage import checkpoints, files, media, played
from nbviz.storage.lock import LOCK_FILE, beside
from nbviz.storage.manifest import RUN_FILE, STATUS_FILE
from nbviz.storage.rows import SCHEMAS
from nbviz.storage.settings import CONFIG_FILE

EVENTS_FOLDER = "tensorboard"
_EVENT_FILE = re.compile(r"events\.out\.tfevents\.\d+\.nbviz\.[0-9a-f]+")


def conflicting_files(folder: Path) -> list[str]:
    """Files of someone else's that a new run would write over."""
    taken = [schema.file for schema in SCHEMAS if (folder / schema.file).exists()]
    return taken + [f"{played.FOLDER}/{path.name}" for path in played.find(folder)]


def event_files(folder: Path) -> list[Path]:
    """Those that nbviz wrote, oldest first."""
    return [path for path in files.entries(folder) if _EVENT_FILE.fullmatch(path.name)]


def clear(folder: Path) -> None:
    """Remove all of a run but its manifest and status, which keep the folder readable meanwhile."""
    for name in (CONFIG_FILE, *(schema.file for schema in SCHEMAS)):
        (folder / name).unlink(missing_ok=True)
    remove_partial_files(folder)
    _empty(folder / played.FOLDER, played.find(folder))
    _empty(folder / media.FOLDER, media.find(folder))
    saved = folder / checkpoints.FOLDER
    rewound = saved / checkpoints.REWOUND
    for place in (*files.entries(rewound), rewound, saved / checkpoints.DIVERGED, saved):
        for checkpoint in checkpoints.find(place):
            checkpoints.remove(checkpoint.path)
        _empty(place, [])
    _empty(folder / EVENTS_FOLDER, event_files(folder / EVENTS_FOLDER))


def remove(folder: Path) -> None:
    """Remove the run, and the folder too if nothing else is in it."""
    clear(folder)
    _empty(folder, [folder / STATUS_FILE, folder / RUN_FILE, folder / LOCK_FILE])


def remove_partial_files(folder: Path) -> None:
    """Remove the half-written files of a writer that was killed."""
    with suppress(OSError):
        beside(folder).unlink()
    for name in ("", played.FOLDER, media.FOLDER, checkpoints.FOLDER, EVENTS_FOLDER):
        for path in files.entries(folder / name):
            if path.name.endswith(files.PARTIAL):
                files.remove(path)


def _empty(place: Path, ours: list[Path]) -> None:
    for path in ours:
        files.remove(path)
    with suppress(OSError):  # It stays if the user has files in it.
        place.rmdir()
