"""How a comparison goes into a cell: once, or again and again while it is followed."""

from __future__ import annotations

import sys
from base64 import b64encode
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from nbviz.charts.live import LiveView
from nbviz.comparison.data import ComparisonData
from nbviz.comparison.figure_file import sharp
from nbviz.core.arrays import Pixels
from nbviz.display import images
from nbviz.display.marimo_cell import MarimoViewer
from nbviz.display.viewer import Bundle, Status, Viewer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PICTURE_EVERY, _PICTURE_SHARE = 10.0, 0.02
"""The picture kept behind a live view: the least seconds between two, and its share of time."""
_MOST_SHARP_PANELS = 12


def for_jupyter(data: ComparisonData) -> Bundle:
    if _was_edited(data):
        return picture_bundle(data.figure)
    return LiveView().set(data.scene, final=True).set_picture(*_kept_picture(data)).bundle()


def for_marimo(data: ComparisonData) -> object:
    if _was_edited(data):
        return marimo_picture(data.figure)
    return sys.modules["marimo"].ui.anywidget(LiveView().set(data.scene, final=True).widget())


def picture_bundle(figure: Figure) -> Bundle:
    pixels, scale = sharp(figure)
    width = {"width": pixels.shape[1] // scale}
    return {"image/png": b64encode(images.png(pixels)).decode()}, {"image/png": width}


def marimo_picture(figure: Figure) -> object:
    (pixels, scale), image = sharp(figure), sys.modules["marimo"].image
    return image(images.png(pixels), width=pixels.shape[1] // scale, style={"max-width": "100%"})


def _kept_picture(data: ComparisonData) -> tuple[Pixels, int]:
    """A figure of many panels is wider than a page anyway, and a sharp one takes megabytes."""
    if len(data.scene.panels) <= _MOST_SHARP_PANELS:
        return sharp(data.figure)
    canvas: Any = data.figure.canvas
    canvas.draw()
    return np.array(canvas.buffer_rgba()), 1


def _was_edited(data: ComparisonData) -> bool:
    """The browser draws the scene, which knows nothing of what a user did to the figure."""
    if not data.figure_taken:
        return False
    from nbviz.charts.drawing.panel_axes import to_figure

    return not np.array_equal(sharp(data.figure)[0], sharp(to_figure(data.scene))[0])


class LiveComparison:
    """One comparison after another in one place. ``pause`` is the seconds between two."""

    def __init__(self, viewer: Viewer, pause: float) -> None:
        self.viewer, self._view = viewer, LiveView(pause)
        self._widget = self._view.widget() if isinstance(viewer, MarimoViewer) else None
        self._last: ComparisonData | None = None
        self._pictured: ComparisonData | None = None
        self._picture_due = 0.0

    def show(self, data: ComparisonData, status: Status, *, final: bool = False) -> None:
        viewer, self._last = self.viewer, data
        if not viewer.shows_html:
            if viewer.shows_pictures and data is not self._pictured:
                viewer.still(*sharp(data.figure))
                self._pictured = data
            viewer.status(status)
            return
        # The view has the line, so that it can tell when it is old. A saved cell needs it as text.
        whole, apart = self._renew_picture(data, final), final and viewer.keeps_pictures
        viewer.page(self._view.set(data.scene, None if apart else status, final=final), whole=whole)
        if apart:
            viewer.status(status)

    def for_marimo(self, otherwise: str) -> object:
        """There, a cell's last value takes the place of all that the cell has shown."""
        return sys.modules["marimo"].ui.anywidget(self._widget) if self._widget else otherwise

    def fail(self, status: Status) -> None:
        if self._last is None:
            self.viewer.status(status)
        else:
            self.show(self._last, status, final=True)

    def _renew_picture(self, data: ComparisonData, final: bool) -> bool:
        start = perf_counter()
        due = final or start >= self._picture_due
        if not (self.viewer.keeps_pictures and due) or data is self._pictured:
            return False
        self._view.set_picture(*_kept_picture(data))
        self._pictured, now = data, perf_counter()
        self._picture_due = now + max((now - start) / _PICTURE_SHARE, _PICTURE_EVERY)
        return True
