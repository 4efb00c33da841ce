"""From a path to the history of one run."""

from __future__ import annotations

import os
from pathlib import Path

from nbviz.core.checks import warn
from nbviz.core.history import History
from nbviz.core.internal import internal
from nbviz.core.problems import LogError, Notes
from nbviz.readers.finding import FoundRun, Kind, LogFile, kind_of, runs_in
from nbviz.readers.gathering import gather
from nbviz.readers.monitor import looks_like_monitor
from nbviz.storage import read_run_folder
from nbviz.storage.manifest import RUN_FILE

__all__ = ["LogError", "find_runs", "load", "log_files", "read"]

_FORMATS = (
    "*monitor.csv, *monitor.json, progress.csv, progress.json, progress.txt, result.json, "
    "evaluations.npz, recorder.npy, TensorBoard event files and its own run folders"
)


def load(path: str | os.PathLike[str]) -> History:
    """Read the history of one run, from nbviz's own folder or from another tool's logs.

    Several formats in one folder give one history, with nothing counted twice. Damaged rows and
    unreadable files beside good ones are left out, and reported in one warning.

    Args:
        path: A run's folder or one log file: a Monitor log, ``progress.csv``, ``progress.json``,
            ``progress.txt``, Ray Tune's ``result.json``, ``evaluations.npz``, ``recorder.npy`` or
            a TensorBoard event file.

    Raises:
        FileNotFoundError: Nothing is at ``path``.
        ValueError: No log there can be read, or the folder holds several runs.
    """
    history, problems = read(path)
    if problems:
        warn(problems)
    return history


def read(path: str | os.PathLike[str]) -> tuple[History, str | None]:
    """:func:`load`, with its warning returned as text."""
    place = _as_path(path)
    if not place.exists():
        hint = " For a pattern, use nbviz.compare." if set("*?[") & set(str(place)) else ""
        raise FileNotFoundError(f"There is no file or folder at {place}.{hint}")
    runs = _runs(place)
    if not runs:
        raise LogError(f"{place} holds no logs. nbviz reads {_FORMATS}.")
    if len(runs) > 1:
        names = ", ".join(str(run.path.relative_to(place)) for run in runs[:5])
        raise LogError(
            f"{place} holds {len(runs):,} runs ({names}{', ...' if len(runs) > 5 else ''}). "
            f"Load one of them, or see them together with nbviz.compare({str(place)!r})."
        )
    run, notes = runs[0], Notes()
    history = read_run_folder(run.path, notes) if run.ours else gather(run, notes)
    internal(history).name = internal(history).name or _name(run.path)
    return history, notes.message()


def find_runs(path: str | os.PathLike[str]) -> list[Path]:
    """``path`` if it is one run, or else the runs below it. There may be none."""
    return [run.path for run in _runs(_as_path(path))]


def log_files(path: str | os.PathLike[str]) -> list[Path]:
    """The files that :func:`load` would read, found without parsing them."""
    files: list[Path] = []
    for run in _runs(_as_path(path)):
        if run.ours:  # Not its drafts, which come and go.
            files += sorted([*run.path.glob("nbviz-*.json"), *run.path.glob("*.csv")])
        files += [file.path for part in (run, *run.strays) for file in part.files]
    return files


def _as_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(
            f"path must name one file or folder, but it is {type(path).__name__} {path!r:.60}. "
            "For several runs, use nbviz.compare."
        )
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on "~$book.csv")


def _runs(path: Path) -> list[FoundRun]:
    if path.is_dir():
        return runs_in(path)
    if not path.is_file():
        return []
    if path.name == RUN_FILE:
        return [FoundRun(path.parent, ours=True)]
    kind = kind_of(path.name) or _kind_by_content(path)
    return [FoundRun(path, [LogFile(path, kind)])] if kind else []


def _kind_by_content(path: Path) -> Kind | None:
    """The format of a log that was renamed."""
    suffix = path.suffix.lower()
    if suffix in (".npz", ".npy"):
        return Kind.EVALUATIONS if suffix == ".npz" else Kind.RECORDER
    try:
        with path.open("rb") as file:
            head = file.read(4096)
    except OSError as error:
        raise LogError(f"{path} cannot be read: {error.strerror}.") from None
    if b"brain.Event:" in head[:64]:
        return Kind.EVENTS
    if looks_like_monitor(head):
        return Kind.MONITOR
    return Kind.PROGRESS if suffix in (".csv", ".tsv", ".txt", ".json", ".jsonl") else None


def _name(path: Path) -> str:
    """A file with a log's usual name is known by its folder."""
    path = Path(os.path.normpath(path.absolute()))
    if path.is_dir():
        return path.name
    return path.parent.name if kind_of(path.name) else path.stem
