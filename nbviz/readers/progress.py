"""Progress tables of SB3, baselines, Spinning Up, RLlib and Ray Tune: one row per report."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from pathlib import Path

from nbviz.core.history import HistoryData
from nbviz.core.problems import LogError, LogWarnings, quoted
from nbviz.readers import column_names
from nbviz.readers.axes import row_count
from nbviz.readers.jsonlines import read_records, to_columns
from nbviz.readers.merging import FilesByRole, Merger
from nbviz.readers.protocol import Match, Reader
from nbviz.readers.tables import from_columns, is_tune_table
from nbviz.storage.cells import Columns, Labels
from nbviz.storage.delimited import headers, is_json, read_rows, read_text

_TRAINING_WORDS = re.compile(r"rew|return|loss|episode|epoch|eval|train|rollout", re.IGNORECASE)


class ProgressReader(Reader):
    patterns = ("progress.csv", "progress.json", "progress.txt", "result.json")

    def read(self, files: FilesByRole, merger: Merger) -> None:
        for role, paths in files.items():
            # JSON comes first: Tune's CSV lacks the columns that its first result lacked.
            for path in sorted(paths, key=lambda path: path.suffix != ".json"):
                for history, is_tune_trial in merger.parse_each([path], _parse):
                    merger.add(history, role)
                    merger.is_tune_trial |= is_tune_trial
                if merger.is_tune_trial:
                    break

    def match_name(self, name: str, siblings: Collection[str]) -> Match:
        if name == "result.json" and not {"params.json", "progress.csv"} & set(siblings):
            return Match.MAYBE  # Many scripts write one; only Tune's is a log.
        return super().match_name(name, siblings)


def _parse(path: Path, notes: LogWarnings) -> tuple[HistoryData, bool]:
    """A file's history, and whether Ray Tune wrote it."""
    columns, labels = read_table(read_text(path), path, notes)
    return from_columns(columns, labels, path, notes), is_tune_table(columns)


def read_table(
    data: bytes,
    path: Path,
    notes: LogWarnings,
    is_complete: Callable[[bytes], bool] = lambda line: False,
) -> tuple[Columns, Labels]:
    """The columns of delimited text under a header, or of JSON lines."""
    labels = Labels()
    if is_json(path, data):
        names, columns = _json_columns(data, path, notes, labels)
    else:
        names, columns = _text_columns(data, path, notes, labels, is_complete)
    if not _is_training_log(names, {k: v for k, v in columns.items() if k not in labels}):
        first_line = b"".join(data[:400].lstrip().splitlines()[:1])
        raise LogError(
            f"{path} is not a training log: it has no numbers under names such as step, return or "
            f"loss, and begins {quoted(first_line)}."
        )
    return columns, labels


def _text_columns(
    data: bytes,
    path: Path,
    notes: LogWarnings,
    labels: Labels,
    is_complete: Callable[[bytes], bool],
) -> tuple[list[str], Columns]:
    candidates = list(headers(data))
    if not candidates:
        raise LogError(f"{path} has no header: its first lines are blank, or comments.")
    # A title above the table has fewer cells than the header.
    header = next((line for line in candidates if _step(line.names)), None) or next(
        (line for line in candidates if sum(map(_is_name, line.names)) > 1), candidates[0]
    )
    names = [name for name in header.names if name]
    if not any(map(_is_name, names)):
        raise LogError(f"{path} has no header that names its columns: it begins {quoted(data)}.")

    return names, read_rows(
        data, header, path, notes, essential=_step(names), is_complete=is_complete, labels=labels
    )


def _json_columns(
    data: bytes, path: Path, notes: LogWarnings, labels: Labels
) -> tuple[list[str], Columns]:
    records = read_records(data, path, notes)
    names = list(dict.fromkeys(name for record in records for name in record))
    if path.name == "result.json" and not _step(names):
        raise LogError(f"{path} is not Ray Tune's result.json: it has no training_iteration.")
    return names, to_columns(records, path, notes, _step(names), labels)


def _is_training_log(names: list[str], columns: Columns) -> bool:
    """Tells a log from the notes and task lists that are also called "progress"."""
    rows = row_count(columns)
    only_numbers = len(columns) == len(names)
    if _step(list(columns)):
        return only_numbers or len(columns) > 1
    if any(map(_TRAINING_WORDS.search, columns)) or column_names.returns(columns):
        return rows > 0
    return only_numbers and rows > 1


def _is_name(cell: str) -> bool:
    return bool(re.search(r"[^\d\s.,eE+-]", cell))


def _step(names: list[str]) -> list[str]:
    """The likeliest x, if there is one."""
    return column_names.every(names, column_names.COUNTS)[:1]
