"""An image that is pasted onto the figure, since matplotlib resamples several times slower."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from PIL import Image

from nbviz.adapters.frames import Pixels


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
        scale = min(room.width / width, room.height / height)
        magnified = scale * renderer.get_image_magnification()
        size = (max(round(width * magnified), 1), max(round(height * magnified), 1))
        method = Image.Resampling.NEAREST if magnified >= 2 else Image.Resampling.HAMMING
        image = Image.fromarray(self.pixels).resize(size, method).convert("RGBA")
        left, bottom = room.x0 + (room.width - width * scale) / 2, room.y0
        bottom += (room.height - height * scale) / 2
        pen = renderer.new_gc()
        upright = np.array(image.transpose(Image.Transpose.FLIP_TOP_BOTTOM))
        renderer.draw_image(pen, round(left), round(bottom), upright)
        pen.restore()
