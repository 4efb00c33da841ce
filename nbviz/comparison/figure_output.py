"""A figure as pixels, as a cell's output, or as a file."""

from __future__ import annotations

import io
import os
import sys
from base64 import b64encode
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from nbviz.comparison.patterns import expanded
from nbviz.display import images
from nbviz.display.images import Picture
from nbviz.display.viewer import Bundle
from nbviz.storage import files

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def sharp(figure: Figure) -> Picture:
    from nbviz.display import figures  # ``import nbviz`` loads no matplotlib.

    return figures.sharp(figure)


def picture_bundle(figure: Figure) -> Bundle:
    picture = sharp(figure)
    png = b64encode(images.png(picture.pixels)).decode()
    return {"image/png": png}, {"image/png": {"width": picture.width}}


def marimo_picture(figure: Figure) -> object:
    picture = sharp(figure)
    png = images.png(picture.pixels)
    return sys.modules["marimo"].image(png, width=picture.width, style={"max-width": "100%"})


def picture_path(path: str | os.PathLike[str]) -> Path:
    if (place := expanded(path)).suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise ValueError(
            f"The picture's name must end in .png, .svg, .pdf or .jpg, and {place} does not."
        )
    return place


def save_figure(figure: Figure, place: Path) -> Path:
    import matplotlib as mpl

    from nbviz.display import figures, style

    drawn = io.BytesIO()
    kind = place.suffix[1:].lower()
    dpi = style.DPI * figures.SHARP
    # Many publishers refuse matplotlib's usual Type 3 fonts.
    with mpl.rc_context({"pdf.fonttype": 42}) if kind == "pdf" else nullcontext():
        figure.savefig(drawn, format=kind, dpi=dpi, facecolor="auto", transparent=False)
    real = place.resolve()
    draft = real.with_name(f".nbviz-{os.getpid()}-{id(figure)}.part")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        files.replace(real, drawn.getvalue(), draft=draft)
    except OSError as error:
        raise type(error)(f"{place} cannot be written: {error.strerror}.") from None
    return place
