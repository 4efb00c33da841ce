"""Logs that hold one JSON object per line."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from pathlib import Path

from nbviz.core.problems import LogError, LogWarnings, quoted
from nbviz.storage.cells import Columns, Labels, check_width, numeric_columns

MAX_CELLS = 100_000_000

_PLAIN = {float, str}


def read_records(data: bytes, path: Path, notes: LogWarnings) -> list[dict[str, object]]:
    """Each line's values, with nested names joined by ``/``. Lists are left out."""
    records, damaged = [], []
    decode = json.JSONDecoder(parse_int=float).decode
    for line in data.splitlines():
        try:
            record = decode(line.decode(errors="replace"))
            if isinstance(record, dict):
                records.append(flat_record(record))
                continue
        except (ValueError, RecursionError):
            pass
        if line.strip():
            damaged.append(line)
    if damaged:
        if not records:
            raise LogError(
                f"{path} is not a log with one JSON object a line: it begins {quoted(damaged[0])}."
            )
        notes.skip(path, len(damaged), f"{quoted(damaged[0])}, which is not a whole JSON object")
    return records


def flat_record(record: dict[str, object]) -> dict[str, object]:
    return record if _PLAIN.issuperset(map(type, record.values())) else dict(_flat(record, ""))


def to_columns(
    records: list[dict[str, object]],
    path: Path,
    notes: LogWarnings,
    essential: Collection[str],
    labels: Labels | None = None,
) -> Columns:
    import pandas as pd

    width = len(set[str]().union(*records))
    check_width(path, width)
    if width * len(records) > MAX_CELLS:
        raise LogError(
            f"{path} has {len(records):,} rows and {width:,} columns, and the limit is "
            f"{MAX_CELLS:,} cells."
        )
    return numeric_columns(pd.DataFrame(records), path, notes, essential, labels)


def _flat(record: dict[str, object], prefix: str) -> Iterator[tuple[str, float | str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}/")
        elif isinstance(value, int | float):
            yield prefix + key, float(value)
        elif isinstance(value, str):
            yield prefix + key, value
