"""What every place that shows a live picture can do."""

from __future__ import annotations

import html
import sys
from typing import Any, NamedTuple, Protocol, TypeAlias

from nbviz.core.arrays import Pixels
from nbviz.display import images, style

Bundle: TypeAlias = tuple[dict[str, str], dict[str, Any]]
"""An output's data and metadata, each by MIME type."""


class Page(Protocol):
    """Something that the browser draws and keeps up to date: ``charts.live.LiveView``."""

    @property
    def final(self) -> bool: ...

    def bundle(self) -> Bundle: ...

    def place(self) -> str: ...

    def update(self) -> str: ...

    def widget(self) -> Any: ...


class Status(NamedTuple):
    """A progress line."""

    text: str
    fraction: float | None = None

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
    """A progress line above a picture. This base shows nothing, and is what ``show=False`` gets.

    Each call carries a whole state, never a change, since Jupyter may drop messages.
    """

    shows_status = False
    shows_pictures = False
    shows_html = False
    """Whether it is in a browser, and so takes ``page`` and ``html``."""
    keeps_pictures = False
    """Whether a page is saved with the notebook, and so needs a picture to fall back on."""

    def open(self) -> None:
        """Reserve a place, below whatever has been shown so far."""

    def status(self, status: Status) -> None:
        """Replace the progress line."""

    def picture(self, pixels: Pixels) -> None:
        """Replace the picture with one that will not last."""

    def still(self, pixels: Pixels, scale: int) -> None:
        """Replace the picture with one to keep, drawn at ``scale`` times the size to show."""

    def page(self, page: Page, *, whole: bool = False) -> None:
        """Show a page in place of the picture, or pass on its update. ``whole`` sends all of it."""

    def shows(self, page: Page) -> bool:
        return False

    def remove_picture(self) -> None:
        """Take the picture away, and nothing else."""

    def remove(self) -> None:
        """Take the picture and the progress line away."""
        self.remove_picture()
        self.status(Status(""))

    def next_picture(self) -> None:
        """Leave the picture as it is, and show later ones below it."""

    def html(self, markup: str) -> None:
        """Add something that stays, such as a video, below the picture."""

    def write(self, line: str) -> None:
        """Add a line of a text log."""
        encoding = sys.stdout.encoding or "utf-8"
        print(line.encode(encoding, "backslashreplace").decode(encoding), flush=True)

    def close(self) -> None:
        """Nothing more is coming. What is shown stays."""


class NotebookViewer(Viewer):
    """Sends each picture to the browser as an image file."""

    shows_status = shows_pictures = shows_html = True

    def picture(self, pixels: Pixels) -> None:
        self._show("jpeg", images.jpeg(pixels), pixels.shape[1])

    def still(self, pixels: Pixels, scale: int) -> None:
        self._show("png", images.png(pixels), pixels.shape[1] // scale)

    def _show(self, kind: str, data: bytes, width: int) -> None:
        raise NotImplementedError
