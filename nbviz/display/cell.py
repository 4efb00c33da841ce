"""A notebook cell: outputs that are updated in place, so that nothing needs clearing."""

from __future__ import annotations

import sys
from base64 import b64encode
from collections.abc import Mapping

from nbviz.display.viewer import NotebookViewer, Status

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


class CellOutput:
    """One output of the running cell, which can be replaced at any later time."""

    def __init__(self) -> None:
        from IPython.display import display

        self._handle = display(_NOTHING, raw=True, display_id=True)

    def show(self, data: Mapping[str, str], metadata: Mapping[str, object] | None = None) -> None:
        self._handle.update(data, raw=True, metadata=metadata or {})


class CellViewer(NotebookViewer):
    def __init__(self) -> None:
        self._line: CellOutput | None = None
        self._picture: CellOutput | None = None

    def open(self) -> None:
        self._line, self._picture = CellOutput(), CellOutput()

    def status(self, status: Status) -> None:
        if self._line is not None:
            shown = {"text/html": status.as_html(), "text/plain": status.text}
            self._line.show(shown if status.text else _NOTHING)

    def remove_picture(self) -> None:
        if self._picture is not None:
            self._picture.show(_NOTHING)

    def next_picture(self) -> None:
        self._picture = None

    def html(self, markup: str) -> None:
        CellOutput().show({"text/html": markup, "text/plain": "<nbviz movie>"})

    def _show(self, kind: str, data: bytes, width: int) -> None:
        self._picture, mime = self._picture or CellOutput(), f"image/{kind}"
        bundle = {mime: b64encode(data).decode(), "text/plain": "<nbviz picture>"}
        self._picture.show(bundle, {mime: {"width": width}})
