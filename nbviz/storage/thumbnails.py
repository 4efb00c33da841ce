"""Logged images, at the size at which a history keeps them in memory."""

from __future__ import annotations

import io

from nbviz.core.media import Image, Record

_SIDE = 480


def thumbnail(record: Record) -> Record:
    if not isinstance(record, Image):
        return record
    import PIL.Image

    with PIL.Image.open(io.BytesIO(record.png), formats=["PNG"]) as picture:
        if max(picture.size) <= _SIDE:
            return record
        picture.thumbnail((_SIDE, _SIDE))
        picture.save(file := io.BytesIO(), "PNG", compress_level=1)
    return record._replace(png=file.getvalue())
