"""From a path to the history of one run."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from nbviz.core.checks import warn
from nbviz.core.history import History, HistoryData
from nbviz.core.internal import internal, public
from nbviz.core.problems import LogError, LogWarnings
from nbviz.core.text import plural
from nbviz.readers.config import config_of
from nbviz.readers.exports import ProgressReader
from nbviz.readers.finding import FoundRun, reader_for_name, runs_at
from nbviz.readers.merging import FilesByRole, Merger, is_empty
from nbviz.readers.options import TableOptions, run_columns
from nbviz.readers.protocol import Reader
from nbviz.readers.registry import READERS
from nbviz.readers.series import series
from nbviz.readers.tfevents import EventFileReader, merge_add_scalars
from nbviz.readers.trainer_folder import TrainerReader
from nbviz.storage.reading import RunReader


def load(
    path: str | os.PathLike[str],
    *,
    x: str | None = None,
    metric: str | None = None,
    run: Mapping[str, object] | Sequence[str] | None = None,
) -> History:
    """Read the history of one run, from nbviz's own folder or from another tool's logs.

    Several formats in one folder give one history, with nothing counted twice. Damaged rows and
    unreadable files beside good ones are left out, and reported in one warning.

    Args:
        path: A run's folder or one log file: a Monitor log, ``progress.csv``, ``progress.json``,
            ``progress.txt``, Ray Tune's ``result.json``, ``evaluations.npz``, ``recorder.npy``, a
            trainer's ``trainer_state.json``, a TensorBoard event file, or any table or list of
            returns in CSV, JSON, text or ``.npy``.
        x: The column of a table that counts its progress, or ``"rows"``. By default names decide.
        metric: The column or tag that is the return, where the names leave doubt.
        run: Which of a table's runs, as in ``{"seed": 0}``; or ``[]`` if all its rows are one run.

    Raises:
        FileNotFoundError: Nothing is at ``path``.
        ValueError: No log there can be read, or it holds several runs.
    """
    for name, value in (("x", x), ("metric", metric)):
        if not isinstance(value, str | None):
            raise TypeError(f"{name} must be the name of one column, not {value!r:.60}.")
    histories, problems = read_all(path, TableOptions(x, metric, run_columns(run)))
    history = _chosen(histories, run if isinstance(run, Mapping) else {}, path)
    if metric is not None:
        series(history, metric)  # It raises if there is none.
        if metric in internal(history).metrics:
            internal(history).aliases["return"] = metric
    if problems:
        warn(problems)
    return history


def history_of(source: object) -> History | None:
    """That of a run, a history or a path; ``None`` for anything else."""
    if isinstance(source, str | os.PathLike):
        return load(source)
    return history if isinstance(history := getattr(source, "history", source), History) else None


def read_all(
    path: str | os.PathLike[str], options: TableOptions
) -> tuple[list[History], str | None]:
    """The run at ``path``, or each of those in a table; and the warning about them, as text."""
    place = _as_path(path)
    if not place.exists():
        hint = " For a pattern, use nbviz.compare." if set("*?[") & set(str(place)) else ""
        raise FileNotFoundError(f"There is no file or folder at {place}.{hint}")
    runs = runs_at(place)
    if not runs:
        formats = ", ".join(reader.describe() for reader in READERS)
        raise LogError(f"{place} holds no logs. nbviz reads {formats} and its own run folders.")
    if len(runs) > 1:
        raise LogError(
            f"{place} holds {len(runs):,} runs ({_listed(runs, place)}). "
            f"Load one of them, or see them together with nbviz.compare({str(place)!r})."
        )
    run = runs[0]
    is_table = any(isinstance(file.reader, ProgressReader | TrainerReader) for file in run.files)
    if (options.x or options.run) and not (is_table or options.for_curves):
        raise LogError(f"x and run name columns of a table, and {place} is none. Leave them out.")
    if run.is_nbviz:
        reader = RunReader(run.path)
        return [reader.update()], reader.notes.message()
    data, notes = HistoryData(), LogWarnings()
    merger = Merger(data, notes, options)
    _merge(run, merger)
    parts = merger.named if merger.named and is_empty(data) else {"": data} | merger.named
    config = config_of(run, notes)
    for name, part in parts.items():
        part.name, part.config = f"{_name(run.path)} {name}".rstrip(), config | part.config
    return [public(History, part) for part in parts.values()], notes.message()


def _chosen(histories: list[History], wanted: Mapping[str, object], path: object) -> History:
    configs = [internal(history).config for history in histories]
    found = [
        history
        for history, config in zip(histories, configs, strict=True)
        if all(config.get(key) == value for key, value in wanted.items())
    ]
    if len(found) == 1:
        return found[0]
    first = configs[0]
    keys = [key for key in first if key in wanted or any(c.get(key) != first[key] for c in configs)]
    example = {key: first[key] for key in keys}
    fitting = f", and {len(found):,} of them fit run={dict(wanted)!r}" if wanted else ""
    raise LogError(
        f"{path} holds {plural(len(histories), 'run')}{fitting}. Choose one, as with "
        f"run={example!r}, or see them together with nbviz.compare({str(path)!r}). If all its rows "
        "are one run, pass run=[]."
    )


def find_runs(path: str | os.PathLike[str], *, tables: bool = True) -> list[Path]:
    """``path`` if it is one run, or else the runs below it. There may be none.

    Without ``tables``, a folder that holds only loose tables has none.
    """
    return [run.path for run in runs_at(_as_path(path), tables=tables)]


def log_files(path: str | os.PathLike[str]) -> list[Path]:
    """The files that :func:`load` would read, found without parsing them."""
    files: list[Path] = []
    for run in runs_at(_as_path(path)):
        if run.is_nbviz:  # Not its temporary files, which come and go.
            files += sorted([*run.path.glob("nbviz-*.json"), *run.path.glob("*.csv")])
        files += [file.path for part in (run, *run.nested) for file in part.files]
    return files


def _as_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(
            f"path must name one file or folder, but it is {type(path).__name__} {path!r:.60}. "
            "For several runs, use nbviz.compare."
        )
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on "~$book.csv")


def _merge(run: FoundRun, merger: Merger) -> None:
    """Raises only if no file of the run can be read. Other failures become warnings."""
    for reader in READERS:
        if files := _files_by_role(run, reader):
            reader.read(files, merger)
    left_out = [
        nested
        for nested in run.nested
        if not nested.has_only(EventFileReader)
        or not merge_add_scalars(run.path, [file.path for file in nested.files], merger)
    ]
    failures, other_runs = merger.failures, ""
    if left_out:
        other_runs = (
            f"{run.path} also holds other runs, which were left out: "
            f"{_listed(left_out, run.path)}. Load one, or pass them to nbviz.compare."
        )
        merger.notes.add(other_runs)
    if failures and not merger.any_read:
        if isinstance(failures[-1], ModuleNotFoundError):
            raise failures[-1]
        opening = f"No log in {run.path} can be read." if len(failures) > 1 else ""
        raise LogError(" ".join([opening, *map(str, failures[:5]), other_runs]).strip())
    for failure in failures:
        missing = isinstance(failure, ModuleNotFoundError)
        merger.notes.add(f"Left out{' the event files' if missing else ''}: {failure}")


def _files_by_role(run: FoundRun, reader: Reader) -> FilesByRole:
    groups: FilesByRole = {}
    for file in sorted(run.files, key=lambda file: bool(file.role)):
        if file.reader is reader:
            groups.setdefault(file.role, []).append(file.path)
    if len(groups) == 1 and all(file.held_out for file in run.files):
        return {"": groups.popitem()[1]}  # There is no training to tell them apart from.
    return groups


def _listed(runs: list[FoundRun], root: Path) -> str:
    names = ", ".join(str(run.path.relative_to(root)) for run in runs[:5])
    return f"{names}, ..." if len(runs) > 5 else names


def _name(path: Path) -> str:
    """A file with a log's usual name is known by its folder."""
    path = Path(os.path.normpath(path.absolute()))
    if path.is_dir():
        return path.name
    return path.parent.name if reader_for_name(path.name) else path.stem
