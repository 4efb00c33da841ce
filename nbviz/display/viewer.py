"""What every place that shows a live picture can do."""

from __future__ import annotations

import html
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias

from nbviz.display import style
from nbviz.display.images import Picture

if TYPE_CHECKING:
    from ipywidgets import Widget

Bundle: TypeAlias = tuple[dict[str, str], dict[str, object]]
"""An output's data and metadata, each by MIME type."""
CHANNELS = 4
"""Of a page's updates. A message takes the place of the last one in its channel."""


class Page(Protocol):
    """Something that the browser draws and keeps up to date: ``charts.live.LiveView``."""

    id: str
    final: bool

    def bundle(self, kernel: str = "") -> Bundle: ...

    def place(self) -> str: ...

    def update(self) -> dict[int, str]: ...

    def catch_up(self) -> list[str]: ...

    def widget(self) -> Widget: ...


class Status(NamedTuple):
    """A progress line.

    Attributes:
        recovery: The code that shows it anew, for a page that has lost its connection. With none,
            the reader is told to run the cell again.
        pause: Seconds without an update that are no cause for concern, since a step takes long.
    """

    text: str
    fraction: float | None = None
    recovery: str = ""
    pause: int = 0

    def as_html(self) -> str:
        bar = ""
        if self.fraction is not None:
            bar = (
                f'<progress value="{self.fraction:.4f}" max="1" style="width:9em;margin-right:.8em;'
                f'vertical-align:middle;accent-color:{style.BLUE}"></progress>'
            )
        # The classes keep Jupyter from typesetting what lies between two dollar signs.
        return (
            '<div class="nbviz-status tex2jax_ignore mathjax_ignore" '
            f'style="font-variant-numeric:tabular-nums">{bar}{html.escape(self.text)}</div>'
        )


class Viewer:
    """A progress line above a picture. This base shows nothing."""

    shows_pictures = False

    def open(self) -> None:
        """Reserve a place, below whatever has been shown so far."""

    def status(self, status: Status) -> None:
        """Replace the progress line."""

    def picture(self, draw: Callable[[], Picture | None]) -> None:
        """Replace the picture. Where there is no place for one, ``draw`` is not called."""

    def remove_picture(self) -> None:
        """Take the picture away, and nothing else."""

    def remove(self) -> None:
        """Take the picture and the progress line away."""
        self.remove_picture()
        self.status(Status(""))

    def next_picture(self) -> None:
        """Leave the picture as it is, and show later ones below it."""

    def write(self, line: str) -> None:
        """Add a line of a text log."""
        encoding = sys.stdout.encoding or "utf-8"
        print(line.encode(encoding, "backslashreplace").decode(encoding), flush=True)

    def close(self) -> None:
        """Nothing more is coming. What is shown stays."""


NOWHERE = Viewer()
"""What ``show=False`` gets."""


class NotebookViewer(Viewer):
    """In a browser, which draws a page in place of the picture."""

    shows_pictures = True
    is_saved = False
    """Whether a page is saved with the notebook, and so needs a picture to fall back on."""
    _page: Page | None = None

    def page(self, page: Page, *, whole: bool = False) -> None:
        """Show a page, or pass on its update. ``whole`` sends all of it."""
        raise NotImplementedError

    def shows(self, page: Page) -> bool:
        return page is self._page

    def html(self, markup: str) -> None:
        """Add something that stays, such as a video, below the page."""
        raise NotImplementedError
