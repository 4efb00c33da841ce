"""A notebook cell: outputs that are updated in place, so that nothing needs clearing."""

from __future__ import annotations

import secrets
import sys
import threading
from collections.abc import Mapping
from time import perf_counter
from typing import Any

from nbviz.display import capture, cell_requests, comeback
from nbviz.display.capture import in_notebook, running_cell
from nbviz.display.cell_requests import Header
from nbviz.display.viewer import CHANNELS, Bundle, NotebookViewer, Page, Status

__all__ = ["CellOutput", "CellViewer", "in_notebook", "running_cell"]

_NOTHING: Bundle = {"text/plain": ""}, {}
_NO_MESSAGE: Bundle = {"text/html": "<div hidden></div>", "text/plain": ""}, {}
"""VS Code gives empty text a line's height, and this none."""
_QUICKEST_RETURN = 0.02
"""Seconds. Outputs that are cleared more often come back only with the next update."""
_WHOLE_EVERY = 5.0
"""Seconds after which a cleared view comes back with its script, and not only its place."""


def _publisher() -> Any:
    return sys.modules["IPython"].get_ipython().display_pub


def _bundle(page: Page) -> Bundle:
    """Only a live view is told its kernel, so a finished one has none to connect to."""
    return page.bundle("" if page.final else comeback.offer(page))


class CellOutput:
    """One output of a cell, which any thread can replace at any later time.

    ``request`` names the cell, which by default is the running one.
    """

    def __init__(self, shown: Bundle = _NOTHING, request: Header | None = None) -> None:
        self._transient = {"display_id": secrets.token_hex(16)}
        self._publisher = _publisher()
        self._request = request or cell_requests.request()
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
    """An output each for the progress line, the view, and the channels of its updates."""

    is_saved = True

    def __init__(self) -> None:
        self._made_in = cell_requests.request()
        self._request: Header | None = None
        self._cell: str | None = None
        self._line: CellOutput | None = None
        self._picture: CellOutput | None = None
        self._updates: dict[int, CellOutput] = {}
        self._filled: set[int] = set()
        """The channels whose outputs hold a message."""
        self._said = self._shown = _NOTHING
        self._cleared = False
        self._returned = self._sent_whole = 0.0
        self._lock = threading.RLock()

    def open(self) -> None:
        if threading.current_thread() is not threading.main_thread():
            self._request = self._made_in
        self._line = CellOutput(request=self._request)
        self._request = self._request or cell_requests.request()
        self._picture = CellOutput(request=self._request)
        self._updates = {n: CellOutput(_NO_MESSAGE, self._request) for n in range(CHANNELS)}
        self._cell = str(self._request.get("msg_id"))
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
                self._replace(_bundle(page), page)
                if page.final:
                    self._empty_channels()
                    comeback.keep(page)
                return
            if self._cleared:
                self._come_back()
            for channel, markup in page.update().items():
                if channel not in self._updates:
                    self._updates[channel] = CellOutput(request=self._request)
                self._updates[channel].show({"text/html": markup, "text/plain": ""})
                self._filled.add(channel)

    def remove_picture(self) -> None:
        with self._lock:
            if self._picture is not None:
                self._replace(_NOTHING, None)
            self._empty_channels()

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

    def _empty_channels(self) -> None:
        while self._filled:
            self._updates[self._filled.pop()].show(*_NO_MESSAGE)

    def _on_clearing(self) -> None:
        if running_cell() == self._cell and not capture.capturing_outputs():
            with self._lock:
                self._cleared = True
                self._updates.clear()
                self._filled.clear()
                if perf_counter() >= self._returned + _QUICKEST_RETURN:
                    self._come_back()

    def _come_back(self) -> None:
        self._cleared = False
        self._returned = perf_counter()
        shown = self._shown
        if self._page is not None and not self._page.final:
            shown = {"text/html": self._page.place(), "text/plain": "<nbviz picture>"}, {}
            if self._returned >= self._sent_whole + _WHOLE_EVERY:
                shown = _bundle(self._page)
                self._sent_whole = self._returned
        self._line = CellOutput(self._said, self._request)
        self._picture = CellOutput(shown, self._request)
