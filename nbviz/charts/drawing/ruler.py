"""A live chart's numbered axis, pasted from pieces, since matplotlib's ticks are slow to draw.

It follows ``figures.style_axes`` to within a pixel. The picture that stays is matplotlib's own.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgb
from matplotlib.font_manager import FontProperties

from nbviz.core.arrays import Pixels
from nbviz.display import style, text

_TICK, _PAD = 4, 7
"""The length of a tick, and the distance of its label from the axis, in pixels."""
_LINE, _BASELINE = 16, 12
"""The height of a label's pixels, and the row that its digits stand on."""


def paste(axis: Any, renderer: Any, *, labelled: bool) -> None:
    canvas = np.asarray(renderer.buffer_rgba())
    box = axis.axes.bbox
    left, right, bottom = round(box.x0), round(box.x1), len(canvas) - round(box.y0)
    upright = axis.axis_name == "y"
    places = np.asarray(axis.get_majorticklocs())
    labels = axis.get_major_formatter().format_ticks(places)
    start, end = axis.get_transform().transform(np.array(axis.get_view_interval()))
    shares = (axis.get_transform().transform(places) - start) / (end - start)
    for share, label in zip(shares.tolist(), labels, strict=True):
        if not -1e-9 <= share <= 1 + 1e-9:
            continue
        if upright:
            row = round(bottom - share * box.height)
            canvas[row, left:right, :3] = _bytes(style.GRID)
            canvas[row, left - _TICK : left, :3] = _bytes(style.RULE)
            ink = _ink(label)
            _stamp(canvas, ink, row - _LINE // 2, left - _PAD + 1 - ink.shape[1])
        else:
            column = round(left + share * box.width)
            canvas[bottom : bottom + _TICK, column, :3] = _bytes(style.RULE)
            if labelled:
                ink = _ink(label)
                _stamp(canvas, ink, bottom + _PAD - 2, column - ink.shape[1] // 2)
    axis.label.draw(renderer)


@lru_cache(maxsize=512)
def _ink(label: str) -> Pixels:
    """A label on white."""
    renderer: Any = RendererAgg(int(text.width(label)) + 2, _LINE, style.DPI)
    pixels = np.asarray(renderer.buffer_rgba())
    pixels[:] = 255
    pen = renderer.new_gc()
    pen.set_foreground(style.MUTED)
    font = FontProperties(family=text.families(label), size=style.TEXT_SIZE)
    renderer.draw_text(pen, 1, _BASELINE, label, font, 0)
    return pixels.copy()


def _stamp(canvas: Pixels, ink: Pixels, top: int, left: int) -> None:
    ink = ink[max(-top, 0) :, max(-left, 0) :]
    place = canvas[max(top, 0) :, max(left, 0) :][: ink.shape[0], : ink.shape[1]]
    np.minimum(place, ink[: place.shape[0], : place.shape[1]], out=place)


@lru_cache
def _bytes(color: str) -> tuple[int, ...]:
    return tuple(round(part * 255) for part in to_rgb(color))
