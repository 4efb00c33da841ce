"""Figures and axes in nbviz's look, made without pyplot and without changing ``rcParams``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import Formatter

from nbviz.core.arrays import Pixels
from nbviz.core.text import short
from nbviz.display import images, style, text

SHARP = 2
"""A picture that stays has this many pixels for each one of a live picture, each way."""


class ShownFigure(Figure):
    """A figure that shows itself in a cell even where pyplot has never been used."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        picture = sharp(self)
        return images.png(picture.pixels), {"width": picture.width}


class ShortNumbers(Formatter):
    """Ticks such as 20k and 1.5M."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        low, high = self.axis.get_view_interval() if self.axis else (0, 0)
        return tick_label(x, (low, high))


def tick_label(place: float, span: tuple[float, float]) -> str:
    low, high = span
    is_rounding_error = low < 0 < high and abs(place) < (high - low) * 1e-12
    return short(0.0 if is_rounding_error else place, 6).replace("-", "−")


def new_figure(width: int, height: int) -> Figure:
    """A figure of this many pixels, opaque so that it can be read on a dark page."""
    size = (width / style.DPI, height / style.DPI)
    figure = ShownFigure(figsize=size, dpi=style.DPI, facecolor=style.PAPER)
    figure.set_layout_engine("none")
    FigureCanvasAgg(figure)
    return figure


def renderer_of(figure: Figure) -> RendererAgg:
    """Of a figure from ``new_figure``."""
    return cast(RendererAgg, cast(Any, figure.canvas).get_renderer())


def pixels_of(figure: Figure) -> Pixels:
    """The whole figure drawn afresh as RGBA."""
    canvas = cast(FigureCanvasAgg, figure.canvas)
    canvas.draw()
    return np.array(canvas.buffer_rgba())


def sharp(figure: Figure) -> images.Picture:
    return images.Picture(sharp_pixels(figure), SHARP)


def sharp_pixels(figure: Figure) -> Pixels:
    """At ``SHARP`` times its size."""
    dpi = figure.dpi
    figure.set_dpi(dpi * SHARP)
    try:
        return pixels_of(figure)
    finally:
        figure.set_dpi(dpi)


def style_axes(axes: Axes) -> None:
    """Every colour is set, so that the user's own matplotlib style cannot make it unreadable."""
    axes.set_facecolor(style.PAPER)
    for side, spine in axes.spines.items():
        spine.set(visible=side in ("left", "bottom"), color=style.RULE, linewidth=0.8)
    axes.tick_params(color=style.RULE, labelcolor=style.MUTED, labelsize=style.TEXT_SIZE)
    axes.tick_params(length=3, pad=2, direction="out", top=False, right=False)
    axes.grid(False)
    axes.grid(True, axis="y", color=style.GRID, linewidth=0.8, linestyle="-")
    axes.set_axisbelow(True)
    axes.title.set(color=style.INK, fontsize=style.TITLE_SIZE)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set(color=style.MUTED, fontsize=style.TEXT_SIZE)


def add_legend(
    axes: Axes, handles: Sequence[Artist], labels: Sequence[str], **options: Any
) -> Legend:
    """A legend whose labels appear as typed. matplotlib would drop one that starts with ``_``."""
    options = {"frameon": False, "fontsize": style.TEXT_SIZE, **options}
    legend = axes.legend(handles, ["-"] * len(labels), **options)
    for shown, label in zip(legend.get_texts(), labels, strict=True):
        shown.set(text=label, **text.literal(label, options["fontsize"], style.MUTED))
    return legend
