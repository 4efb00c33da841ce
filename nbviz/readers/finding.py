"""Which files make up a run, and which folders are runs. Only names are looked at."""

from __future__ import annotations

import os
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path

from nbviz.core.problems import LogError
from nbviz.storage.manifest import RUN_FILE

MAX_FOLDERS = 100_000

_EVALUATION_WORDS = {"eval", "evals", "evaluation", "evaluations"}
_HELD_OUT_NAMES = {"test", "val", "valid", "validation"}
# A folder is part of a run if its name has any word of the first set, or only words of the second.
_FORMAT_WORDS = {"tb", "tensorboard", "tboard", "monitor", "monitors", *_EVALUATION_WORDS}
_PLAIN_WORDS = {
    *("train", "training", "log", "logs", "results", "summary", "summaries", "events", "csv"),
    *("best", "model", "models", "checkpoints", "progress", *_HELD_OUT_NAMES),
}
_SB3_EVENTS_FOLDER = re.compile(r"[A-Z][A-Za-z0-9]*_\d+")
_HPARAMS_FOLDER = re.compile(r"\d{10}\.\d+")


class Kind(Enum):
    """In the order of reading: where two formats hold a series, the earlier has more digits."""

    MONITOR = "monitor"
    PROGRESS = "progress"
    EVALUATIONS = "evaluations"
    RECORDER = "recorder"
    EVENTS = "events"


_KINDS = {
    "progress.csv": Kind.PROGRESS,
    "progress.json": Kind.PROGRESS,
    "progress.txt": Kind.PROGRESS,
    "result.json": Kind.PROGRESS,
    "evaluations.npz": Kind.EVALUATIONS,
    "recorder.npy": Kind.RECORDER,
}


@dataclass(frozen=True)
class LogFile:
    path: Path
    kind: Kind
    held_out: str = ""
    """``eval``, ``test`` or the like, where the file's place says that it is not of training."""


@dataclass
class FoundRun:
    path: Path
    files: list[LogFile] = field(default_factory=list)
    ours: bool = False
    strays: list[FoundRun] = field(default_factory=list)
    """Logs in sub-folders that look like other runs."""


def kind_of(name: str) -> Kind | None:
    name = name.lower()
    if name.startswith(("._", "~$")):  # macOS and Excel leave these beside the real file.
        return None
    if name.endswith(("monitor.csv", "monitor.json")):
        return Kind.MONITOR
    if "tfevents" in name and not name.endswith((".profile-empty", ".sagemaker-uploaded")):
        return Kind.EVENTS
    return _KINDS.get(name)


def runs_in(folder: Path) -> list[FoundRun]:
    """The runs at or below a folder, in the order of their names."""
    return _search(folder, set())


def _search(folder: Path, seen: set[Path]) -> list[FoundRun]:
    if (real := folder.resolve()) in seen:  # Such as a link named "latest".
        return []
    seen.add(real)
    if len(seen) > MAX_FOLDERS:
        raise LogError(
            f"Stopped looking for logs at {folder}, after the limit of {MAX_FOLDERS:,} folders. "
            "Name a folder nearer to the runs."
        )
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
    except OSError as error:
        if len(seen) > 1:
            return []
        raise LogError(f"{folder} cannot be listed: {error.strerror}.") from None
    if any(entry.name == RUN_FILE for entry in entries):
        return [FoundRun(folder, ours=True)]
    own = _own_files(folder, [entry.name for entry in entries if entry.is_file()])
    below = [
        run
        for entry in entries
        if entry.is_dir()
        and not entry.name.startswith((".", "__MACOSX"))
        # The summary that add_hparams writes into a sub-folder repeats the run's last values.
        and not (own and _HPARAMS_FOLDER.fullmatch(entry.name))
        for run in _search(folder / entry.name, seen)
    ]
    below.sort(key=lambda run: _natural(run.path))
    return _with_own(folder, own, below) if own else _without_own(folder, below)


def _own_files(folder: Path, names: list[str]) -> list[LogFile]:
    kinds = {name: kind for name in names if (kind := kind_of(name))}
    if len(kinds) > 1 and not {"params.json", "progress.csv"} & set(names):
        kinds.pop("result.json", None)  # Many scripts write one; only Tune's is a log.
    return [
        LogFile(folder / name, kind, _monitor_role(name) if kind is Kind.MONITOR else "")
        for name, kind in kinds.items()
    ]


def _without_own(folder: Path, below: list[FoundRun]) -> list[FoundRun]:
    run = FoundRun(folder)
    # Two runs under one sub-folder have been found to be separate already.
    apart = len({_branch(folder, part) for part in below}) < len(below)
    if below and not apart and all(_is_part(folder, part) and _join(run, part) for part in below):
        return [run]
    return below


def _with_own(folder: Path, own: list[LogFile], below: list[FoundRun]) -> list[FoundRun]:
    whole = [run for run in below if not _is_part(folder, run) and not _only(run, Kind.EVENTS)]
    if len(whole) > 1:
        return [FoundRun(own[0].path, own), *below] if len(own) == 1 else below
    run = FoundRun(folder, list(own))
    has_events = any(file.kind is Kind.EVENTS for file in own)
    claims = Counter(role for part in below for role in _roles(part))
    branches = Counter(_branch(folder, part) for part in below)
    for part in below:
        if _only(part, Kind.EVENTS):  # Beside other event files, it may be from add_scalars.
            places = {file.path.parent.relative_to(folder).as_posix() for file in part.files}
            fits = not has_events or places <= _EVALUATION_WORDS | _HELD_OUT_NAMES
        else:
            fits = _is_part(folder, part) or _only(part, Kind.EVALUATIONS)
        alone = branches[_branch(folder, part)] == 1 and all(claims[r] == 1 for r in _roles(part))
        if not (fits and alone and _join(run, part)):
            run.strays.append(part)
    return [run]


def _join(run: FoundRun, part: FoundRun) -> bool:
    """Add a sub-folder's files to a run, unless the run has their format already."""
    if _roles(run, named=False) & _roles(part):
        return False
    run.files += _placed(part)
    run.strays += part.strays
    return True


def _placed(part: FoundRun) -> list[LogFile]:
    role = _held_out(part.path.name)
    return [replace(file, held_out=file.held_out or role) for file in part.files]


def _roles(run: FoundRun, *, named: bool = True) -> set[tuple[Kind, str]]:
    return {
        (file.kind, "" if file.kind in (Kind.EVALUATIONS, Kind.RECORDER) else file.held_out)
        for file in (_placed(run) if named else run.files)
    }


def _only(run: FoundRun, kind: Kind) -> bool:
    return not run.ours and all(file.kind is kind for file in run.files)


def _is_part(folder: Path, run: FoundRun) -> bool:
    if run.ours or any(file.path.name == "result.json" for file in run.files):
        return False
    name = _branch(folder, run)
    if _SB3_EVENTS_FOLDER.fullmatch(name):
        return _only(run, Kind.EVENTS)
    words = _words(name)
    return bool(words & _FORMAT_WORDS) or words <= _PLAIN_WORDS


def _branch(folder: Path, run: FoundRun) -> str:
    return run.path.relative_to(folder).parts[0]


def _monitor_role(name: str) -> str:
    return _held_out(name[: name.lower().rindex("monitor")].rstrip("0123456789._-"))


def _held_out(name: str) -> str:
    if _words(name) & _EVALUATION_WORDS:
        return "eval"
    return name.lower() if name.lower() in _HELD_OUT_NAMES else ""


def _words(name: str) -> set[str]:
    return set(re.split(r"[\W_]+", name.lower()))


def _natural(path: Path) -> str:
    """Sorts seed-2 before seed-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
