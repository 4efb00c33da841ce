"""Pixels as image files."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nbviz.core.arrays import Pixels

if TYPE_CHECKING:
    from PIL.Image import Image


class Picture(NamedTuple):
    """``scale`` is how many times larger the pixels are, each way, than they are to be shown."""

    pixels: Pixels
    scale: int

    @property
    def width(self) -> int:
        """As it is to be shown."""
        return int(self.pixels.shape[1]) // self.scale


def png(pixels: Pixels) -> bytes:
    return encode(as_image(pixels).convert("RGB"), "PNG")


def read(file: bytes) -> Pixels:
    from PIL import Image

    return np.asarray(Image.open(io.BytesIO(file)).convert("RGB"))


def encode(image: Image, kind: str, **options: int) -> bytes:
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def as_image(pixels: Pixels) -> Image:
    """From RGB, or from RGBA whose fourth channel is ignored."""
    from PIL import Image

    height, width, channels = pixels.shape
    mode = "RGB" if channels == 3 else "RGBX"
    data = np.ascontiguousarray(pixels)
    return Image.frombuffer(mode, (width, height), data, "raw", mode, 0, 1)
