"""Text renderings, with their terminal colours."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nbviz.core.arrays import Pixels
from nbviz.display import style

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont

_ESCAPE = re.compile(r"\x1b\[([0-9;?]*)([A-Za-z])")
_COLORS = ("#3E424D", "#E75C58", "#00A250", "#DDB62B", "#208FFB", "#D160C4", "#60C6C8", "#C5C1B4")
_CELL = (15, 29)
_MOST_CELLS = (200, 100)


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
        yield StyledText(following, color, background)


def to_pixels(rendering: str) -> Pixels:
    """The text as a terminal would show it, up to 200 columns and 100 lines."""
    from PIL import Image, ImageDraw

    cells, row, column = [], 0, 0
    for span in spans(rendering.strip("\n").expandtabs()):
        for letter in span.text.replace("\r", ""):
            if letter == "\n":
                row, column = row + 1, 0
            elif column < _MOST_CELLS[0] and row < _MOST_CELLS[1]:
                cells.append((column * _CELL[0], row * _CELL[1], letter, span))
                column += 1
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


@cache
def _font() -> FreeTypeFont:
    from matplotlib import get_data_path
    from PIL import ImageFont

    return ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSansMono.ttf", 25)
