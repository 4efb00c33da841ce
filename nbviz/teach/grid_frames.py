"""A grid's picture."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from nbviz.core.arrays import Pixels
from nbviz.display import style
from nbviz.plot.values.heatmaps import signed
from nbviz.teach.grid_map import START, WALL

_LONGEST = 640
_CELL_SIDES = (6, 80)
_LEAST_FOR_TEXT = 20
_FINER = 4
"""Cells are drawn this many times too large, since Pillow does not smooth edges."""
_FLOOR = "#F6F7F9"


def frame(rows: tuple[str, ...], rewards: dict[str, float], state: int | None) -> Pixels:
    """With the agent in ``state``, if there is one."""
    least, most = _CELL_SIDES
    side = min(max(_LONGEST // max(len(rows), len(rows[0])), least), most) // 2 * 2
    cells = [[_cell(letter, rewards.get(letter), side, False) for letter in row] for row in rows]
    if state is not None:
        row, column = divmod(state, len(rows[0]))
        letter = rows[row][column]
        cells[row][column] = _cell(letter, rewards.get(letter), side, True)
    return np.vstack([np.hstack(row) for row in cells])


@lru_cache(maxsize=128)
def _cell(letter: str, reward: float | None, side: int, has_agent: bool) -> Pixels:
    fill, label, ink = _FLOOR, START if letter == START else "", style.MUTED
    if letter == WALL:
        fill = style.GREY
    elif reward is not None:
        fill = style.VERMILION if reward < 0 else style.GREEN
        label = signed(reward)
        ink = style.PAPER
    size = side * _FINER
    middle = (size / 2, size / 2)
    image = Image.new("RGB", (size, size), fill)
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, size - 1, size - 1), outline=style.RULE, width=_FINER // 2)
    if has_agent:
        pen.circle(middle, size * 0.36, style.BLUE, style.PAPER, size // 24)
    if label and side >= _LEAST_FOR_TEXT and (reward is not None or not has_agent):
        height = size * min(0.32, 0.9 / len(label))
        font = ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans-Bold.ttf", height)
        pen.text(middle, label, ink, font, anchor="mm")
    return np.asarray(image.reduce(_FINER))
