"""A run folder's three CSV tables."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from nbviz.core.arrays import Floats
from nbviz.core.problems import LogError, LogWarnings, quoted, unreadable
from nbviz.storage import delimited
from nbviz.storage.cells import SPREADSHEET_ADVICE, Columns, select

MAX_BYTES = 2**32
_OVERLAP = 64
"""How many of the bytes that were read are read again, to see that the file is the same."""
_COUNTS = ("step", "length", "id", "segment")
_NEVER_NAN = ("name", "step", "id", "segment")
# What would end a cell or a line, be trimmed, start a spreadsheet's formula or look like an escape.
_UNSAFE = re.compile(
    r"""[\x00-\x1f\x7f-\x9f",;|\ud800-\udfff]|^[\s=+\-@#']|\s$|%(?=[\da-fA-F]{2})"""
)


@dataclass(frozen=True)
class Schema:
    file: str
    columns: tuple[str, ...]

    @property
    def header(self) -> bytes:
        return f"{','.join(self.columns)}\n".encode()

    def lines(self, block: Iterable[Floats], segment: int, name: str | None = None) -> str:
        """Rows that share a segment and a name. ``block`` holds the columns between the two."""
        between = self.columns[name is not None : -1]
        cells = [
            _whole(values) if column in _COUNTS else values.tolist()
            for column, values in zip(between, block, strict=True)
        ]
        lead = "" if name is None else escape(name).replace("%", "%%") + ","
        line = f"{lead}{'%r,' * len(cells)}{segment}\n"
        return "".join([line % row for row in zip(*cells, strict=True)])


def _whole(values: Floats) -> list[float]:
    """An episode's length is NaN where its script logs none."""
    if np.isnan(values).any():
        return [value if value != value else int(value) for value in values.tolist()]
    counts: list[float] = values.astype(np.int64).tolist()
    return counts


EPISODES = Schema("episodes.csv", ("step", "episode_return", "length", "time", "segment"))
METRICS = Schema("metrics.csv", ("name", "step", "time", "value", "segment"))
EVALUATIONS = Schema(
    "evaluations.csv",
    (
        *("step", "time", "return_mean", "return_std", "return_min", "return_max"),
        *("length_mean", "length_std", "id", "segment"),
    ),
)
SCHEMAS = (EPISODES, METRICS, EVALUATIONS)
SET_SCHEMAS = (METRICS, EVALUATIONS)
"""Those of a further evaluation set."""


class Stamp(NamedTuple):
    """Changes whenever a file does."""

    inode: int = 0
    size: int = 0
    modified: int = 0

    @classmethod
    def of(cls, path: Path) -> Stamp:
        try:
            stat = path.stat()
        except FileNotFoundError:
            return cls()
        return cls(stat.st_ino, stat.st_size, stat.st_mtime_ns)


@dataclass
class Rows:
    """All that a table holds, rewound rows too; or all that it has gained since the last read."""

    columns: Columns
    names: Sequence[str] = field(default_factory=list)
    """What the numbers in the column ``name`` stand for."""
    valid_bytes: int | None = 0
    """How much of the file can be appended to; ``None`` if it is not as nbviz writes it."""
    stamp: Stamp = field(default_factory=Stamp)
    """Of the file, just before it was read."""
    last_bytes: bytes = b""
    """The end of the valid ones."""

    @classmethod
    def empty(cls, schema: Schema) -> Rows:
        return cls({name: np.empty(0) for name in schema.columns})

    def text(self, schema: Schema) -> bytes:
        """The table as nbviz would have written it."""
        segments = self.columns["segment"]
        codes = self.columns.get("name", segments)
        numeric = [self.columns[name] for name in schema.columns[:-1] if name != "name"]
        parts = []
        for segment, code in np.unique(np.stack([segments, codes], axis=1), axis=0).astype(int):
            chosen = (segments == segment) & (codes == code)
            name = self.names[code] if schema is METRICS else None
            parts.append(schema.lines((values[chosen] for values in numeric), segment, name))
        return schema.header + "".join(parts).encode()


def escape(name: str) -> str:
    """
    >>> [escape(name) for name in ("train/loss", "win %", "=a,b", "%41")]
    ['train/loss', 'win %', '%3Da%2Cb', '%2541']
    """
    return _UNSAFE.sub(lambda m: "%" + m[0].encode(errors="surrogatepass").hex("%").upper(), name)


def _unescape(cell: str) -> str:
    try:
        return unquote(cell, errors="surrogatepass")
    except UnicodeDecodeError:
        return cell


def read_table(
    folder: Path, schema: Schema, segments: int, notes: LogWarnings, *, ended: bool
) -> Rows:
    """A half-written last line is skipped, with a warning only if the run has ``ended``."""
    path = folder / schema.file
    try:
        stamp = Stamp.of(path)
        if stamp.size > MAX_BYTES:
            raise LogError(
                f"{path} is too large: {stamp.size / 2**30:,.2f} GiB, and the limit for a run's "
                f"table is {MAX_BYTES >> 30} GiB. Read it in chunks with pandas."
            )
        data = path.read_bytes()
    except FileNotFoundError:
        data = b""
    except OSError as error:
        raise unreadable(path, error) from None
    rows = _parse(data, path, schema, segments, notes, ended=ended)
    rows.stamp = stamp
    end = rows.valid_bytes or 0
    rows.last_bytes = data[max(end - _OVERLAP, 0) : end]
    return rows


def read_new_rows(folder: Path, schema: Schema, before: Rows) -> Rows | None:
    """Those appended since ``before`` was read; ``None`` if the file has changed in another way."""
    path = folder / schema.file
    stamp = Stamp.of(path)
    if stamp == before.stamp:
        return replace(before, columns=Rows.empty(schema).columns)
    has_grown = stamp.inode == before.stamp.inode and before.stamp.size < stamp.size <= MAX_BYTES
    if not (before.valid_bytes and has_grown):
        return None
    with path.open("rb") as file:
        file.seek(before.valid_bytes - len(before.last_bytes))
        data = file.read()
    if not data.startswith(before.last_bytes):
        return None
    end = data.rfind(b"\n") + 1
    lines = data[len(before.last_bytes) : end]
    rows = _read_as_written(schema.header + lines, schema)
    if rows is not None:
        rows.valid_bytes = before.valid_bytes + len(lines)
        rows.stamp = stamp
        rows.last_bytes = data[max(end - _OVERLAP, 0) : end]
    return rows


def _parse(
    data: bytes, path: Path, schema: Schema, segments: int, notes: LogWarnings, *, ended: bool
) -> Rows:
    if schema.header.startswith(data):
        whole = data == schema.header
        if ended and not whole:
            notes.add(f"{path} is missing or empty, so its rows are not in the history.")
        return replace(Rows.empty(schema), valid_bytes=len(data) * whole)
    plain = data.replace(b"\r\n", b"\n") if b"\r" in data else data
    if plain.startswith(schema.header):
        end = plain.rfind(b"\n") + 1
        if _is_complete(plain[end:], ",", len(schema.columns), segments):
            plain, end = plain + b"\n", len(plain) + 1
        if (end == len(plain) or not ended) and (rows := _read_as_written(plain[:end], schema)):
            rows.valid_bytes = end if plain is data else None
            return rows
    return _read_as_edited(path, schema, segments, notes)


def _read_as_written(data: bytes, schema: Schema) -> Rows | None:
    import pandas as pd

    if b"\0" in data or b'"' in data or b"\r" in data:
        return None
    if data.count(b",") != data.count(b"\n") * (len(schema.columns) - 1):
        return None
    # From pandas 3.1 on the default is exact, and asking for that is deprecated.
    old = tuple(map(int, re.findall(r"\d+", pd.__version__)[:2])) < (3, 1)
    try:
        frame = pd.read_csv(
            io.BytesIO(data),
            dtype={name: object if name == "name" else "float64" for name in schema.columns},
            keep_default_na=False,
            na_values={name: ["nan"] for name in schema.columns if name not in _NEVER_NAN},
            float_precision="round_trip" if old else None,
            index_col=False,
        )
    except ValueError:
        return None
    names: list[str] = []
    if "name" in frame:
        frame["name"], found = pd.factorize(frame["name"])  # A category would turn "1" into 1.
        names = list(found)
    rows = Rows({name: frame[name].to_numpy(np.float64) for name in schema.columns})
    if any(name != name.strip() or not name for name in names) or not _is_valid(rows.columns).all():
        return None
    rows.names = list(map(_unescape, names))
    return rows


def _read_as_edited(path: Path, schema: Schema, segments: int, notes: LogWarnings) -> Rows:
    """A table that is damaged, or that a spreadsheet or an editor has saved again."""
    data = delimited.read_text(path)
    header = next((h for h in delimited.headers(data) if set(schema.columns) <= set(h.names)), None)
    if header is None:
        raise LogError(
            f"{path} needs the header {schema.header.decode().strip()}, but it begins "
            f"{quoted(data.partition(bytes([10]))[0])}. Put the header back, or use the original."
        )
    names: list[str] = []
    if schema is METRICS:
        body, names = _number_names(data[header.end :], header)
        data = data[: header.end] + body
    table = delimited.read_rows(
        data,
        header,
        path,
        notes,
        keys=schema.columns,
        filled=schema.columns,
        is_complete=lambda line: _is_complete(line, header.separator, len(header.names), segments),
    )
    columns = {name: table[name].to_numpy(np.float64) for name in schema.columns}
    valid = _is_valid(columns)
    if len(valid) > 1 and not valid.any():
        raise LogError(f"{path} has no row with a whole step and segment. {SPREADSHEET_ADVICE}")
    notes.skip(path, int((~valid).sum()), "one whose counts are not whole numbers")
    return Rows(select(columns, valid), names, None)


def _number_names(body: bytes, header: delimited.Header) -> tuple[bytes, list[str]]:
    """Put a number in place of each name, since the tolerant reader reads only numbers."""
    mark, codes = re.escape(header.separator).encode(), dict[str, int]()
    cell = rb' *(?:"[^"\r\n]*"|[^%b"\r\n]*) *' % mark
    before = rb"(?:%b%b){%d}" % (cell, mark, header.names.index("name"))

    def number(match: re.Match[bytes]) -> bytes:
        name = match[2].decode(errors="replace").strip().strip('"').strip()
        if not name or name.startswith("#") or body.startswith(header.line, match.start()):
            return match[0]
        return b"%b%d" % (match[1], codes.setdefault(_unescape(name), len(codes)))

    pattern = rb"(?<![^\r\n])(%b)(%b)(?=%b|[\r\n]|\Z)" % (before, cell, mark)
    return re.sub(pattern, number, body), list(codes)


def _is_valid(columns: Columns) -> NDArray[np.bool_]:
    """Which rows have a finite time and whole counts."""
    good = np.isfinite(columns["time"])
    for name in columns.keys() & _COUNTS:
        values = columns[name]
        values = values if name in _NEVER_NAN else np.where(np.isnan(values), 0, values)
        good &= (values >= 0) & (values < 2**63) & (values == np.floor(values))
    return good


def _is_complete(line: bytes, separator: str, width: int, segments: int) -> bool:
    """Whether a line with no line end is complete: its segment could have no further digit."""
    cells = line.split(separator.encode())
    last = cells[-1].strip(b' "')
    if len(cells) != width or not last.isdigit() or len(last) > 9:
        return False
    return int(last) == 0 or int(last) * 10 >= segments
