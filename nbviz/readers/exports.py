"""Tables and lists that people export or write themselves, as text, JSON or .npy."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from nbviz.core.history import HistoryData
from nbviz.core.problems import LogError, LogWarnings, quoted
from nbviz.readers import column_names, lists
from nbviz.readers.arrays import read_array
from nbviz.readers.jsonlines import flat_record, to_columns
from nbviz.readers.merging import FilesByRole, Merger
from nbviz.readers.progress import read_table
from nbviz.readers.protocol import Match, Reader
from nbviz.readers.recorder import is_recorder, parse_recorder
from nbviz.readers.tables import from_columns
from nbviz.storage.cells import Columns, Labels
from nbviz.storage.delimited import headers, is_json, read_text

TRAINER_STATE = "trainer_state.json"
SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".npy", ".log", ".dat")
_TENSORBOARD = ("Wall time", "Step", "Value")
_TAG_IN_NAME = re.compile(r"run[-_].*[-_]tag[-_](.+?)(?: \(\d+\))?")
_ROWS_COMPARED = 20


class ExportReader(Reader):
    patterns = (
        *("metrics.csv", "metrics.jsonl", "scores.jsonl", TRAINER_STATE, "wandb-history.jsonl"),
    )  # fmt: skip
    is_last_resort = True

    def read(self, files: FilesByRole, merger: Merger) -> None:
        merger.add_files(files, _parse)

    def match_name(self, name: str, siblings: Collection[str]) -> Match:
        return Match.MAYBE if super().match_name(name, siblings) else Match.NO

    def match_content(self, path: Path, head: bytes) -> Match:
        if path.suffix.lower() == ".log":  # Keras's CSVLogger, and not a program's output.
            return Match.MAYBE if looks_like_log(path, head) else Match.NO
        return Match.MAYBE if path.suffix.lower() in SUFFIXES else Match.NO

    def describe(self) -> str:
        return "tables and lists in CSV, JSON, text or .npy files"


def looks_like_log(path: Path, head: bytes) -> bool:
    """Whether a file that nobody named is a log, and not some other table or array."""
    head = head.removeprefix(b"\xef\xbb\xbf")
    if re.match(rb"\s*\[\s*\[\s*1\d{9}\.?\d*\s*,", head):  # TensorBoard's JSON.
        return True
    if path.suffix.lower() == ".npy" or lists.numbers_in(b"".join(head.splitlines()[:1])[:8]):
        return column_names.mentions_return(path.stem)
    if path.suffix.lower() == ".json":  # Its keys may as well be those of settings.
        return column_names.mentions_return(path.stem) and b"[" in head
    if is_json(path, head):
        found = [key.decode(errors="replace") for key in re.findall(rb'"([^"]+)"\s*:', head)]
    else:
        found = next((line.names for line in headers(head)), [])
    has_x = len(found) > 1 and column_names.pick(found, column_names.COUNTS)
    return bool(has_x or column_names.returns(found))


def _parse(path: Path, notes: LogWarnings) -> HistoryData:
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            array = read_array(file, str(path))
        if is_recorder(array):
            return parse_recorder(path, notes)
        return lists.from_array(array, path, notes)
    data = read_text(path)
    if (content := _json_document(path, data)) is not None:
        return _from_json(content, path, notes)
    if (bare := _bare_numbers(data, path, notes)) is not None:
        return bare
    data = _with_commas(data)
    columns, labels = read_table(data, path, notes, lambda line: _is_whole(line, data))
    return _from_table(columns, labels, path, notes)


def _from_table(columns: Columns, labels: Labels, path: Path, notes: LogWarnings) -> HistoryData:
    """TensorBoard's download has its tag only in the file's name, if there."""
    tag = _TAG_IN_NAME.fullmatch(path.stem) if set(columns) == set(_TENSORBOARD) else None
    history = from_columns(columns, labels, path, notes)
    if tag and "Value" in history.metrics:
        history.metrics[tag[1]] = history.metrics["Value"]
        history.y_label = None if column_names.returns([tag[1]]) else tag[1]
    return history


def _json_document(path: Path, data: bytes) -> Any:
    """The content of a file that is one JSON value with lists in it, and not JSON lines."""
    if data[:100].lstrip()[:1] not in (b"[", b"{"):
        return None
    try:
        content = json.loads(data, parse_int=float)
    except (ValueError, RecursionError) as error:
        if path.name == TRAINER_STATE or (path.suffix == ".json" and data.lstrip()[:1] == b"["):
            raise LogError(
                f"{path} is not whole JSON ({error}). If its run is writing it, try again."
            ) from None
        return None
    is_line = isinstance(content, dict) and path.suffix.lower() != ".json"
    return None if is_line else content


def _from_json(content: Any, path: Path, notes: LogWarnings) -> HistoryData:
    is_trainer = isinstance(content, dict) and isinstance(content.get("log_history"), list)
    if is_trainer:
        content = content["log_history"]
    elif isinstance(content, dict):
        content = _rows_of_lists(content, path, notes)
    if all(isinstance(row, dict) for row in content):
        records, labels = [flat_record(row) for row in content], Labels()
        columns = to_columns(records, path, notes, (), labels)
        history = _from_table(columns, labels, path, notes)
        if is_trainer:
            history.x_label = "optimizer steps"
        return history
    try:
        array = np.array(content, dtype=np.float64)
    except (ValueError, TypeError):
        raise LogError(
            f"{path} is not a log: its list holds neither numbers, nor rows of equal length, nor "
            f"objects. It begins {quoted(content[0])}."
        ) from None
    if array.shape[1:] == (3,) and (array[:, 0] > 1e9).any():  # A Unix time.
        return _from_table(dict(zip(_TENSORBOARD, array.T, strict=True)), {}, path, notes)
    return lists.from_array(array, path, notes)


def _rows_of_lists(content: dict[str, Any], path: Path, notes: LogWarnings) -> list[Any]:
    """Such as ``{"reward": [...], "loss": [...]}``, or Keras's history."""
    columns = {name: one for name, one in content.items() if isinstance(one, list) and one}
    if len(columns) == 1 and isinstance((only := next(iter(columns.values())))[0], dict):
        return only
    columns = {name: one for name, one in columns.items() if isinstance(one[0], float | None)}
    if not columns:
        if column_names.pick(content, column_names.COUNTS):  # JSON lines, with one line so far.
            return [content]
        raise LogError(f"{path} is not a training log: it has no list of numbers or of rows.")
    first = next(iter(column_names.returns(columns)), None)
    size = len(columns[first]) if first else max(map(len, columns.values()))
    if others := [name for name, values in columns.items() if len(values) != size]:
        notes.add(
            f"Left out {', '.join(map(repr, others))} of {path}: only lists of {size:,} values can "
            "be matched to its rows."
        )
    kept = {name: values for name, values in columns.items() if name not in others}
    return [dict(zip(kept, row, strict=True)) for row in zip(*kept.values(), strict=True)]


def _bare_numbers(data: bytes, path: Path, notes: LogWarnings) -> HistoryData | None:
    """A file with no header, or with one in a comment, as ``numpy.savetxt`` writes it."""
    lines = [line for line in data.splitlines() if line.strip(b' \t,;"')]
    if lines[:1] == [b",0"]:  # pandas' header for an index and a column with no name.
        del lines[0]
    body = [line for line in lines if not re.match(rb'"?(#(?![A-Z#])|sep=)', line)]
    if not body or lists.numbers_in(body[0]) is None:
        return None
    rows = [lists.numbers_in(line) for line in body]
    if body[0].lstrip()[:1] == b"[" and data.count(b"[") == 1 and all(rows):  # A printed array.
        rows = [[number] for row in rows for number in row or ()]
    width = Counter(len(row) for row in rows if row).most_common(1)[0][0]
    bad = [line for line, row in zip(body, rows, strict=False) if not row or len(row) != width]
    if len(bad) > len(body) / 4:
        raise LogError(
            f"{path} has no header, and its lines are not alike: see {quoted(body[0])} and "
            f"{quoted(bad[-1] if bad[-1] != body[0] else body[-1])}. Write one plain number a line."
        )
    if len(body) > 1 and not data.endswith((b"\n", b"\r")) and not _is_whole(body[-1], data):
        notes.skip(path, 1, f"{quoted(body[-1])}, the last line, which may be half-written")
        rows.pop()
    notes.skip(path, len(bad), f"{quoted(bad[0]) if bad else ''}, which is not like the others")
    array = np.array([row if row and len(row) == width else [np.nan] * width for row in rows])
    above = lines[: lines.index(body[0])]
    titles = re.split(r"[\s,;]+", above[-1].decode(errors="replace").strip("# ")) if above else []
    if width > 1:
        array = array[~np.isnan(array).all(axis=1)]
        if len(set(titles)) == len(titles) == width:
            return from_columns(dict(zip(titles, array.T, strict=True)), {}, path, notes)
    return lists.from_array(array, path, notes)


def _with_commas(data: bytes) -> bytes:
    """A table whose columns are parted by spaces alone."""
    first, second, *_ = [*data[:65536].splitlines(), b"", b""]
    spaced = not re.search(rb"[,;\t|{]", first + second) and len(first.split()) > 1
    if spaced and len(lists.numbers_in(second) or ()) == len(first.split()):
        return re.sub(rb"(?<=\S) +(?=\S)", b",", data)
    return data


def _is_whole(line: bytes, data: bytes) -> bool:
    """Exports often lack the last line end. A number that was cut is shorter than those above."""
    if line.endswith(b'"'):
        return line.count(b'"') % 2 == 0
    lines = data[-65536:].splitlines()[1:][-_ROWS_COMPARED:]
    cells = [re.split(rb"[,;\t| ]", one.rstrip(b" "))[-1].lstrip(b"-") for one in lines]
    return len(cells) > 1 and len(cells[-1]) >= min(map(len, cells[:-1]))
