"""The title, the subtitle and the legend that stand above all of a figure's panels."""

from __future__ import annotations

from typing import Any

from matplotlib.figure import Figure

from nbviz.charts.drawing.axes_style import RIGHT, legend_handle, legend_layout
from nbviz.charts.scene import Heading
from nbviz.display import figures, style, text

_TOP, _TITLE_LINE, _LINE, _HANDLE = 10, 21, 16, 48


class HeadingText:
    """``height`` is what it takes at the top of a figure of this ``width``, in pixels."""

    def __init__(self, heading: Heading, width: int) -> None:
        room = width - 2 * RIGHT
        self._keys = heading.legend
        self._title = text.wrap(heading.title, room, style.TITLE_SIZE, 2)
        self._subtitle = text.wrap(heading.subtitle, room)
        self._subtitle_top = _TOP + _TITLE_LINE * len(self._title.splitlines())
        self.height = self._subtitle_top + _LINE * len(self._subtitle.splitlines()) + 4
        if self._keys:
            self._labels, self._columns, lines = legend_layout(self._keys, width, _HANDLE)
            self.height += lines * _LINE + 8

    def draw(self, figure: Figure) -> None:
        """After the panels. The legend is that of the first axes, where users look for it."""
        width, height = figure.bbox.size
        for words, top, size, color in (
            (self._title, _TOP, style.TITLE_SIZE, style.INK),
            (self._subtitle, self._subtitle_top, style.TEXT_SIZE, style.MUTED),
        ):
            look = text.literal(words, size, color)
            figure.text(RIGHT / width, 1 - top / height, words, va="top", **look)
        if not self._keys:
            return
        axes = figure.axes[0]
        if own := axes.get_legend():
            axes.add_artist(own).set_clip_on(False)
        place: dict[str, Any] = {"loc": "lower left", "bbox_transform": figure.transFigure}
        place["bbox_to_anchor"] = RIGHT / width, 1 - (self.height - 6) / height
        place |= {"borderpad": 0, "borderaxespad": 0, "labelspacing": 0.25, "columnspacing": 1.2}
        place |= {"handlelength": 2.0, "handletextpad": 0.5, "ncols": self._columns}
        figures.add_legend(axes, list(map(legend_handle, self._keys)), self._labels, **place)
