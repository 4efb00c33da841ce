"""A notebook cell: outputs that are updated in place, so that nothing needs clearing."""

from __future__ import annotations

import sys
from base64 import b64encode
from typing import Any

from nbviz.core.arrays import Pixels
from nbviz.display import images
from nbviz.display.viewer import Status, Viewer

_NOTHING = {"text/plain": ""}


def in_notebook() -> bool:
    """Whether this is a Jupyter kernel, as opposed to a script or IPython in a terminal."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and getattr(ipython.get_ipython(), "kernel", None) is not None


def running_cell() -> str | None:
    """Tells one run of a cell, or one call of a widget's handler, from every other."""
    if not in_notebook():
        return None
    request = sys.modules["IPython"].get_ipython().get_parent()
    return str(request.get("header", {}).get("msg_id"))


class Slot:
    """One output of the running cell, which can be replaced at any later time."""

    def __init__(self) -> None:
        from IPython.display import display

        self._handle = display(_NOTHING, raw=True, display_id=True)

    def show(self, data: dict[str, Any], metadata: dict[str, Any] | None = None) -> None:
        self._handle.update(data, raw=True, metadata=metadata or {})

    def empty(self) -> None:
        self.show(_NOTHING)


class CellViewer(Viewer):
    shows_status = shows_pictures = shows_html = True

    def __init__(self) -> None:
        self._line: Slot | None = None
        self._picture: Slot | None = None

    def open(self) -> None:
        self._line, self._picture = Slot(), Slot()

    def status(self, status: Status) -> None:
        if self._line is not None:
            shown = {"text/html": status.as_html(), "text/plain": status.text}
            self._line.show(shown if status.text else _NOTHING)

    def picture(self, pixels: Pixels) -> None:
        self._show("image/jpeg", images.jpeg(pixels), pixels.shape[1])

    def still(self, pixels: Pixels, scale: int) -> None:
        self._show("image/png", images.png(pixels), pixels.shape[1] // scale)

    def remove_picture(self) -> None:
        if self._picture is not None:
            self._picture.empty()

    def next_picture(self) -> None:
        self._picture = None

    def html(self, markup: str) -> None:
        Slot().show({"text/html": markup, "text/plain": "<nbviz movie>"})

    def _show(self, kind: str, data: bytes, width: int) -> None:
        self._picture = self._picture or Slot()
        bundle = {kind: b64encode(data).decode(), "text/plain": "<nbviz picture>"}
        self._picture.show(bundle, {kind: {"width": width}})
