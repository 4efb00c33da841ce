"""The table in a file of delimited text, JSON or .npy, with its columns as they are named."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nbviz.core import names
from nbviz.core.problems import LogError, LogWarnings, quoted
from nbviz.readers.arrays import read_array
from nbviz.readers.column_names import COUNTS, every
from nbviz.readers.json_tables import read_records, rows_in, to_table
from nbviz.readers.layouts import TENSORBOARD, is_unnamed
from nbviz.storage.cells import is_number
from nbviz.storage.delimited import Header, headers, is_json, read_rows, read_text, unnamed

_SUMMARY_ROW = re.compile(rb'[\s,;"]*(grand )?(totals?|sum|mean|average):?"?[,;\t]', re.IGNORECASE)
_TRAINING_WORDS = re.compile(r"rew|return|score|loss|episode|epoch|eval|train|rollout", re.I)
_ROWS_COMPARED = 20


def read_table(path: Path, notes: LogWarnings, *, of_a_tool: bool) -> pd.DataFrame:
    """A tool's table has a header, and ends each of its lines."""
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            return _from_array(read_array(file, str(path)), path)
    data = read_text(path)
    if (content := None if of_a_tool else _json_document(path, data)) is not None:
        table = _from_json(content, path, notes)
    elif is_json(path, data):
        table = to_table(read_records(data, path, notes), path, notes)
    else:
        table = _from_text(data, path, notes, of_a_tool)
    if not (not of_a_tool if is_unnamed(table) else _is_log(table)):
        first_line = b"".join(data[:400].lstrip().splitlines()[:1])
        raise LogError(
            f"{path} is not a training log: it has no numbers under names such as step, return or "
            f"loss, and begins {quoted(first_line)}."
        )
    return table


def _is_log(table: pd.DataFrame) -> bool:
    """Tells a log from the notes and task lists that are also called "progress"."""
    numbers = list(table.select_dtypes([float, bool]).columns)
    only_numbers = len(numbers) == table.shape[1]
    if every(numbers, COUNTS):
        return only_numbers or len(numbers) > 1
    if any(map(_TRAINING_WORDS.search, numbers)) or any(map(names.meaning, numbers)):
        return len(table) > 0
    return only_numbers and len(table) > 1


def _from_array(array: Any, path: Path) -> pd.DataFrame:
    if array.ndim and array.size == max(array.shape):
        array = array.reshape(-1, 1)
    if array.ndim != 2 or not array.shape[1]:
        raise LogError(
            f"{path} holds an array of shape {array.shape}, and a list of returns has one "
            "dimension. Pass nbviz.compare the part that you mean, as an array of runs by points."
        )
    is_download = array.shape[1] == 3 and (array[:, 0] > 1e9).any()  # It has Unix times.
    return pd.DataFrame(array, columns=TENSORBOARD if is_download else unnamed(array.shape[1]))


def _json_document(path: Path, data: bytes) -> Any:
    """The content of a file that is one JSON value, and not JSON lines or a printed list."""
    try:
        content = json.loads(data, parse_int=float)
    except (ValueError, RecursionError) as error:
        if path.suffix == ".json" and re.match(rb"\s*(\[|\{\s*\n)", data):
            problem = f"{path} is not whole JSON ({error}). If its run is writing it, try again."
            raise LogError(problem) from None
        return None
    return content if isinstance(content, dict | list) else None


def _from_json(content: Any, path: Path, notes: LogWarnings) -> pd.DataFrame:
    is_line = path.suffix.lower() != ".json"
    if isinstance(content, dict):
        content = [content] if is_line else rows_in(content, path, notes)
    if content and all(isinstance(row, dict) for row in content):
        return to_table(content, path, notes)
    try:
        array = np.array(content, np.float64)
    except (ValueError, TypeError):
        raise LogError(
            f"{path} is not a log: its list holds neither numbers, nor rows of equal length, nor "
            f"objects. It begins {quoted(content[0])}."
        ) from None
    return _from_array(array, path)


def _from_text(data: bytes, path: Path, notes: LogWarnings, of_a_tool: bool) -> pd.DataFrame:
    data = _with_commas(data)
    start = max(data.rstrip().rfind(b"\n"), 0)
    if start and _SUMMARY_ROW.match(last := data[start:].strip()):
        notes.skip(path, 1, f"{quoted(last)}, which sums up the others")
        data = data[: start + 1]
    if not of_a_tool and _ends_whole(data):
        data += b"\n"
    header = _header(data, path)
    # With no header, a column that was left out would let another pass for it.
    cells = [] if header.line else next(headers(data[header.start :])).names
    numbers = [name for name, cell in zip(header.names, cells, strict=False) if is_number(cell)]
    keys = every(header.names, COUNTS)[:1]
    return read_rows(data, header, path, notes, keys=keys, essential=numbers)


def _with_commas(data: bytes) -> bytes:
    """For numbers that were printed as lists, or parted by spaces alone."""
    if re.match(rb"\s*[\[(]", data):
        is_one_list = data.count(b"[") == 1
        data = re.sub(rb"np\.\w+\(|[][()]", b"", data) + b"\n"
        data = re.sub(rb"[\s,]+", b"\n", data) if is_one_list else data
    for line in islice(headers(data), 2):
        cells = line.names[0].split() if len(line.names) == 1 else []
        if len(cells) > 1 and all(map(is_number, cells)):
            return re.sub(rb"(?<=\S) +(?=\S)", b",", data)
    return data


def _ends_whole(data: bytes) -> bool:
    """Exports often lack the last line end. A number that was cut is shorter than those above."""
    lines = data[-65536:].splitlines()[1:][-_ROWS_COMPARED:]
    if not lines or data.endswith(b'"'):
        return not lines or lines[-1].count(b'"') % 2 == 0
    cells = [re.split(rb"[,;\t| ]", one.rstrip(b" "))[-1].lstrip(b"-") for one in lines]
    return len(cells) > 1 and len(cells[-1]) >= min(map(len, cells[:-1]))


def _header(data: bytes, path: Path) -> Header:
    """A table with none gets the names in a comment, as ``numpy.savetxt`` writes them, or ours."""
    lines = [line for line in headers(data) if any(line.names)]
    if not lines:
        raise LogError(f"{path} has no header: its first lines are blank, or comments.")
    width = max(place for line in lines for place, cell in enumerate(line.names, 1) if cell)
    if lines[0].names == ["", *map(str, range(width - 1))]:  # pandas' index, and its own numbers.
        return replace(lines[0], names=unnamed(2) if width == 2 else ["", *unnamed(width - 1)])
    for line in lines:
        if every(line.names, COUNTS) and not is_number(line.names[0]):
            return line
    # A title above the table has one cell.
    first = next(n for n in lines if width == 1 or is_number(n.names[0]) or any(n.names[1:]))
    if not any(map(is_number, first.names)):
        return first
    width = min(width, len(first.names))
    above = b"".join(data[: first.start].strip().splitlines()[-1:]).decode(errors="replace")
    titles = re.split(r"[\s,;]+", above.strip("#, ")) if above.startswith("#") else []
    own = titles if len(set(titles)) == len(titles) == width > 1 else unnamed(width)
    return Header(own, first.separator, b"", first.start, first.start)
