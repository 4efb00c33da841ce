"""A comparison that is shown again and again while it is followed."""

from __future__ import annotations

import sys

from nbviz.charts.presenters import BrowserPresenter, Content, Renewal, presenter_for
from nbviz.comparison.result import Comparison
from nbviz.display.marimo_cell import MarimoViewer
from nbviz.display.viewer import Status, Viewer

_RENEWAL = Renewal(first=0.0, every=10.0, share=0.02)


class LiveComparison:
    """One comparison after another in one place. ``pause`` is the seconds between two."""

    def __init__(self, viewer: Viewer, pause: float) -> None:
        self.viewer = viewer
        self._presenter = presenter = presenter_for(viewer, _RENEWAL, pause)
        self._widget = None
        if isinstance(viewer, MarimoViewer) and isinstance(presenter, BrowserPresenter):
            self._widget = presenter.view.widget()
        self._last: Content | None = None

    def show(self, comparison: Comparison, status: Status, *, final: bool = False) -> None:
        content = Content(lambda: comparison.scene, comparison.kept_picture, version=comparison)
        self._last = content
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
