"""Text renderings, with their terminal colours."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nbviz.core import checks
from nbviz.core.arrays import Pixels
from nbviz.display import style

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont

_ESCAPE = re.compile(r"\x1b\[([0-9;?]*)([A-Za-z])")
_COLORS = ("#3E424D", "#E75C58", "#00A250", "#DDB62B", "#208FFB", "#D160C4", "#60C6C8", "#C5C1B4")
_CELL = (15, 29)
_MOST_CELLS = (200, 100)
_PROSE_COLUMNS = 80
_WORD = re.compile(r"[a-z]{2} ")


class StyledText(NamedTuple):
    text: str
    color: str | None = None
    background: str | None = None


def spans(rendering: str) -> Iterator[StyledText]:
    """The text in pieces of one colour. Escapes other than the 16 colours are dropped."""
    color = background = None
    parts = _ESCAPE.split(rendering)
    yield StyledText(parts[0])
    for codes, command, following in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        numbers = [int(code or 0) for code in codes.strip("?").split(";")] if command == "m" else []
        for number in numbers:
            if number in (38, 48):  # What follows belongs to a colour out of 256 or more.
                break
            kind, index = divmod(number, 10)
            chosen = _COLORS[index] if index < len(_COLORS) else None
            color = chosen if kind in (3, 9) else color if number else None
            background = chosen if kind in (4, 10) else background if number else None
        yield StyledText(following, _readable(color, background), background)


def _readable(color: str | None, background: str | None) -> str | None:
    """Black and white depend on the terminal's theme, so they become the page's own colour."""
    if color in (_COLORS[0], _COLORS[-1], background):
        color = None
    if background is not None and color is None:
        return "#FFFFFF" if background == _COLORS[0] else "#000000"
    return color


def to_pixels(rendering: str) -> Pixels:
    """The text as a terminal would show it, up to 100 lines. Long lines wrap."""
    from PIL import Image, ImageDraw

    letters = [
        (letter, span)
        for span in spans(rendering.strip("\n").expandtabs())
        for letter in span.text.replace("\r", "")
    ]
    plain = "".join(letter for letter, _ in letters)
    _warn_of_missing_glyphs(plain)
    cells = [
        (column * _CELL[0], row * _CELL[1], *letters[index])
        for row, line in enumerate(islice(_lines(plain), _MOST_CELLS[1]))
        for column, index in enumerate(line)
    ]
    width = max((cell[0] for cell in cells), default=0) + _CELL[0]
    height = max((cell[1] for cell in cells), default=0) + _CELL[1]
    image = Image.new("RGB", (width, height), style.PAPER)
    pen = ImageDraw.Draw(image)
    for x, y, letter, span in cells:
        if span.background:
            pen.rectangle((x, y, x + _CELL[0] - 1, y + _CELL[1] - 1), span.background)
        if letter != " ":
            pen.text((x, y), letter, span.color or style.INK, _font())
    return np.array(image)


def map_lines(text: str) -> list[str]:
    """The lines that would lose their meaning if they wrapped.

    >>> map_lines("You are in a maze of twisty passages.\\no  o  x\\nC  C  T")
    ['o  o  x', 'C  C  T']
    """
    lines = text.expandtabs().splitlines()
    return [line for line in lines if not _is_prose(line) and len(line) <= _MOST_CELLS[0]]


def cells(line: str) -> int:
    """Its width in a terminal, where an emoji or a Chinese character takes two cells."""
    return len(line) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in line)


def _is_prose(line: str) -> bool:
    return len(_WORD.findall(line)) > len(line) / 20


def _lines(text: str) -> Iterator[range]:
    """The places in ``text`` of each line's letters. Prose breaks between words."""
    start = 0
    for line in text.split("\n"):
        prose = _is_prose(line)
        end = start + len(line)
        width = _PROSE_COLUMNS if prose else _MOST_CELLS[0]
        while end - start > width:
            cut = (prose and text.rfind(" ", start, start + width) + 1) or start + width
            yield range(start, cut)
            start = cut
        yield range(start, end)
        start = end + 1


def _warn_of_missing_glyphs(text: str) -> None:
    if missing := [letter for letter in set(text) - _glyphs() if letter.isprintable()]:
        checks.warn(
            f"The font of nbviz's movies and pictures has no glyph for {min(missing)!r}, so they "
            "show a box. The player, in a cell or saved as .html, uses the browser's fonts."
        )


@cache
def _glyphs() -> frozenset[str]:
    from matplotlib.ft2font import FT2Font

    return frozenset(map(chr, FT2Font(str(_font().path)).get_charmap()))


@cache
def _font() -> FreeTypeFont:
    from matplotlib import get_data_path
    from PIL import ImageFont

    return ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSansMono.ttf", 25)
