"""A finding's small chart, as a PNG."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nbviz.diagnosis.finding import Series, Sketch
from nbviz.display import figures, images, style, text

WIDTH, HEIGHT = 360, 210
_MOST_NAMES = 12


def png(sketch: Sketch) -> bytes:
    figure = figures.new_figure(WIDTH, HEIGHT)
    axes = figure.add_axes((0.15, 0.22, 0.81, 0.56))
    figures.style_axes(axes)
    drawn = [(_draw(axes, series), series.label) for series in sketch.series]
    if sketch.at is not None:
        axes.axvline(sketch.at, color=style.ALARM, linewidth=1.2)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(figures.ShortNumbers())
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=axis is axes.xaxis))
    if 0 < len(sketch.names) <= _MOST_NAMES:
        room = WIDTH * 0.8 / len(sketch.names)
        names = [text.wrap(name, room, lines=2) for name in sketch.names]
        axes.set_xticks(range(len(names)), names, **text.literal("".join(names), color=style.MUTED))
    if not any("\n" in label.get_text() for label in axes.get_xticklabels()):
        axes.set_xlabel(sketch.x_label)
    title = text.wrap(sketch.title, WIDTH * 0.9, style.TITLE_SIZE, lines=1)
    figure.text(0.03, 0.9, title, **text.literal(title, style.TITLE_SIZE))
    if keys := [(artist, label) for artist, label in drawn if label]:
        place = {"loc": "lower left", "bbox_to_anchor": (-0.16, 1.0), "borderaxespad": 0}
        tight = {"ncols": len(keys), "columnspacing": 0.8, "handlelength": 1.2, "fontsize": 8}
        handles, labels = zip(*keys, strict=True)
        figures.add_legend(axes, handles, labels, **place, **tight)
    return images.png(figures.sharp_pixels(figure))


def _draw(axes: Axes, series: Series) -> Any:
    x, y = series.x, np.clip(series.y, -1e150, 1e150)
    if series.mark == "bars":
        return axes.bar(x, y, 0.7, color=series.color)
    if series.mark == "level":
        lines = [axes.axhline(one, color=series.color, linestyle="--", linewidth=1) for one in y]
        return lines[0]
    marker = "o" if len(x) <= 30 else ""
    return axes.plot(x, y, color=series.color, linewidth=1.4, marker=marker, markersize=3)[0]
