"""Keeping a viewer up to date: with scenes for a browser to draw, or with pixels."""

from __future__ import annotations

import math
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple, Protocol

from nbviz.charts.live import LiveView
from nbviz.charts.scene import Scene
from nbviz.charts.stream import allowance
from nbviz.display.images import Picture
from nbviz.display.viewer import NotebookViewer, Status, Viewer

_FALLBACK_RATES = 4_000, 1_500
"""Bytes a second for renewing the fallback, which sends the whole view, when new and when old."""


class Content(NamedTuple):
    """What there is to show. Each form takes time to make, so it is made only on demand.

    Attributes:
        version: Differs from the last content's whenever the picture may.
    """

    scene: Callable[[], Scene]
    picture: Callable[[], Picture | None]
    version: object


class Renewal(NamedTuple):
    """When a live view gets a new fallback picture, for a notebook that is saved meanwhile.

    Attributes:
        first: Seconds to the first.
        every: Seconds between two, at the least.
        share: Of wall time, the most that they take.
    """

    first: float
    every: float
    share: float


class Presenter(Protocol):
    def update(self, content: Content, status: Status) -> None:
        """Show content that a later one will replace."""

    def say(self, status: Status) -> None:
        """Replace only the progress line."""

    def renew_fallback(self, content: Content) -> None:
        """Draw the fallback picture if it is due. The next update carries it."""

    def keep(self, content: Content, status: Status | None = None) -> None:
        """Show the content that stays."""

    def clear(self, status: Status) -> None:
        """Leave only the progress line."""

    def amend(self, scene: Scene) -> None:
        """Replace the scene that was kept, from any thread, unless it has been taken away."""


def presenter_for(viewer: Viewer, renewal: Renewal, pause: float = 0.0) -> Presenter:
    """``pause`` is how many seconds are meant to pass between updates."""
    if isinstance(viewer, NotebookViewer):
        return BrowserPresenter(viewer, renewal, pause)
    return PixelPresenter(viewer)


class PixelPresenter:
    """For a window. A viewer with no place for a picture, such as a terminal, has none drawn."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._pictured: object = None

    def update(self, content: Content, status: Status) -> None:
        self.keep(content, status)

    def say(self, status: Status) -> None:
        self._viewer.status(status)

    def renew_fallback(self, content: Content) -> None:
        """Pixels need none."""

    def keep(self, content: Content, status: Status | None = None) -> None:
        if content.version != self._pictured:
            self._viewer.picture(content.picture)
            self._pictured = content.version
        if status is not None:
            self.say(status)

    def clear(self, status: Status) -> None:
        self._viewer.remove_picture()
        self.say(status)

    def amend(self, scene: Scene) -> None:
        """What comes late, a clip, is not in a picture."""


class BrowserPresenter:
    """For a notebook. One view takes every scene, and so keeps what the reader has set."""

    def __init__(self, viewer: NotebookViewer, renewal: Renewal, pause: float) -> None:
        self._viewer, self._renewal = viewer, renewal
        self.view = LiveView(pause)
        self._scene = Scene([])
        self._pictured: object = None
        self._last_status: Status | None = None
        self._begun = perf_counter()
        self._renewed = -math.inf
        self._fallback_due = self._begun + renewal.first
        self._fallback_is_new = False

    def update(self, content: Content, status: Status) -> None:
        before, self._scene = self._scene, content.scene()
        if self._scene.completions and not before.completions:  # Their script must be saved too.
            self._fallback_is_new = True
        self.say(status)

    def say(self, status: Status) -> None:
        # The view has the line, so that it can tell when the line is old.
        self._viewer.page(self.view.set(self._scene, status), whole=self._fallback_is_new)
        self._viewer.status(Status(""))
        self._fallback_is_new = False

    def renew_fallback(self, content: Content) -> None:
        start = perf_counter()
        allowed = (start - self._renewed) * allowance(start - self._begun, _FALLBACK_RATES)
        is_due = start >= self._fallback_due and allowed >= self.view.bundle_size
        if is_due and self._draw_fallback(content):
            now = self._renewed = perf_counter()
            self._fallback_due = now + max((now - start) / self._renewal.share, self._renewal.every)

    def keep(self, content: Content, status: Status | None = None) -> None:
        self._draw_fallback(content)
        self._scene = content.scene()
        self._last_status = status
        if not self._scene.panels:
            self.clear(status or Status(""))
            return
        if status is not None and self._viewer.is_saved:  # The line must show with no script too.
            self._viewer.status(status)
        self._show_final(self._scene)

    def clear(self, status: Status) -> None:
        self._last_status = status
        self.amend(Scene([]))  # A reloaded page learns of the end only from its view.
        self._viewer.remove_picture()
        self._viewer.status(status)

    def amend(self, scene: Scene) -> None:
        if self._viewer.shows(self.view):
            self._show_final(scene)

    def _show_final(self, scene: Scene) -> None:
        self.view.set(scene, self._last_status, final=True, said_above=self._viewer.is_saved)
        self._viewer.page(self.view)

    def _draw_fallback(self, content: Content) -> bool:
        """Says whether it drew."""
        if not self._viewer.is_saved or content.version == self._pictured:
            return False
        self._pictured = content.version
        if (picture := content.picture()) is not None:
            self.view.set_picture(*picture)
            self._fallback_is_new = True
        return True
