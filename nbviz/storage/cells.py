"""The columns of a log's table as numbers or text, without stray cells and damaged rows."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nbviz.core.arrays import Floats
from nbviz.core.problems import LogError, LogWarnings, quoted
from nbviz.core.text import plural

if TYPE_CHECKING:
    import pandas as pd

Columns: TypeAlias = dict[str, Floats]

MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000

_WORDS = {"true": "1", "false": "0"}
_NAN = ("", "nan", "-nan")
_NOTHING = ("null", "none", "na")
# Formatted numbers: 1,234.5, 1 234, 45%, (3.5), $3, or with a typographic minus.
_FORMATTED = (
    "[-+]?[0-9]{1,3}(?:[, '\u00a0\u202f\u2019][0-9]{3})+(?:[.,][0-9]+)?"
    "|[-+]?[0-9.]+,[0-9]+(?:[eE][-+]?[0-9]+)?"
    "|[-+]?[0-9.,]+ ?%|\\([0-9.,]+\\)|-?[$€£][0-9.,]+|[−–'][-0-9.,]+(?:[eE][-+]?[0-9]+)?"
)
_TRAILING_MINUS = r"[0-9.]+-"
# Where a dot groups thousands, a spreadsheet turns 659.951958 into 659.951.958.
_FORMATTED_OR_DAMAGED = r"-?[0-9]{1,3}(?:\.[0-9]{3}){2,}|" + _TRAILING_MINUS
# One number as numpy or torch prints it: [12.5], np.float64(12.5), tensor(12.5, device='cpu').
_PRINTED = r"^(?:tensor\(|array\(|np\.[a-z]+[0-9]*\(|\[)\[*([^][(), ]+)\]*(?:, [a-z_]+=[^,]*)*[])]$"
_NUMBER = re.compile(
    rf"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)|{_FORMATTED}", re.IGNORECASE
)
_RUN_TOGETHER = r"[-+.eE]*[0-9][-+.0-9eE]*"
SPREADSHEET_ADVICE = "Use the original log, or save it with plain, unformatted numbers."


def cleaned(
    frame: pd.DataFrame,
    path: Path | str,
    notes: LogWarnings,
    keys: Collection[str] = (),
    essential: Collection[str] = (),
) -> pd.DataFrame:
    """Each column as floats, truth values or text, without the damaged rows.

    Text among numbers drops its row in one of the ``keys``, and where it looks like two numbers
    that ran together. Elsewhere only the cell is dropped. The keys and the ``essential`` columns
    must hold plain numbers.
    """
    import pandas as pd

    columns: dict[str, Floats | pd.Series] = {}
    damaged = np.zeros(len(frame), dtype=bool)
    for label, column in frame.items():
        name = str(label)
        is_essential = name in keys or name in essential
        if column.dtype == bool:
            columns[name] = column
            continue
        if column.dtype.kind in "biuf":
            columns[name] = column.to_numpy(dtype=np.float64, na_value=np.nan)
            continue
        values, text = _parse(column.astype(object), _NAN if name in keys else _NAN + _NOTHING)
        numbers = np.count_nonzero(~np.isnan(values))
        if (example := _formatted(text, numeric=bool(numbers) or is_essential)) is not None:
            problem = (
                f"{path} has numbers like {quoted(example)} in column {quoted(name)}, as a "
                "spreadsheet formats them"
            )
            if is_essential:
                raise LogError(f"{problem}. {SPREADSHEET_ADVICE}")
            notes.add(f"{problem}, so that column was left out. {SPREADSHEET_ADVICE}")
        elif is_essential and not numbers and len(text) > 1:
            raise LogError(
                f"{path} has no numbers in column {quoted(name)}, only text such as "
                f"{quoted(text.iloc[0])}. {SPREADSHEET_ADVICE}"
            )
        elif is_essential or (numbers and numbers >= len(text)):
            columns[name] = values
            bad_cells = text if name in keys else text[text.str.fullmatch(_RUN_TOGETHER)]
            if len(bad_cells):
                fresh = np.count_nonzero(~damaged[bad_cells.index])
                cause = f"one with {quoted(bad_cells.iloc[0])} in column {quoted(name)}"
                notes.skip(path, int(fresh), cause)
                damaged[bad_cells.index] = True
            if len(lost := text[~damaged[text.index]]):
                notes.add(
                    f"Skipped {plural(len(lost), 'cell')} of text, such as {quoted(lost.iloc[0])}, "
                    f"in column {quoted(name)} of {path}."
                )
        else:
            columns[name] = column.astype("string").str.strip()
    table = pd.DataFrame(columns, frame.index)
    return table[~damaged].reset_index(drop=True) if damaged.any() else table


def is_number(cell: str) -> bool:
    """
    >>> [is_number(cell) for cell in ("-1e3", "2,5", "nan", "tensor(1.5)", "e", "step 1")]
    [True, True, True, True, False, False]
    """
    return bool(_NUMBER.fullmatch(re.sub(_PRINTED, r"\1", cell)))


def select(columns: Columns, rows: NDArray[np.bool_]) -> Columns:
    return columns if rows.all() else {name: values[rows] for name, values in columns.items()}


def check_width(path: Path | str, columns: int, rows: int = 0) -> None:
    if columns > MAX_COLUMNS:
        raise LogError(f"{path} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if columns * rows > MAX_CELLS:
        raise LogError(f"{path} has {columns * rows:,} cells, and the limit is {MAX_CELLS:,}.")


def _parse(column: pd.Series, blanks: tuple[str, ...]) -> tuple[Floats, pd.Series]:
    """A column's values, and the cells that are neither numbers nor blank."""
    import pandas as pd

    values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, copy=True)
    rest = column[np.isnan(values) & column.notna().to_numpy()].astype(str).str.strip()
    lower = rest.str.lower()
    bare = lower.replace(_WORDS).str.replace(_PRINTED, r"\1", regex=True)
    second = pd.to_numeric(bare, errors="coerce").astype(np.float64)
    values[rest.index] = second
    return values, rest[second.isna() & ~lower.isin(blanks)]


def _formatted(text: pd.Series, *, numeric: bool) -> str | None:
    """An example, if a column's text is numbers that a spreadsheet has formatted."""
    found = text[text.str.fullmatch(_FORMATTED if numeric else f"{_FORMATTED}|{_TRAILING_MINUS}")]
    if not numeric:
        return str(found.iloc[0]) if len(found) > len(text) / 2 else None
    if not len(found):
        doubtful = text[text.str.fullmatch(_FORMATTED_OR_DAMAGED)]
        # A half-written line has this shape by chance; a spreadsheet gives it to many cells.
        found = doubtful if len(doubtful) > max(2, len(text) / 2) else found
    return str(found.iloc[0]) if len(found) else None
