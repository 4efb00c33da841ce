"""Which files make up a run, and which folders are runs."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from nbviz.core.names import HELD_OUT
from nbviz.core.problems import LogError, unreadable
from nbviz.readers import trainer_files
from nbviz.readers.evaluations import EvaluationsReader
from nbviz.readers.loose import loose_runs
from nbviz.readers.protocol import Match, Reader
from nbviz.readers.registry import READERS
from nbviz.readers.tfevents import EventFileReader
from nbviz.readers.trainer_folder import TrainerReader
from nbviz.storage.manifest import RUN_FILE

MAX_FOLDERS = 100_000

_EVALUATION_WORDS = {"eval", "evals", "evaluation", "evaluations"}
_HELD_OUT_NAMES = HELD_OUT - _EVALUATION_WORDS
# A folder is part of a run if its name has any word of the first set, or only words of the second.
_FORMAT_WORDS = {"tb", "tensorboard", "tboard", "monitor", "monitors", *_EVALUATION_WORDS}
_PLAIN_WORDS = {
    *("train", "training", "log", "logs", "results", "summary", "summaries", "events", "csv"),
    *("best", "model", "models", "checkpoints", "progress", *_HELD_OUT_NAMES),
}
_SB3_EVENTS_FOLDER = re.compile(r"[A-Z][A-Za-z0-9]*_\d+")
_HPARAMS_FOLDER = re.compile(r"\d{10}\.\d+")


@dataclass(frozen=True)
class LogFile:
    path: Path
    reader: Reader
    held_out: str = ""
    """``eval``, ``test`` or the like, where the file's place says that it is not of training."""

    @property
    def role(self) -> str:
        return self.held_out if self.reader.has_roles else ""


@dataclass
class FoundRun:
    path: Path
    files: list[LogFile] = field(default_factory=list)
    is_nbviz: bool = False
    nested: list[FoundRun] = field(default_factory=list)
    """Logs in sub-folders that look like other runs."""

    def has_only(self, reader: type[Reader]) -> bool:
        return not self.is_nbviz and all(isinstance(file.reader, reader) for file in self.files)


def runs_at(path: Path, *, tables: bool = True) -> list[FoundRun]:
    """The run of a file, or the runs at or below a folder in the order of their names.

    A folder's loose ``tables`` count only if there is no other log anywhere in it.
    """
    if path.is_dir():
        return _search(path, set()) or (_search_tables(path) if tables else [])
    if not path.is_file():
        return []
    if path.name == RUN_FILE:
        return [FoundRun(path.parent, is_nbviz=True)]
    reader = reader_for_name(path.name)
    if reader is None or reader.is_last_resort:
        reader = _reader_for_content(path)
    return [FoundRun(path, [LogFile(path, reader)])] if reader else []


def reader_for_name(name: str, siblings: Collection[str] = ()) -> Reader | None:
    """The reader that knows a file by its name."""
    if name.startswith(("._", "~$")):  # macOS and Excel leave these beside the real file.
        return None
    best = max(READERS, key=lambda reader: reader.match_name(name, siblings))
    return best if best.match_name(name, siblings) else None


def _reader_for_content(path: Path) -> Reader | None:
    try:
        with path.open("rb") as file:
            head = file.read(4096)
    except OSError as error:
        raise unreadable(path, error) from None
    best = max(READERS, key=lambda reader: reader.match_content(path, head))
    return best if best.match_content(path, head) else None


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
        return [FoundRun(folder, is_nbviz=True)]
    of_a_trainer = trainer_files.logs_in(folder, [entry.name for entry in entries])
    if of_a_trainer:
        entries = [entry for entry in entries if not trainer_files.is_own(entry.name)]
    names = [entry.name for entry in entries if entry.is_file()]
    own = [file for file in _own_files(folder, names) if file.path not in of_a_trainer]
    below = [
        run
        for entry in entries
        if entry.is_dir()
        and not entry.name.startswith((".", "__MACOSX"))
        # The summary that add_hparams writes into a sub-folder repeats the run's last values.
        and not (own and _HPARAMS_FOLDER.fullmatch(entry.name))
        for run in _search(folder / entry.name, seen)
    ]
    below.sort(key=lambda run: natural_key(run.path))
    if of_a_trainer:
        return _of_a_trainer(folder, of_a_trainer, own, below)
    return _with_own(folder, own, below) if own else _without_own(folder, below)


def _of_a_trainer(
    folder: Path, paths: list[Path], own: list[LogFile], below: list[FoundRun]
) -> list[FoundRun]:
    """A run that the user has put into the output folder stands for the trainer's own files."""
    if any(run.is_nbviz for run in below) and not trainer_files.watched_runs(folder):
        return below
    reader = next(reader for reader in READERS if isinstance(reader, TrainerReader))
    run = FoundRun(folder, [*(LogFile(path, reader) for path in paths), *own])
    for part in filter(_is_more_than_a_checkpoint, below):
        if not (_is_part(folder, part) and _join(run, part)):
            run.nested.append(part)
    return [run]


def _is_more_than_a_checkpoint(run: FoundRun) -> bool:
    """Inside a run, such as a Ray Tune trial, a trainer's state alone repeats its results."""
    return not run.has_only(TrainerReader) or len(run.files) > 1


def _search_tables(root: Path) -> list[FoundRun]:
    reader, runs = next(reader for reader in READERS if reader.is_last_resort), []
    for place, folders, names in os.walk(root):
        found = loose_runs(Path(place), sorted(names))
        for files in found:
            path = Path(place) if len(found) == 1 else next(iter(files))
            runs.append(FoundRun(path, [LogFile(file, reader, files[file]) for file in files]))
        hidden = (".", "__MACOSX")
        folders[:] = [
            n for n in folders if not (n.startswith(hidden) or trainer_files.is_checkpoint(n))
        ]
    # Beside the runs that a tool wrote, other tables are summaries of them.
    runs = [run for run in runs if _has_usual_name(run)] or runs
    holders = Counter(folder for run in runs for folder in run.path.parents)
    for run in runs:  # A folder above other runs cannot stand for a run, and its file can.
        if holders[run.path]:
            run.path = min(run.files, key=lambda file: file.held_out).path
    return sorted(runs, key=lambda run: natural_key(run.path))


def _has_usual_name(run: FoundRun) -> bool:
    return run.files[0].reader.names_its_folder(run.files[0].path.name)


def _own_files(folder: Path, names: list[str]) -> list[LogFile]:
    found = {name: reader for name in names if (reader := reader_for_name(name, names))}
    found = {name: reader for name, reader in found.items() if not reader.is_last_resort}
    sure = [name for name, reader in found.items() if reader.match_name(name, names) is Match.YES]
    return [
        LogFile(folder / name, found[name], _held_out(found[name].role_label(name)))
        for name in sure or found
    ]


def _without_own(folder: Path, below: list[FoundRun]) -> list[FoundRun]:
    """A folder with no logs of its own is one run if all its sub-folders are parts of one."""
    run = FoundRun(folder)
    # Two runs under one sub-folder have been found to be separate already.
    apart = len({_branch(folder, part) for part in below}) < len(below)
    if below and not apart and all(_is_part(folder, part) and _join(run, part) for part in below):
        return [run]
    return below


def _with_own(folder: Path, own: list[LogFile], below: list[FoundRun]) -> list[FoundRun]:
    below = list(filter(_is_more_than_a_checkpoint, below))
    if sum(not (_is_part(folder, run) or run.has_only(EventFileReader)) for run in below) > 1:
        return [FoundRun(own[0].path, own), *below] if len(own) == 1 else below
    run = FoundRun(folder, list(own))
    has_events = any(isinstance(file.reader, EventFileReader) for file in own)
    claims = Counter(role for part in below for role in _roles(_labelled(part)))
    branches = Counter(_branch(folder, part) for part in below)
    for part in below:
        if part.has_only(EventFileReader):  # Beside other event files, it may be from add_scalars.
            places = {file.path.parent.relative_to(folder).as_posix() for file in part.files}
            fits = not has_events or places <= _EVALUATION_WORDS | _HELD_OUT_NAMES
        else:
            fits = _is_part(folder, part) or part.has_only(EvaluationsReader)
        alone = all(claims[role] == 1 for role in _roles(_labelled(part)))
        if not (fits and alone and branches[_branch(folder, part)] == 1 and _join(run, part)):
            run.nested.append(part)
    return [run]


def _join(run: FoundRun, part: FoundRun) -> bool:
    """Add a sub-folder's files to a run, unless the run has their format already."""
    if _roles(run.files) & _roles(_labelled(part)):
        return False
    run.files += _labelled(part)
    run.nested += part.nested
    if trainer := next((f.reader for f in run.files if isinstance(f.reader, TrainerReader)), None):
        for place, file in enumerate(run.files):
            if isinstance(file.reader, EventFileReader):  # They repeat its log under other names.
                run.files[place] = LogFile(file.path, trainer)
    return True


def _labelled(part: FoundRun) -> list[LogFile]:
    """A sub-folder's files, with the role that its name gives them."""
    role = _held_out(part.path.name)
    return [replace(file, held_out=file.held_out or role) for file in part.files]


def _roles(files: list[LogFile]) -> set[tuple[Reader, str]]:
    return {(file.reader, file.role) for file in files}


def _is_part(folder: Path, run: FoundRun) -> bool:
    if run.is_nbviz or any(file.path.name == "result.json" for file in run.files):
        return False
    name = _branch(folder, run)
    if _SB3_EVENTS_FOLDER.fullmatch(name):
        return run.has_only(EventFileReader)
    words = _words(name)
    return bool(words & _FORMAT_WORDS) or words <= _PLAIN_WORDS


def _branch(folder: Path, run: FoundRun) -> str:
    return run.path.relative_to(folder).parts[0]


def _held_out(name: str) -> str:
    if _words(name) & _EVALUATION_WORDS:
        return "eval"
    return name.lower() if name.lower() in _HELD_OUT_NAMES else ""


def _words(name: str) -> set[str]:
    return set(re.split(r"[\W_]+", name.lower()))


def natural_key(path: object) -> str:
    """Sorts seed-2 before seed-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
