"""A run folder's completions: a line of JSON for each group."""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from nbviz.core import checks
from nbviz.core.groups import Group, Text
from nbviz.core.text import plural
from nbviz.storage import files
from nbviz.storage.manifest import Manifest

T = TypeVar("T")
FOLDER = "completions"
_FILE_NAME = re.compile(r"nbviz-[0-9a-f]+-\d+\.jsonl")
_FIELDS = [one.name for one in fields(Group)]


def find(folder: Path) -> list[Path]:
    """The files that nbviz wrote."""
    return [path for path in files.entries(folder / FOLDER) if _FILE_NAME.fullmatch(path.name)]


class CompletionWriter:
    """Each segment has a file of its own, so that no line follows one that a kill cut off."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._folder = folder
        self._manifest = manifest
        self._path = _path(folder, manifest.id, len(manifest.rewinds) - 1)
        self._begun = False

    def reader(self, waiting: Collection[Group]) -> CompletionReader:
        return CompletionReader(self._folder, self._manifest, waiting)

    def is_deleted(self) -> bool:
        return self._begun and not self._path.parent.exists()

    def write(self, groups: Sequence[Group]) -> None:
        self._path.parent.mkdir(exist_ok=True)
        self._path.touch()
        files.append(self._path, b"".join(map(_line, groups)))
        self._begun = True


class CompletionReader:
    """Gives the groups that no rewind has dropped. ``waiting`` are those on their way to disk."""

    def __init__(self, folder: Path, manifest: Manifest, waiting: Collection[Group] = ()) -> None:
        self._folder = folder
        self._manifest = manifest
        self._waiting = waiting
        self._lines = files.NewLines()

    def new_groups(self) -> Iterator[Group]:
        return self._groups(self._lines)

    def all_groups(self) -> Iterator[Group]:
        """One that is written meanwhile comes twice."""
        waiting = copy.deepcopy(list(self._waiting))
        yield from self._groups(files.NewLines())
        yield from waiting

    def _groups(self, lines: files.NewLines) -> Iterator[Group]:
        damaged = 0
        for segment, last_step in enumerate(self._manifest.last_steps()):
            for line in lines.of(_path(self._folder, self._manifest.id, segment)):
                try:
                    group = _parse(line)
                except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
                    damaged += 1
                else:
                    if group.step <= last_step:
                        yield group
        if damaged:
            checks.warn(f"Left out {plural(damaged, 'damaged group')} of {self._folder / FOLDER}.")


def _line(group: Group) -> bytes:
    """Escapes would join two surrogates that the model gave one by one."""
    row = {name: getattr(group, name) for name in _FIELDS}
    return f"{json.dumps(row, ensure_ascii=False)}\n".encode(errors="surrogatepass")


def _parse(line: bytes) -> Group:
    row: dict[str, Any] = json.loads(line)
    completions = [_text(text) for text in row["completions"]]

    def column(values: list[Any], kind: Callable[[Any], T]) -> list[T]:
        return [kind(value) for value, _ in zip(values, completions, strict=True)]

    if not completions:
        raise ValueError("It has no completions.")
    return Group(
        _text(row["prompt"]),
        completions,
        column(row["rewards"], float),
        {name: column(scores, float) for name, scores in dict(row["scores"]).items()},
        column(row["advantages"], float) if row["advantages"] else None,
        column(row["tokens"], float) if row["tokens"] else None,
        column(row["cut_off"], bool) if row["cut_off"] else None,
        int(row["step"]),
        float(row["time"]),
        int(row["number"]),
    )


def _text(stored: Any) -> Text:
    return stored if isinstance(stored, str) else [dict(message) for message in stored]


def _path(folder: Path, run_id: str, segment: int) -> Path:
    """With the id, a history never reads the texts of a run that has replaced its own."""
    return folder / FOLDER / f"nbviz-{run_id}-{segment}.jsonl"
