"""How a figure goes into a cell."""

from __future__ import annotations

from base64 import b64encode
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def picture_bundle(figure: Figure) -> tuple[dict[str, Any], dict[str, Any]]:
    """The data and the metadata of ``_repr_mimebundle_``."""
    from nbviz.display import figures, images

    pixels = figures.sharp_pixels(figure)
    width = {"width": pixels.shape[1] // figures.SHARP}
    return {"image/png": b64encode(images.png(pixels)).decode()}, {"image/png": width}
