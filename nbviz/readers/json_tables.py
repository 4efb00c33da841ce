"""The table in JSON lines, or in one JSON value."""

from __future__ import annotations

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from nbviz.core import names
from nbviz.core.problems import LogError, LogWarnings, quoted
from nbviz.readers.column_names import COUNTS, every
from nbviz.storage.cells import check_width, cleaned, is_number


def read_records(data: bytes, path: Path, notes: LogWarnings) -> list[dict[str, Any]]:
    records, damaged = [], []
    decode = json.JSONDecoder(parse_int=float).decode
    for line in filter(bytes.strip, data.splitlines()):
        try:
            record = decode(line.decode(errors="replace"))
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            records.append(record)
        else:
            damaged.append(line)
    if damaged and not records:
        raise LogError(
            f"{path} is not a log with one JSON object a line: it begins {quoted(data)}."
        )
    if damaged:
        notes.skip(path, len(damaged), f"{quoted(damaged[0])}, which is not a whole JSON object")
    return records


def to_table(
    records: list[dict[str, Any]], path: Path, notes: LogWarnings, keys: Collection[str] = ()
) -> pd.DataFrame:
    """Nested names are joined by ``/``, and lists are left out."""
    check_width(path, len(set[str]().union(*records)), len(records))
    table = pd.json_normalize(records, sep="/")
    mixed = [name for name in table.columns if table[name].dtype == object]
    table[mixed] = table[mixed].map(lambda cell: None if isinstance(cell, list) else cell)
    return cleaned(table, path, notes, keys or every(table.columns, COUNTS)[:1])


def rows_in(content: dict[str, Any], path: Path, notes: LogWarnings) -> list[Any]:
    """Of a dict of lists, a dict around a list of rows, or any form of pandas' ``to_json``."""
    columns = {name: values for name, one in content.items() if (values := _as_list(one))}
    if "columns" in columns and "data" in columns:
        table = pd.DataFrame(columns["data"], columns=columns["columns"])
        return table.rename(columns=str).to_dict("records")
    lists = filter(None, [_as_list(content), *columns.values()])
    if len(tables := [rows for rows in lists if isinstance(rows[0], dict)]) == 1:
        return tables[0]
    numbers = [name for name, one in columns.items() if one[0] is None or is_number(str(one[0]))]
    if not numbers:
        return [content]  # JSON lines, with one line so far.
    size = max(len(columns[name]) for name in names.likeliest(numbers, "return") or numbers)
    if others := [name for name in numbers if len(columns[name]) != size]:
        notes.add(
            f"Left out {', '.join(map(repr, others))} of {path}: only lists of {size:,} values can "
            "be matched to its rows."
        )
    kept = {name: values for name, values in columns.items() if len(values) == size}
    return pd.DataFrame(kept).to_dict("records")


def _as_list(value: object) -> list[Any]:
    """pandas writes a list as a dict by the numbers of its rows."""
    if isinstance(value, dict) and all(key.isdecimal() for key in value):
        return [value[key] for key in sorted(value, key=int)]
    return value if isinstance(value, list) else []
