"""A comparison's table as people read it: each interval beside its value."""

from __future__ import annotations

import html
import math
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from nbviz.core.text import short

if TYPE_CHECKING:
    import pandas as pd


def as_text(table: pd.DataFrame, panel: str | None = None) -> str:
    """``panel`` is the setting that the panels differ in, and heads their column."""
    rows = [[cell.replace("\n", " ") for cell in row] for row in _cells(table, panel)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    keys = table.index.nlevels
    return "\n".join(
        "   ".join(
            [*map(str.ljust, row[:keys], widths), *map(str.rjust, row[keys:], widths[keys:])]
        )
        for row in rows
    )


def as_html(table: pd.DataFrame, panel: str | None = None) -> str:
    keys = table.index.nlevels

    def line(row: list[str], tag: str) -> str:
        cells = (
            f'<{tag} style="padding:0 .6em;text-align:{"left" if place < keys else "right"}">'
            f"{html.escape(cell)}</{tag}>"
            for place, cell in enumerate(row)
        )
        return f'<tr style="border-bottom:1px solid #8884">{"".join(cells)}</tr>'

    head, *body = _cells(table, panel)
    # The classes keep Jupyter from typesetting what lies between two dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto"><table '
        'style="border-collapse:collapse;white-space:nowrap;font-variant-numeric:tabular-nums">'
        f"{line(head, 'th')}{''.join(line(row, 'td') for row in body)}</table></div>"
    )


def printable(words: str) -> str:
    """With escapes for control characters, and for the stray bytes of a file's name."""
    return "".join(
        c if c.isprintable() or c == "\n" or "\xa0" <= c < "\ud800" else ascii(c)[1:-1]
        for c in words
    )


def extent(values: Collection[float], show: Callable[[float], str] = "{:,}".format) -> str:
    """
    >>> extent([5, 2000, 7]), extent([3, 3])
    ('5 to 2,000', '3')
    """
    return " to ".join(dict.fromkeys([show(min(values)), show(max(values))]))


def _cells(table: pd.DataFrame, panel: str | None) -> list[list[str]]:
    keys = [printable(panel) if panel and key == "panel" else str(key) for key in table.index.names]
    rows = [[*keys, "runs", "steps", "final (95% interval)", "best (95% interval)", "window"]]
    if "reached" in table:
        rows[0] += ["reached", "steps to target"]
    for label, row in zip(table.index, table.to_dict("records"), strict=True):
        cells = [printable(str(part)) for part in (label if len(keys) > 1 else [label])]
        cells += [f"{row['runs']:,}", extent([row["min_steps"], row["steps"]], short)]
        cells += [_with_interval(row, name) for name in ("final", "best")]
        cells.append(extent([row["min_final_window"], row["final_window"]]))
        if "reached" in row:
            wait = row["steps_to_target"]
            reached = f"{row['reached']:.0f} of {row['runs']}"
            cells.append("-" if math.isnan(row["reached"]) else reached)
            cells.append("-" if math.isnan(wait) else f"{wait:,.0f}")
        rows.append(cells)
    return rows


def _with_interval(row: dict[Any, Any], name: str) -> str:
    value, low, high = (_number(row[name + part]) for part in ("", "_low", "_high"))
    return value if math.isnan(row[f"{name}_low"]) else f"{value} ({low} to {high})"


def _number(value: float) -> str:
    """
    >>> [_number(v) for v in (12345.6, 999.96, -0.25, 3e-7, math.nan)]
    ['12,346', '1,000', '-0.25', '3e-07', '-']
    """
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e12 else f"{value:.4g}"
