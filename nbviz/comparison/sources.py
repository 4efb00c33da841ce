"""From what a user names to runs: patterns are expanded, and logs are read once for each change."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from nbviz.core.history import History
from nbviz.core.internal import internal
from nbviz.loops.run import Run
from nbviz.readers.finding import natural_key
from nbviz.readers.loading import find_runs, log_files, read

Source: TypeAlias = str | os.PathLike[str] | History | Run
Stamp: TypeAlias = list[tuple[object, ...]]
"""Changes whenever a run's data does."""


@dataclass(eq=False)
class Member:
    """One run of a group. With no ``history``, ``problem`` says why."""

    name: str
    history: History | None = None
    path: Path | None = None
    problem: str | None = None
    stamp: Stamp | None = None
    finished: bool = False

    @property
    def identity(self) -> object:
        return self.path.resolve() if self.path else id(self.history)


class RunCache:
    """The runs read so far. A run whose files are unchanged comes back as the same ``Member``."""

    def __init__(self) -> None:
        self._known: dict[Path | int, Member] = {}

    def members(self, source: Source) -> list[Member]:
        """Raises ``FileNotFoundError`` if the source holds no run."""
        if isinstance(source, Run | History):
            return [self._in_memory(source.history if isinstance(source, Run) else source)]
        return [self._read(path) for path in _run_paths(os.fspath(source))]

    def _in_memory(self, history: History) -> Member:
        """Another thread may be training it."""
        data = internal(history)
        finished, tables = (
            bool(data.finished),
            [data.episodes, data.evaluations, *data.metrics.values()],
        )
        stamp: Stamp = [(finished, *map(len, tables))]
        known = self._known.get(id(history))
        if known is None or known.stamp != stamp:
            known = Member(data.name or "", history, stamp=stamp, finished=finished)
            self._known[id(history)] = known
        return known

    def _read(self, path: Path) -> Member:
        before = self._known.get(path)
        # A file that is being rewritten cannot be read for a moment. Its last state is used.
        member = Member(str(path), before.history if before else None, path)
        try:
            member.stamp = _stamp(path)  # First, so that a write during the read counts as new.
            if before is not None and before.stamp == member.stamp:
                return before
            member.history, member.problem = read(path)
            member.finished = bool(internal(member.history).finished)
        except (ValueError, OSError) as error:
            member.problem = str(error)
            if member.history is not None:
                member.problem += " What was read earlier is shown."
        self._known[path] = member
        return member


def as_sources(given: object, role: str) -> list[Source]:
    """One source, or nested lists of them, as a flat list."""
    if isinstance(given, str | os.PathLike | History | Run):
        if given == "":
            raise ValueError(f'{role} has an empty path. For the current folder, write ".".')
        return [given]
    is_table = getattr(given, "ndim", 1) != 1  # Its column names would pass for paths.
    if is_table or isinstance(given, Mapping | bytes) or not isinstance(given, Iterable):
        raise TypeError(
            f"{role} must be a path, a pattern, a Run, a History or a list of those, but it has "
            f"a {type(given).__name__}. For example: compare({{'DQN': 'runs/dqn-*'}})."
        )
    items = sorted(given, key=str) if isinstance(given, set | frozenset) else given
    return [source for item in items for source in as_sources(item, role)]


def expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on "~$book.csv")


def _run_paths(text: str) -> list[Path]:
    place = expanded(text)
    if os.path.exists(place):  # noqa: PTH110 (pathlib's raises on a name that is too long)
        if runs := find_runs(place):
            return runs
        raise FileNotFoundError(f"{text} holds no logs that nbviz can read.")
    if not set("*?[") & set(text):
        raise FileNotFoundError(f"There is no file or folder at {text}.")
    # The part that exists is taken as typed, so that a folder may have brackets in its name.
    root = next(filter(os.path.isdir, place.parents), Path(place.anchor))
    pattern = str(place.relative_to(root))
    matches = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207 (skips dot files)
    found = dict.fromkeys(
        run for match in sorted(matches, key=natural_key) for run in _runs_at(root / match)
    )
    if not found:
        cause = f"matches {len(matches):,} paths, but no logs" if matches else "matches nothing"
        start = "" if place.is_absolute() else f" (from {Path.cwd()})"
        raise FileNotFoundError(f"The pattern {text} {cause}{start}.")
    # With "**", a run's own files and sub-folders match too.
    return [run for run in found if not any(parent in found for parent in run.parents)]


def _runs_at(match: Path) -> list[Path]:
    try:
        return find_runs(match)
    except ValueError:
        return [match]  # Reading it reports the cause, and the other matches go on.


def _stamp(path: Path) -> Stamp:
    stats = ((file, file.stat()) for file in log_files(path))
    return [(file, stat.st_ino, stat.st_size, stat.st_mtime_ns) for file, stat in stats]
