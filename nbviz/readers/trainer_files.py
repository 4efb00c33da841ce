"""What lies where in a Hugging Face trainer's output folder."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from nbviz.readers.trainer_log import STATE_FILE
from nbviz.storage import files
from nbviz.storage.manifest import is_run_folder

WATCHED = "_nbviz"
"""Holds a run for each training. ``push_to_hub`` uploads no name that begins with ``_``."""
EVENTS = "runs"
COMPLETIONS = "completions"
_LATEST = "latest.txt"
_CHECKPOINT = re.compile(r"checkpoint-(\d+)")
_COMPLETIONS_FILE = re.compile(r"completions_(\d+)\.parquet")
_NUMBER = re.compile(r"(\d+)")


def is_own(name: str) -> bool:
    """Whether a sub-folder of this name is a part of the output folder, and no other run."""
    return name in (WATCHED, EVENTS, COMPLETIONS) or is_checkpoint(name)


def is_checkpoint(name: str) -> bool:
    return _CHECKPOINT.fullmatch(name) is not None


def step_of_completions(name: str) -> int | None:
    match = _COMPLETIONS_FILE.fullmatch(name)
    return int(match[1]) if match else None


def logs_in(folder: Path, names: Collection[str]) -> list[Path]:
    """The files with a training's results; none unless it is an output folder."""
    if not any(name == STATE_FILE or is_own(name) for name in names):
        return []
    watched = latest_watched(folder)
    found = [
        *(sorted([*watched.glob("nbviz-*.json"), *watched.glob("*.csv")]) if watched else []),
        *_states(folder),
        *_numbered(folder / COMPLETIONS, _COMPLETIONS_FILE).values(),
    ]
    return found + _event_files(folder) if found else []


def _states(folder: Path) -> list[Path]:
    """The checkpoints' in the order of their steps, and then the folder's own."""
    places = [*_numbered(folder, _CHECKPOINT).values(), folder]
    return [place / STATE_FILE for place in places if (place / STATE_FILE).is_file()]


def _event_files(folder: Path) -> list[Path]:
    patterns = ("events.out.tfevents*", f"{EVENTS}/**/events.out.tfevents*")
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


def watched_runs(folder: Path) -> list[Path]:
    """Oldest first."""
    return list(filter(is_run_folder, _numbered(folder / WATCHED, _NUMBER).values()))


def next_watched(folder: Path) -> Path:
    return folder / WATCHED / str(max(_numbered(folder / WATCHED, _NUMBER), default=0) + 1)


def latest_watched(folder: Path) -> Path | None:
    """The last to have been begun or resumed."""
    runs = watched_runs(folder)
    with suppress(OSError):
        name = (folder / WATCHED / _LATEST).read_text("ascii", "replace").strip()
        runs = [run for run in runs if run.name == name] or runs
    return runs[-1] if runs else None


def mark_latest(run: Path) -> None:
    with suppress(OSError):  # The run's own writer reports a disk that is full.
        files.replace(run.parent / _LATEST, f"{run.name}\n".encode())


def _numbered(folder: Path, pattern: re.Pattern[str]) -> dict[int, Path]:
    with suppress(OSError):  # As everywhere in a search, a folder that cannot be listed is empty.
        matches = ((pattern.fullmatch(path.name), path) for path in files.entries(folder))
        return dict(sorted((int(match[1]), path) for match, path in matches if match))
    return {}
