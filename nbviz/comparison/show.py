"""How a comparison goes into a cell: once, or again and again while it is followed."""

from __future__ import annotations

import sys
from base64 import b64encode
from typing import TYPE_CHECKING, Any

import numpy as np

from nbviz.charts.live import LiveView
from nbviz.charts.presenters import BrowserPresenter, Content, Renewal, presenter_for
from nbviz.comparison.data import ComparisonData
from nbviz.comparison.figure_file import sharp
from nbviz.display import images
from nbviz.display.images import Picture
from nbviz.display.marimo_cell import MarimoViewer
from nbviz.display.viewer import Bundle, Status, Viewer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RENEWAL = Renewal(first=0.0, every=10.0, share=0.02)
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


def _kept_picture(data: ComparisonData) -> Picture:
    """A figure of many panels is wider than a page anyway, and a sharp one takes megabytes."""
    if len(data.scene.panels) <= _MOST_SHARP_PANELS:
        return sharp(data.figure)
    canvas: Any = data.figure.canvas
    canvas.draw()
    return Picture(np.array(canvas.buffer_rgba()), 1)


def _was_edited(data: ComparisonData) -> bool:
    """The browser draws the scene, which knows nothing of what a user did to the figure."""
    if not data.figure_taken:
        return False
    from nbviz.charts.drawing.panel_axes import to_figure

    return not np.array_equal(sharp(data.figure)[0], sharp(to_figure(data.scene))[0])


class LiveComparison:
    """One comparison after another in one place. ``pause`` is the seconds between two."""

    def __init__(self, viewer: Viewer, pause: float) -> None:
        self.viewer = viewer
        self._presenter = presenter = presenter_for(viewer, _RENEWAL, pause)
        self._widget = None
        if isinstance(viewer, MarimoViewer) and isinstance(presenter, BrowserPresenter):
            self._widget = presenter.view.widget()
        self._last: Content | None = None

    def show(self, data: ComparisonData, status: Status, *, final: bool = False) -> None:
        self._last = content = Content(lambda: data.scene, lambda: _kept_picture(data), data)
        if final:
            self._presenter.keep(content, status)
        else:
            self._presenter.renew_fallback(content)
            self._presenter.update(content, status)

    def for_marimo(self, otherwise: str) -> object:
        """There, a cell's last value takes the place of all that the cell has shown."""
        return sys.modules["marimo"].ui.anywidget(self._widget) if self._widget else otherwise

    def fail(self, status: Status) -> None:
        if self._last is None:
            self.viewer.status(status)
        else:
            self._presenter.keep(self._last, status)
