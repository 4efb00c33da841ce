"""The pixels behind a chart's marks."""

from __future__ import annotations

from collections.abc import Iterable

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg

from nbviz.charts.drawing import ruler
from nbviz.charts.drawing.axes_style import AxesStyle
from nbviz.core.arrays import Pixels


class CachedBackground:
    """Three layers, each kept with those beneath it: the words, the x axis and the y axis.

    Text is most of the cost of a draw, and usually only the y axis has moved.
    """

    def __init__(self, axes: Axes) -> None:
        self._axes = axes
        self._layers: list[Pixels] = []

    def outdate(self, before: AxesStyle | None = None, after: AxesStyle | None = None) -> None:
        """Drop the layers that differ between two decors; with none, all of them."""
        if before is None or after is None or after.differs(before, *AxesStyle.WORDS):
            self._layers = []
        else:
            x_moved = after.differs(before, "x_limits", "x_ticks", "whole_x")
            del self._layers[1 if x_moved else 2 :]

    def paint(
        self, renderer: RendererAgg, canvas: Pixels, axes_style: AxesStyle, marks: Iterable[Artist]
    ) -> None:
        """``canvas`` is the chart's part of the renderer's buffer."""
        axes = self._axes
        upper = [axes.xaxis, axes.yaxis, *axes.spines.values()]
        if self._layers:
            canvas[:] = self._layers[-1]
        else:
            canvas[:] = 255
            hidden = [part for part in (*marks, *upper) if part.get_visible()]
            try:
                for part in hidden:
                    part.set_visible(False)
                axes.draw(renderer)
            finally:
                for part in hidden:
                    part.set_visible(True)
            self._layers.append(canvas.copy())
        rulers = [(axes.xaxis, axes_style.x_ticks), (axes.yaxis, axes_style.y_ticks)]
        for axis, own_ticks in rulers[len(self._layers) - 1 :] if axes.axison else ():
            if own_ticks is None:
                ruler.paste(axis, renderer, labelled=axes_style.lowest or axis is axes.yaxis)
            else:
                axis.draw(renderer)
            for spine in axes.spines.values() if axis is axes.yaxis else ():
                spine.draw(renderer)
            self._layers.append(canvas.copy())
