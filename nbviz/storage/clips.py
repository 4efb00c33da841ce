"""Each evaluation's clip, beside its episodes, so that a reader needs no env to show it.

A clip is named by its evaluation's step and time, which no rewind or replacement gives to another.
"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from nbviz.core.episode import Clip, Evaluation
from nbviz.storage import files, played
from nbviz.storage.rows import EVALUATIONS

_FAILURE_FILE = "no-clips.txt"


def write(folder: Path, evaluation: Evaluation, clip: Clip) -> None:
    write_at(folder, _path_of(folder, evaluation), clip)


def write_at(folder: Path, path: Path, clip: Clip) -> None:
    about = asdict(clip)
    video = about.pop("video")
    if video:
        _write(folder, path.with_suffix(".mp4"), video)
    _write(folder, path, json.dumps(about).encode())


def has(folder: Path, evaluation: Evaluation) -> bool:
    return _path_of(folder, evaluation).is_file()


def read(folder: Path, evaluation: Evaluation) -> Clip | None:
    return read_at(_path_of(folder, evaluation))


def read_at(path: Path) -> Clip | None:
    """``None`` if there is none yet, or if it is damaged."""
    try:
        about = json.loads(path.read_bytes())
        return played.clip_from(about, path.with_suffix(".mp4"))
    except played.DAMAGE:
        return None


def write_failure(folder: Path, why: str | None) -> None:
    path = folder / played.FOLDER / _FAILURE_FILE
    if why is not None:
        _write(folder, path, why.encode(errors="replace"))
        return
    with suppress(OSError):
        path.unlink()


def read_failure(folder: Path) -> str | None:
    """Why the latest clip is missing, if it is."""
    with suppress(OSError):
        return (folder / played.FOLDER / _FAILURE_FILE).read_text("utf-8", "replace")
    return None


def _write(folder: Path, path: Path, data: bytes) -> None:
    """The run's own writer reports a disk that is full, or a folder that is gone."""
    with suppress(OSError):
        if (folder / EVALUATIONS.file).is_file():
            path.parent.mkdir(exist_ok=True)
            files.replace(path, data)


def _path_of(folder: Path, evaluation: Evaluation) -> Path:
    return folder / played.FOLDER / f"clip-{evaluation.step}-{evaluation.time:.6f}.json"
