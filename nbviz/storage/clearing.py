"""Which files in a run folder are nbviz's, so that ``overwrite`` removes no others."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from nbviz.storage import checkpoints, completions, files, kept, media, played
from nbviz.storage.lock import LOCK_FILE, beside
from nbviz.storage.manifest import RUN_FILE, SETS_FOLDER, STATUS_FILE
from nbviz.storage.rows import SCHEMAS
from nbviz.storage.settings import CONFIG_FILE

EVENTS_FOLDER = "tensorboard"
_SET_FOLDER = re.compile(r"\w+-[0-9a-f]{8}")
_EVENT_FILE = re.compile(r"events\.out\.tfevents\.\d+\.nbviz\.[0-9a-f]+")


def conflicting_files(folder: Path) -> list[str]:
    """Files of someone else's that a new run would write over."""
    taken = []
    for place in (folder, *_set_folders(folder)):
        taken += [place / schema.file for schema in SCHEMAS if (place / schema.file).exists()]
        taken += played.find(place)
    taken += kept.find(folder)
    return [path.relative_to(folder).as_posix() for path in taken]


def event_files(folder: Path) -> list[Path]:
    """Those that nbviz wrote, oldest first."""
    return [path for path in files.entries(folder) if _EVENT_FILE.fullmatch(path.name)]


def clear(folder: Path) -> None:
    """Remove all of a run but its manifest and status, which keep the folder readable meanwhile."""
    (folder / CONFIG_FILE).unlink(missing_ok=True)
    remove_partial_files(folder)
    for place in (*_set_folders(folder), folder):
        for schema in SCHEMAS:
            (place / schema.file).unlink(missing_ok=True)
        _empty(place / played.FOLDER, played.find(place))
    for place in (*_set_folders(folder), folder / SETS_FOLDER):
        _empty(place, [])
    _empty(folder / kept.FOLDER, kept.find(folder))
    _empty(folder / media.FOLDER, media.find(folder))
    _empty(folder / completions.FOLDER, completions.find(folder))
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
    places = [folder / name for name in (media.FOLDER, checkpoints.FOLDER, EVENTS_FOLDER)]
    places.append(folder / kept.FOLDER)
    for part in (folder, *_set_folders(folder)):
        places += [part, part / played.FOLDER]
    for place in places:
        for path in files.entries(place):
            if path.name.endswith(files.PARTIAL):
                files.remove(path)


def _set_folders(folder: Path) -> list[Path]:
    entries = files.entries(folder / SETS_FOLDER)
    return [path for path in entries if _SET_FOLDER.fullmatch(path.name) and path.is_dir()]


def _empty(place: Path, ours: list[Path]) -> None:
    for path in ours:
        files.remove(path)
    with suppress(OSError):  # It stays if the user has files in it.
        place.rmdir()
