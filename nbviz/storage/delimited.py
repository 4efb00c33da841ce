"""Tables of delimited text, as loggers write them and as spreadsheets save them again."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nbviz.core.problems import LogError, LogWarnings, quoted
from nbviz.storage.cells import SPREADSHEET_ADVICE, check_width, cleaned

if TYPE_CHECKING:
    import pandas as pd

_SEPARATORS = ",\t;|"
_HEAD_BYTES = 2**20
_HEAD_LINES = 20
_LINE = re.compile(rb"([^\r\n]*)(?:\r*\n|\r|\Z)")
_ONE_QUOTED_CELL = re.compile(rb'"(?=.*[,\t])(?:[^"]|"")*+"[,;]*')
_DECIMAL_COMMAS = re.compile(rb"[-+\d,eE]++(?:[\t;][-+\d,eE]*+)++")
_COMMENT = rb"#(?![A-Z#])"  # Not a spreadsheet's #N/A or ####, which stand for lost values.
_NO_DATA = re.compile(rb'[\s,;|"]*\Z|"?(?:%b|sep=)' % _COMMENT)


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    line: bytes
    start: int
    end: int


def read_text(path: Path) -> bytes:
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if b"\0" in data[:16]:
        raise LogError(
            f"{path} is not UTF-8 text: it is binary, or UTF-16. If it went through a spreadsheet, "
            'save it as "CSV UTF-8".'
        )
    lines = data[:4096].splitlines()[:3]
    if len(lines) > 1 and all(map(_ONE_QUOTED_CELL.fullmatch, lines)):
        raise LogError(
            f"{path} has each line in one quoted cell, as from a spreadsheet that opened it "
            "with the wrong separator. Use the original log, or split the text into columns."
        )
    return data


def is_json(path: Path, data: bytes) -> bool:
    return path.suffix.lower() in (".json", ".jsonl", ".ndjson") or data[:100].lstrip()[:1] == b"{"


def headers(data: bytes) -> Iterator[Header]:
    """Each of the first lines, read as a header. Blank lines and comments are skipped."""
    for _, match in zip(range(_HEAD_LINES), _LINE.finditer(data, 0, _HEAD_BYTES), strict=False):
        if not _NO_DATA.match(line := match[1]):
            text = line.decode(errors="replace")
            # Between numbers with decimal commas, a semicolon or a tab is the rarer mark.
            marks = "\t;" if _DECIMAL_COMMAS.fullmatch(line) else _SEPARATORS
            separator = max(marks, key=text.count)
            try:
                cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            yield Header([cell.strip() for cell in cells], separator, line, *match.span())


def read_rows(
    data: bytes,
    header: Header,
    path: Path,
    notes: LogWarnings,
    *,
    keys: Collection[str],
    essential: Collection[str] = (),
    filled: Collection[str] = (),
    is_complete: Callable[[bytes], bool] = lambda line: False,
) -> pd.DataFrame:
    """The table under a header, as :func:`cleaned` gives it.

    A row must have a cell in each ``filled`` column. A last line with no line end may have been
    cut within a number, so it is read only if ``is_complete`` says so.
    """
    check_width(path, len(header.names))
    for name, count in Counter(filter(None, header.names)).items():
        if count > 1:
            raise LogError(f"{path} has two columns named {quoted(name)}. Rename or remove one.")
    _count_skipped(data[: header.start], header, path, notes, "above the header")
    end = max(data.rfind(b"\n"), header.end - 1)
    end = max(data.rfind(b"\r", max(end, 0)), end) + 1
    if tail := data[end:]:
        if tail[-5:].lower().endswith((b"true", b"false")) or is_complete(tail):
            data += b"\n"
        else:
            cause = "the last line, which may be half-written (if it is whole, add a line end)"
            _count_skipped(tail, header, path, notes, cause)
            data = data[:end]
    table = _read_clean(data, header)
    if table is None:
        table = _read_damaged(data[header.end :], header, path, notes, filled)
        table = cleaned(table, path, notes, keys, essential)
    return table


def unnamed(columns: int) -> list[str]:
    """The names of the columns of a table that has no header."""
    return [f"column_{number + 1}" for number in range(columns)]


def _read_clean(data: bytes, header: Header) -> pd.DataFrame | None:
    """The fast way, for a table with a plain number in every cell."""
    import pandas as pd

    if data.find(b"\0", header.end) >= 0 or data.find(b'"', header.end) >= 0:
        return None
    stream = io.BytesIO(data)
    stream.seek(header.end)
    try:
        frame = pd.read_csv(
            stream, sep=header.separator, header=None, dtype=np.float64, na_filter=False
        )
    except ValueError:
        return None
    if frame.shape[1] != len(header.names):
        return None
    frame.columns = pd.Index(header.names)
    return frame.drop(columns="") if "" in header.names else frame


def _read_damaged(
    body: bytes, header: Header, path: Path, notes: LogWarnings, filled: Collection[str]
) -> pd.DataFrame:
    import pandas as pd

    body = body.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    kept, position = [], 0
    for rows in _good_rows(header, filled).finditer(body):
        _count_skipped(body[position : rows.start()], header, path, notes)
        kept.append(rows[0])
        position = rows.end()
    _count_skipped(body[position:], header, path, notes)
    places = {i: name for i, name in enumerate(header.names) if name}
    if not kept:
        return pd.DataFrame(columns=list(places.values()), dtype=float)
    body = b"".join(kept)
    frame = pd.read_csv(
        io.BytesIO(body),
        sep=header.separator,
        header=None,
        usecols=list(places),
        decimal=_decimal_mark(body, header, path),
        keep_default_na=False,  # pandas would take a spreadsheet's #N/A for a logged NaN.
        na_values=["", "nan"],
        skipinitialspace=True,
        encoding_errors="replace",
        low_memory=False,
    )
    return frame.rename(columns=places)


def _good_rows(header: Header, filled: Collection[str]) -> re.Pattern[bytes]:
    """Matches consecutive rows that have the header's cells.

    pandas would pad a short row, and let one unclosed quotation mark swallow the rows after it.
    """
    mark = re.escape(header.separator)
    cell = rf' *+(?:"(?:[^"\0]++|"")*+" *+|[^{mark}"\n\0][^{mark}\n\0]*+)'
    names = header.names[: max(i for i, name in enumerate(header.names) if name) + 1]
    leading = max((i + 1 for i, name in enumerate(names) if name in filled), default=1)
    row = mark.join(cell if name in filled else f"(?:{cell}| *+)" for name in names[:leading])
    row += f"(?:{mark}(?:{cell}| *+)){{{len(names) - leading}}}"
    no_data = [_COMMENT, rb"[\t ,;|]*\n", re.escape(header.line) + b"\n"]
    return re.compile(
        rb'^(?:(?!%b)%b(?:[%b ]|"")*+\n)++' % (b"|".join(no_data), row.encode(), mark.encode()),
        re.MULTILINE,
    )


def _decimal_mark(body: bytes, header: Header, path: Path) -> str:
    """A comma, where a spreadsheet wrote decimal commas beyond doubt."""
    if header.separator == "," and b'"' not in body:
        return "."
    mark = re.escape(header.separator).encode()
    quote = b'"' if header.separator == "," else b'"?'
    before, after = rb"(?:^|%b)" % mark, rb"(?:$|%b)" % mark
    # 1,234 is left out: it may be a thousand.
    comma = rb"-?(?:\d+,(?:\d\d?|\d{4,})|(?:0|\d{4,}),\d+)(?:[eE][-+]?\d+)?"
    with_comma = re.search(before + b"%b(%b)%b" % (quote, comma, quote) + after, body, re.MULTILINE)
    if not with_comma:
        return "."
    with_dot = re.search(before + rb'"?(-?\d+\.[\d.,]+)"?' + after, body, re.MULTILINE)
    if not with_dot:
        return ","
    if header.separator == ",":  # The logger's own dots; the comma is in a quoted text.
        return "."
    raise LogError(
        f"{path} has both {quoted(with_comma[1])} and {quoted(with_dot[1])}, so a dot may be a "
        f"decimal point or group thousands. {SPREADSHEET_ADVICE}"
    )


def _count_skipped(
    text: bytes,
    header: Header,
    path: Path,
    notes: LogWarnings,
    cause: str = "which is torn or does not fit the header",
) -> None:
    lines = [line for line in text.splitlines() if line and line != header.line]
    lines = [line for line in lines if not _NO_DATA.match(line)]
    if lines:
        notes.skip(path, len(lines), f"{quoted(lines[0])}, {cause}")
