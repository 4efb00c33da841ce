"""A table of runs, to filter and to hand to ``compare``."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nbviz.comparison.patterns import run_paths
from nbviz.comparison.settings import Settings
from nbviz.comparison.table_inputs import RESULTS
from nbviz.core import checks
from nbviz.core.config import flattened
from nbviz.core.internal import internal
from nbviz.core.names import as_unicode
from nbviz.core.problems import LogWarnings
from nbviz.readers.loading import read_all
from nbviz.readers.options import TableOptions, run_columns
from nbviz.readers.results import results_of
from nbviz.storage.manifest import Manifest, Status, is_run_folder
from nbviz.storage.settings import read_settings
from nbviz.storage.status import status_of

if TYPE_CHECKING:
    import pandas as pd


def runs(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    x: str | None = None,
    run: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """A pandas table with a row for each run. :func:`compare` takes it, filtered or not.

    The columns are ``path``, ``name``, ``status``, ``steps``, ``final``, ``best``, ``final_window``
    and one for each setting, with dots in the names of nested ones. ``final`` is the mean of the
    last ``final_window`` returns and ``best`` the highest such mean, as in a comparison's table.
    No curve is read for a run of nbviz's own that has ended.

    Args:
        paths: A folder of runs, a pattern, a run, or a list of those. A ``{key}`` in a pattern
            matches as ``*`` does, and becomes a column.
        x: The column that counts a table's progress, where its names leave doubt.
        run: The columns that tell a table's runs apart, where its names leave doubt.
    """
    import pandas as pd

    found: dict[str, tuple[Path, Settings]] = {}
    for text in _as_texts(paths):
        for path, keys in run_paths(text).items():
            found.setdefault(os.path.realpath(path), (path, keys))
    notes = LogWarnings()
    options = TableOptions(x, run=run_columns(run), for_curves=True)
    places = []
    rows = []
    for path, keys in found.values():
        for results, config in _read(path, options, notes):
            settings = (flattened(config) | keys).items()
            row = dict(zip(RESULTS[1:], results, strict=True))
            row |= {f"config.{k}" if k in RESULTS else k: v for k, v in settings}
            rows.append({as_unicode(key): _as_cell(value) for key, value in row.items()})
            places.append(str(path))
    if message := notes.message():
        checks.warn(f"This table of runs lacks some data.\n{message}")
    table = pd.DataFrame(rows, columns=None if rows else list(RESULTS[1:]))
    # A path must stay exact, and pandas's own type for text refuses its stray bytes.
    table.insert(0, "path", pd.Series(places, dtype=object))
    return table


def _as_cell(value: object) -> object:
    return as_unicode(value) if isinstance(value, str) else value


def _as_texts(paths: object) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        if paths == "":
            raise ValueError('paths has an empty path. For the current folder, write ".".')
        return [os.fspath(paths)]
    if (
        isinstance(paths, Iterable)
        and not isinstance(paths, bytes)
        and not hasattr(paths, "columns")
    ):
        return [text for path in paths for text in _as_texts(path)]
    raise TypeError(
        f"paths must be a folder, a pattern or a list of those, but it has a {type(paths).__name__}"
        ". To list a run, give it a directory=. compare takes runs that are only in memory."
    )


def _read(
    path: Path, options: TableOptions, notes: LogWarnings
) -> list[tuple[tuple[object, ...], Settings]]:
    """For each run there: its name, status, steps and scores; and its config."""
    try:
        if is_run_folder(path):
            manifest = Manifest.read(path)
            status = Status.read(path)
            current = status and status.segment == len(manifest.rewinds) - 1
            if status and current and status.finished and status.results is not None:
                name = manifest.name or path.absolute().name
                scores = (math.nan if one is None else one for one in status.results)
                results = name, status_of(path, manifest), status.step, *scores
                return [(results, read_settings(path, notes)[0])]
        histories, problem = read_all(path, options)
    except (ValueError, OSError) as error:
        notes.add(str(error))
        return [((path.name, None, 0, math.nan, math.nan, 0), {})]
    if problem:
        notes.add(problem)
    rows: list[tuple[tuple[object, ...], Settings]] = []
    for history in histories:
        data = internal(history)
        status = Status.read(path) if path.is_dir() else None
        tables = filter(len, [data.episodes, data.evaluations, *data.metrics.values()])
        ends = [status.step if status else 0, *(table["step"].max() for table in tables)]
        steps = round(max(filter(math.isfinite, ends)))
        scores = (math.nan if one is None else one for one in results_of(history))
        rows.append(((data.name, data.status, steps, *scores), data.config))
    return rows
