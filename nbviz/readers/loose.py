"""The runs in a folder that holds no tool's logs, but only tables and lists."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from nbviz.core.names import HELD_OUT, words
from nbviz.readers.exports import SUFFIXES, ExportReader, looks_like_log

_SUMMARIES = {"summary", "config", "params", "hparams", "args", "settings", "metadata"}

LooseRun = dict[Path, str]
"""One run's files, each with its role."""


def loose_runs(folder: Path, names: list[str]) -> list[LooseRun]:
    """A tool's own names make one run. Other files are a run each, such as one for each seed."""
    usual = [name for name in names if ExportReader().match_name(name, names)]
    if usual:
        return [{folder / name: "" for name in usual}]
    files = {folder / name: _role(name) for name in names if _is_log(folder / name)}
    training = [path for path, role in files.items() if not role]
    if len(training) == 1 and len(set(files.values())) == len(files):
        return [files]
    return [{path: ""} for path in training or files]


def _role(name: str) -> str:
    held_out = set(words(Path(name).stem)) & HELD_OUT
    return "eval" if held_out else ""


def _is_log(path: Path) -> bool:
    is_summary = set(words(path.stem)) & _SUMMARIES
    if path.suffix.lower() in SUFFIXES and not (is_summary or path.name.startswith((".", "~$"))):
        with suppress(OSError), path.open("rb") as file:
            return looks_like_log(path, file.read(4096))
    return False
