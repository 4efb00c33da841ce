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


def png_within(pixels: Pixels, limit: int) -> bytes:
    """In at most ``limit`` bytes: if need be with fewer colours, and then smaller."""
    image = as_image(pixels).convert("RGB")
    file = encode(image, "PNG")
    while len(file) > limit:
        file = encode(image.quantize(method=2), "PNG")  # The quick octree.
        image = image.reduce(2)
    return file


def jpeg_within(image: Image, limit: int) -> bytes:
    """In at most ``limit`` bytes: if need be smaller."""
    while len(file := encode(image, "JPEG", quality=88, subsampling=0)) > limit:
        image = image.resize((max(image.width * 2 // 3, 1), max(image.height * 2 // 3, 1)))
    return file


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
