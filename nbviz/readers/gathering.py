"""One history from all the files of another tool's run, with nothing counted twice."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from nbviz.core.history import History
from nbviz.core.internal import internal
from nbviz.core.problems import LogError, Notes, check_size
from nbviz.core.table import Table
from nbviz.readers.arrays import read_evaluations, read_recorder
from nbviz.readers.finding import FoundRun, Kind
from nbviz.readers.monitor import add_workers, read_worker
from nbviz.readers.progress import read_progress
from nbviz.readers.tfevents import Stretch, join_stretches, read_event_file

_T = TypeVar("_T")


def gather(run: FoundRun, notes: Notes) -> History:
    """Raises only if no file of the run can be read. Other failures go into ``notes``."""
    reading = _Reading(run, notes)
    reading.monitors()
    reading.tables()
    reading.arrays()
    reading.events()
    reading.strays()
    return reading.result()


class _Reading:
    def __init__(self, run: FoundRun, notes: Notes) -> None:
        self.run = run
        self.notes = notes
        self.history = History()
        self.failures: list[Exception] = []
        self.any_read = False
        self.of_tune = False
        self.other_runs = ""

    def monitors(self) -> None:
        workers = {
            role: read
            for role, paths in self._by_role(Kind.MONITOR).items()
            if (read := self._each(paths, partial(read_worker, notes=self.notes)))
        }
        # With no other Monitor, "test" is more likely a run's name than a held-out env's.
        training = workers.pop("", None) or workers.pop("test", None)
        if training:
            add_workers(self.history, training, workers, self.notes)
        elif workers:
            path = next(iter(workers.values()))[0].path
            self.notes.add(
                f"Left out {path}: it is an evaluation env's, and no training Monitor gives the "
                "steps of its episodes. Load that file alone to see them."
            )

    def tables(self) -> None:
        for role, paths in self._by_role(Kind.PROGRESS).items():
            # JSON comes first: Tune's CSV lacks the columns that its first result lacked.
            for path in sorted(paths, key=lambda path: path.suffix != ".json"):
                for progress in self._each([path], partial(read_progress, notes=self.notes)):
                    self._add(progress.history, role)
                    self.of_tune |= progress.of_tune
                if self.of_tune:
                    break

    def arrays(self) -> None:
        for file in self.run.files:
            if file.kind is Kind.EVALUATIONS:
                parts = self._each([file.path], partial(read_evaluations, notes=self.notes))
            elif file.kind is Kind.RECORDER:
                parts = self._each([file.path], read_recorder)
            else:
                continue
            for part in parts:
                self._add(part, "")

    def events(self) -> None:
        for role, paths in self._by_role(Kind.EVENTS).items():
            self._add(join_stretches(self._stretches(paths), self.notes), role)

    def strays(self) -> None:
        others = [run.path for run in self.run.strays if not self._add_scalars(run)]
        if others:
            names = ", ".join(str(path.relative_to(self.run.path)) for path in others[:5])
            self.other_runs = (
                f"{self.run.path} also holds other runs, which were left out: {names}"
                f"{', ...' if len(others) > 5 else ''}. Load one, or pass them to nbviz.compare."
            )

    def result(self) -> History:
        if self.failures and not self.any_read:
            if isinstance(self.failures[-1], ModuleNotFoundError):
                raise self.failures[-1]
            causes = [*map(str, self.failures[:5]), self.other_runs]
            if len(self.failures) > 1:
                causes.insert(0, f"No log in {self.run.path} can be read.")
            raise LogError(" ".join(causes).strip())
        if self.other_runs:
            self.notes.add(self.other_runs)
        for failure in self.failures:
            missing = isinstance(failure, ModuleNotFoundError)
            self.notes.add(f"Left out{' the event files' if missing else ''}: {failure}")
        return self.history

    def _add_scalars(self, stray: FoundRun) -> bool:
        """Take in the sub-folders that ``add_scalars`` made: each is named after its only tag."""
        if stray.ours or any(file.kind is not Kind.EVENTS for file in stray.files):
            return False
        for folder in sorted({file.path.parent for file in stray.files}):
            name = folder.relative_to(self.run.path).as_posix()
            stretches = self._stretches([f.path for f in stray.files if f.path.parent == folder])
            tags = {tag for stretch in stretches for tag in stretch.points}
            if len(tags) != 1:
                return False
            tag = tags.pop()
            if not name.replace("/", "_").startswith(tag.replace("/", "_") + "_"):
                return False
            for table in internal(join_stretches(stretches, self.notes)).metrics.values():
                internal(self.history).metrics[f"{tag}/{name[len(tag) + 1 :]}"] = table
        return True

    def _stretches(self, paths: list[Path]) -> list[Stretch]:
        read = partial(read_event_file, notes=self.notes, without_tune=self.of_tune)
        try:
            return [stretch for stretches in self._each(paths, read) for stretch in stretches]
        except ModuleNotFoundError as error:
            if not self.of_tune and not any(isinstance(f, type(error)) for f in self.failures):
                self.failures.append(error)
            return []

    def _by_role(self, kind: Kind) -> dict[str, list[Path]]:
        groups: dict[str, list[Path]] = {}
        for file in self.run.files:
            if file.kind is kind:
                groups.setdefault(file.held_out, []).append(file.path)
        if len(groups) == 1 and all(file.held_out for file in self.run.files):
            return {"": groups.popitem()[1]}  # There is no training to tell them apart from.
        return groups

    def _each(self, paths: Iterable[Path], read: Callable[[Path], _T]) -> list[_T]:
        results = []
        for path in paths:
            try:
                check_size(path)
                results.append(read(path))
                self.any_read = True
            except LogError as error:
                self.failures.append(error)
            except ValueError as error:  # From pandas, on what no check here foresaw.
                self.failures.append(LogError(f"{path} cannot be parsed: {error}"))
            except OSError as error:
                self.failures.append(LogError(f"{path} cannot be read: {error.strerror or error}."))
        return results

    def _add(self, part: History, role: str) -> None:
        """Of two copies of a series the longer stands, and of equals the one read first."""
        metrics = internal(self.history).metrics
        for name, table in internal(part).metrics.items():
            if role and not name.startswith(f"{role}/"):
                name = f"{role}/{name}"
            if name not in metrics or _count(table) > _count(metrics[name]):
                metrics[name] = table
        if len(internal(part).evaluations) > len(internal(self.history).evaluations):
            internal(self.history).evaluations = internal(part).evaluations
        internal(self.history).finished = internal(self.history).finished or internal(part).finished


def _count(table: Table) -> int:
    return int(np.count_nonzero(~np.isnan(table["value"])))
