"""A notebook cell: outputs that are updated in place, so that nothing needs clearing."""

from __future__ import annotations

import secrets
import sys
import threading
from collections.abc import Mapping
from time import perf_counter
from typing import Any, TypeAlias

from nbviz.display import capture
from nbviz.display.capture import in_notebook, running_cell
from nbviz.display.viewer import Bundle, NotebookViewer, Page, Status

__all__ = ["CellOutput", "CellViewer", "in_notebook", "running_cell"]

Header: TypeAlias = Mapping[str, object]
"""Of a kernel's message."""

_NOTHING: Bundle = {"text/plain": ""}, {}
_QUICKEST_RETURN = 0.02
"""Seconds. Outputs that are cleared more often come back only with the next update."""
_WHOLE_EVERY = 5.0
"""Seconds after which a cleared view comes back with its script, and not only its place."""


def _publisher() -> Any:
    return sys.modules["IPython"].get_ipython().display_pub


def _request() -> Header:
    """The header of the message that started this thread's cell."""
    header: Header | None = getattr(sys.stdout, "parent_header", None)
    return header or getattr(_publisher(), "parent_header", {})


class CellOutput:
    """One output of a cell, which any thread can replace at any later time.

    ``request`` names the cell, which by default is the running one.
    """

    def __init__(self, shown: Bundle = _NOTHING, request: Header | None = None) -> None:
        self._transient = {"display_id": secrets.token_hex(16)}
        self._publisher = _publisher()
        self._request = request or _request()
        if request is None or not hasattr(self._publisher, "session"):
            self._publisher.publish(*shown, transient=self._transient)
        else:
            self._send("display_data", *shown, self._request)

    def show(self, data: Mapping[str, str], metadata: Mapping[str, object] | None = None) -> None:
        if hasattr(self._publisher, "session"):
            # The id finds the output. nbclient drops what names a cell that has ended.
            parent = self._publisher.parent_header or self._request
            self._send("update_display_data", data, metadata or {}, parent)
        else:  # As under %%capture.
            self._publisher.publish(data, metadata or {}, transient=self._transient, update=True)

    def _send(
        self, kind: str, data: Mapping[str, str], metadata: Mapping[str, object], parent: Header
    ) -> None:
        # Not `publish`, which waits for two streams to be flushed, and names the running cell.
        publisher = self._publisher
        content = {"data": data, "metadata": metadata, "transient": self._transient}
        publisher.session.send(
            publisher.pub_socket, kind, content, parent=parent, ident=publisher.topic
        )


class CellViewer(NotebookViewer):
    """Three outputs: the progress line, the picture or view, and the view's updates."""

    is_saved = True

    def __init__(self) -> None:
        self._made_in = _request()
        self._request: Header | None = None
        self._cell: str | None = None
        self._line: CellOutput | None = None
        self._picture: CellOutput | None = None
        self._updates: CellOutput | None = None
        self._said = self._shown = _NOTHING
        self._cleared = False
        self._returned = self._sent_whole = 0.0
        self._lock = threading.RLock()

    def open(self) -> None:
        if threading.current_thread() is not threading.main_thread():
            self._request = self._made_in
        self._line, self._picture, self._updates = (
            CellOutput(request=self._request) for _ in range(3)
        )
        self._request = self._request or _request()
        self._cell = running_cell()
        capture.after_clearing(self._on_clearing)

    def close(self) -> None:
        capture.forget(self._on_clearing)

    def status(self, status: Status) -> None:
        said: Bundle = {"text/html": status.as_html(), "text/plain": status.text}, {}
        with self._lock:
            before = self._said
            self._said = said if status.text else _NOTHING
            if self._cleared:
                self._come_back()
            elif self._line is not None and self._said != before:
                self._line.show(*self._said)

    def page(self, page: Page, *, whole: bool = False) -> None:
        with self._lock:
            if whole or page.final or page is not self._page:
                was_updated = self._page is not None
                self._replace(page.bundle(), page)
                if was_updated and page.final and self._updates is not None:
                    self._updates.show(*_NOTHING)
                return
            if self._cleared:
                self._come_back()
            self._updates = self._updates or CellOutput(request=self._request)
            self._updates.show({"text/html": page.update(), "text/plain": ""})

    def remove_picture(self) -> None:
        with self._lock:
            if self._picture is not None:
                self._replace(_NOTHING, None)
            if self._updates is not None:
                self._updates.show(*_NOTHING)

    def next_picture(self) -> None:
        self._picture, self._shown, self._page = None, _NOTHING, None

    def html(self, markup: str) -> None:
        CellOutput(({"text/html": markup, "text/plain": "<nbviz movie>"}, {}), self._request)

    def _replace(self, shown: Bundle, page: Page | None) -> None:
        with self._lock:
            if self._cleared:
                self._come_back()
            self._shown = shown
            self._page = page
            self._sent_whole = perf_counter()
            if self._picture is None:
                self._picture = CellOutput(shown, self._request)
            else:
                self._picture.show(*shown)

    def _on_clearing(self) -> None:
        if running_cell() == self._cell and not capture.capturing_outputs():
            with self._lock:
                self._cleared, self._updates = True, None
                if perf_counter() >= self._returned + _QUICKEST_RETURN:
                    self._come_back()

    def _come_back(self) -> None:
        self._cleared = False
        self._returned = perf_counter()
        shown = self._shown
        if self._page is not None and not self._page.final:
            shown = {"text/html": self._page.place(), "text/plain": "<nbviz picture>"}, {}
            if self._returned >= self._sent_whole + _WHOLE_EVERY:
                shown = self._page.bundle()
                self._sent_whole = self._returned
        self._line = CellOutput(self._said, self._request)
        self._picture = CellOutput(shown, self._request)
