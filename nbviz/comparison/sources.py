"""From what a user names to runs. A log is read once for each change."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from nbviz.comparison.patterns import run_paths
from nbviz.comparison.settings import Settings, of_experiment, with_dotted_keys
from nbviz.comparison.table_inputs import RESULTS, GivenRun, ListedRun, from_data
from nbviz.core.history import HasHistory, History, HistoryData, RunStatus
from nbviz.core.internal import internal
from nbviz.core.names import as_unicode
from nbviz.readers.column_names import ENVS
from nbviz.readers.config import read_config
from nbviz.readers.loading import log_files, read_all
from nbviz.readers.options import TableOptions
from nbviz.storage.lock import is_locked
from nbviz.storage.manifest import is_run_folder
from nbviz.storage.reading import RunReader

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

Source: TypeAlias = "str | os.PathLike[str] | History | HasHistory | pd.DataFrame | ArrayLike"
Rows: TypeAlias = list[ListedRun | GivenRun]
"""The runs of one table or array."""
Checked: TypeAlias = str | os.PathLike[str] | History | Rows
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
    place: int | None = None
    """Among the runs of a file that holds several."""
    given: Settings = field(default_factory=dict)
    """Settings from outside its log: a path's ``{key}`` parts, or a table's columns."""

    @property
    def data(self) -> HistoryData | None:
        return None if self.history is None else internal(self.history)

    @property
    def identity(self) -> object:
        return (self.path.resolve(), self.place) if self.path else id(self.history)

    @property
    def status(self) -> RunStatus | None:
        return self.data.status if self.data else None

    @property
    def title(self) -> str:
        return f"The run {self.name}" if self.name else "A run"

    def settings(self, problems: list[str] | None = None) -> Settings:
        """Flat. With ``problems``, those of a run whose log is damaged are read on their own."""
        data = self.data
        config = data.config if data else {}
        if problems is not None and self.path is not None and self.problem is not None:
            try:
                config = config | read_config(self.path)
            except (ValueError, OSError) as error:
                problems.append(str(error))
        own = with_dotted_keys(config)
        # pandas makes 64.0 of 64 in a column with gaps, and the log has it as it was typed.
        own |= {k: v for k, v in self.given.items() if k not in own or not _same(own[k], v)}
        logged = data and ((data.env_info and data.env_info.id) or data.env_id)
        env = logged or next((own[key] for key in ENVS if key in own), None)
        return ({} if env is None else {"env": env}) | own

    def experiment(self) -> Settings:
        """The settings that two seeds of one experiment share."""
        config = self.data.config if self.data else {}
        results = set(RESULTS) - config.keys()
        settings = {k: v for k, v in self.settings().items() if k not in results}
        settings |= {k: config[k] for k in RESULTS if k in config}
        return of_experiment(settings, self.path.name if self.path else None)


class RunCache:
    """The runs read so far. A run whose files are unchanged comes back as the same ``Member``."""

    def __init__(self, options: TableOptions) -> None:
        self._options = options
        self._in_memory: dict[int, Member] = {}
        self._on_disk: dict[Path, list[Member]] = {}
        self._readers: dict[Path, RunReader] = {}
        self._with_settings: dict[tuple[object, ...], tuple[Member, Member]] = {}

    def members(self, source: Checked) -> list[Member]:
        """Raises ``FileNotFoundError`` if the source holds no run."""
        if isinstance(source, History):
            return [self._of_history(source)]
        if isinstance(source, list):
            return [member for row in source for member in self._of_row(row)]
        found = run_paths(os.fspath(source)).items()
        return [self._given(member, keys) for path, keys in found for member in self.read(path)]

    def read(self, path: Path) -> list[Member]:
        """The run at ``path``, or each of those in a file."""
        before = self._on_disk.get(path)
        stamp = None
        try:
            stamp = _stamp(path)  # First, so that a write during the read counts as new.
            if before is not None and before[0].stamp == stamp:
                return before
            histories, problem = self._read_all(path)
            members = []
            for place, history in enumerate(histories):
                data = internal(history)
                member = Member(str(path), history, path, problem, stamp, bool(data.finished))
                if len(histories) > 1:
                    member.place = place
                    member.name += f" ({data.name})"
                members.append(member)
        except (ValueError, OSError) as error:
            # A file that is being rewritten cannot be read for a moment. Its last state is used.
            stale = f"{error} What was read earlier is shown."
            members = [
                replace(old, problem=stale, stamp=stamp, finished=False)
                for old in before or ()
                if old.history is not None
            ] or [Member(str(path), None, path, str(error), stamp)]
        self._on_disk[path] = members
        return members

    def _read_all(self, path: Path) -> tuple[list[History], str | None]:
        """Of nbviz's own folders, only the new rows are read."""
        if not is_run_folder(path):
            return read_all(path, self._options)
        reader = self._readers.setdefault(path, RunReader(path))
        return [reader.update()], reader.notes.message()

    def _of_row(self, row: ListedRun | GivenRun) -> list[Member]:
        if isinstance(row, GivenRun):
            member = self._of_history(row.history)
            member.problem = row.problem
            return [member]
        members = self.members(row.path)
        if len(members) > 1 and row.name is not None:
            members = [m for m in members if m.data and as_unicode(m.data.name or "") == row.name]
            if not members:
                raise FileNotFoundError(f"{row.path} holds no run named {row.name!r}.")
        elif len(members) > 1 and (seed := row.settings.get("seed")) is not None:
            members = [m for m in members if _same(m.settings().get("seed", seed), seed)]
            if not members:
                raise FileNotFoundError(f"{row.path} holds no run with the seed {seed}.")
        return [self._given(member, row.settings) for member in members]

    def _given(self, member: Member, settings: Settings) -> Member:
        if not settings:
            return member
        key = member.path, member.place, repr(settings)
        if key not in self._with_settings or self._with_settings[key][0] is not member:
            self._with_settings[key] = member, replace(member, given=member.given | settings)
        return self._with_settings[key][1]

    def _of_history(self, history: History) -> Member:
        """Another thread may be training it."""
        data = internal(history)
        finished = bool(data.finished)
        tables = [data.episodes, data.evaluations, *data.metrics.values()]
        stamp: Stamp = [(finished, *map(len, tables))]
        known = self._in_memory.get(id(history))
        if known is None or known.stamp != stamp:
            known = Member(data.name or "", history, stamp=stamp, finished=finished)
            self._in_memory[id(history)] = known
        return known


def as_sources(given: object, role: str, options: TableOptions) -> list[Checked]:
    """One source, or nested lists of them, as a flat list."""
    if isinstance(given, HasHistory) and isinstance(given.history, History):
        return [given.history]
    if isinstance(given, str | os.PathLike | History):
        if given == "":
            raise ValueError(f'{role} has an empty path. For the current folder, write ".".')
        return [given]
    if (rows := from_data(given, role, options)) is not None:
        return [rows]
    if isinstance(given, Mapping | bytes) or not isinstance(given, Iterable):
        raise TypeError(
            f"{role} must be a path, a pattern, a Run, a History, a pandas table, an array or a "
            f"list of those, but it has a {type(given).__name__}. For example: "
            "compare({'DQN': 'runs/dqn-*'})."
            + " For columns or rows of points, use pandas.DataFrame."
            * isinstance(given, Mapping)
        )
    items = sorted(given, key=str) if isinstance(given, set | frozenset) else given
    return [source for item in items for source in as_sources(item, role, options)]


def _same(one: object, other: object) -> bool:
    return (one == other) is True  # Not so for an array that a user put in a table's cell.


def _stamp(path: Path) -> Stamp:
    folder = path if path.is_dir() else path.parent
    configs = (folder / name for name in ("params.json", "config.json"))  # They may come later.
    stats = ((file, file.stat()) for file in [*log_files(path), *filter(Path.is_file, configs)])
    sizes: Stamp = [(file, stat.st_ino, stat.st_size, stat.st_mtime_ns) for file, stat in stats]
    return [*sizes, (is_locked(path),)]  # A kill changes no file.
