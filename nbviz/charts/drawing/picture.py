"""An image that is pasted onto the figure, since matplotlib resamples several times slower."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.image import AxesImage
from PIL import Image

from nbviz.core.arrays import Pixels
from nbviz.display import images

_NEARLY = 0.85
"""Shrinking by a whole factor is quicker and sharper, and worth a picture this much smaller."""


class Picture(AxesImage):
    """Fills its axes as far as its shape allows. A small image keeps its pixels crisp."""

    def __init__(self, axes: Axes) -> None:
        super().__init__(axes, extent=(0, 1, 0, 1))
        self.pixels: Pixels = np.zeros((1, 1, 3), dtype=np.uint8)
        self.set_data(self.pixels)
        self._area = axes
        axes.add_image(self)

    def get_array(self) -> Any:
        return self.pixels

    def draw(self, renderer: Any) -> None:
        room, (height, width, _) = self._area.bbox, self.pixels.shape
        magnification = renderer.get_image_magnification()
        image = _scaled(self.pixels, min(room.width / width, room.height / height) * magnification)
        left = round(room.x0 + (room.width - image.width / magnification) / 2)
        bottom = round(room.y0 + (room.height - image.height / magnification) / 2)
        opaque = np.asarray(image.convert("RGBA"))
        if isinstance(renderer, RendererAgg):
            canvas = np.asarray(renderer.buffer_rgba())
            top = len(canvas) - bottom - image.height
            place = canvas[max(top, 0) : top + image.height, max(left, 0) : left + image.width]
            if place.shape == opaque.shape:  # Nothing is cut off, so nothing needs blending.
                place[:] = opaque
                return
        pen = renderer.new_gc()
        renderer.draw_image(pen, left, bottom, opaque[::-1].copy())
        pen.restore()


def _scaled(pixels: Pixels, scale: float) -> Image.Image:
    image = images.as_image(pixels)
    factor = math.ceil(1 / scale)
    if scale * _NEARLY <= 1 / factor:
        return image.reduce(factor) if factor > 1 else image
    size = (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
    return image.resize(size, Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.HAMMING)
