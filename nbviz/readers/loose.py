"""The runs in a folder that holds no tool's logs, but only tables and lists."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from nbviz.core.names import HELD_OUT, words
from nbviz.readers.exports import SUFFIXES, TRAINER_STATE, ExportReader, looks_like_log

_CHECKPOINT = re.compile(r"checkpoint-(\d+)")
_SUMMARIES = {"summary", "config", "params", "hparams", "args", "settings", "metadata"}

LooseRun = dict[Path, str]
"""One run's files, each with its role."""


def loose_runs(folder: Path, names: list[str], folders: list[str]) -> list[LooseRun]:
    """A tool's own names make one run. Other files are a run each, such as one for each seed."""
    usual = [name for name in names if ExportReader().match_name(name, names)]
    if usual:
        return [{folder / name: "" for name in usual}]
    saved = {
        int(m[1]): folder / m[0] / TRAINER_STATE for m in map(_CHECKPOINT.fullmatch, folders) if m
    }
    if states := [saved[step] for step in sorted(saved) if saved[step].is_file()]:
        return [{states[-1]: ""}]  # Each checkpoint repeats the history of those before it.
    files = {folder / name: _role(name) for name in names if _is_log(folder / name)}
    training = [path for path, role in files.items() if not role]
    if len(training) == 1 and len(set(files.values())) == len(files):
        return [files]
    return [{path: ""} for path in training or files]


def is_checkpoint(name: str) -> bool:
    return _CHECKPOINT.fullmatch(name) is not None


def _role(name: str) -> str:
    held_out = set(words(Path(name).stem)) & HELD_OUT
    return "eval" if held_out else ""


def _is_log(path: Path) -> bool:
    is_summary = set(words(path.stem)) & _SUMMARIES
    if path.suffix.lower() in SUFFIXES and not (is_summary or path.name.startswith((".", "~$"))):
        with suppress(OSError), path.open("rb") as file:
            return looks_like_log(path, file.read(4096))
    return False
