"""Images in TensorBoard's ``dataformats``, as one picture."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbviz.core.numbers import to_numpy

_COLUMNS = 8


def one_picture(images: object, dataformats: str) -> NDArray[Any]:
    """Height, width and channels. A batch is laid out eight to a row, as TensorBoard has it."""
    array = to_numpy(images)
    axes = dataformats.upper()
    if array.ndim != len(axes):
        raise ValueError(f"its shape {array.shape} does not fit dataformats={dataformats!r}")
    for missing in "NC":
        if missing not in axes:
            array, axes = array[None], missing + axes
    batch = array.transpose([axes.index(axis) for axis in "NHWC"])
    if batch.dtype != np.uint8:
        batch = (np.clip(np.nan_to_num(batch.astype(np.float32)), 0, 1) * 255).astype(np.uint8)
    count, height, width, channels = batch.shape
    columns = min(count, _COLUMNS)
    rows = math.ceil(count / columns)
    batch = np.pad(batch, [(0, rows * columns - count), (0, 0), (0, 0), (0, 0)])
    tiles = batch.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
    picture = tiles.reshape(rows * height, columns * width, channels)
    return picture[..., 0] if channels == 1 else picture
