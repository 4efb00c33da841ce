"""A cell of marimo, which is no IPython kernel and has no outputs that can be updated by id."""

from __future__ import annotations

import sys

from nbviz.display.viewer import NotebookViewer, Page, Status


def in_marimo() -> bool:
    marimo = sys.modules.get("marimo")
    return marimo is not None and bool(marimo.running_in_notebook())


class MarimoViewer(NotebookViewer):
    def __init__(self) -> None:
        self._marimo = sys.modules["marimo"]
        self._places: dict[str, int] = {}
        self._said = Status("")

    def open(self) -> None:
        self._put("line", self._marimo.Html(""))

    def status(self, status: Status) -> None:
        if status != self._said:
            self._said = status
            self._put("line", self._marimo.Html(status.as_html() if status.text else ""))

    def page(self, page: Page, *, whole: bool = False) -> None:
        if page is not self._page:
            self._page = page
            self._put("picture", self._marimo.ui.anywidget(page.widget()))

    def remove_picture(self) -> None:
        self._page = None
        self._put("picture", self._marimo.Html(""))

    def next_picture(self) -> None:
        self._page = None
        self._places.pop("picture", None)

    def html(self, markup: str) -> None:
        self._marimo.output.append(self._marimo.Html(markup))

    def _put(self, role: str, shown: object) -> None:
        output = self._marimo.output
        if role not in self._places:
            self._places[role] = _outputs_so_far()
        try:
            output.replace_at_index(shown, self._places[role])
        except IndexError:  # The user's loop has cleared the cell.
            self._places, self._page = {}, None


def _outputs_so_far() -> int:
    """marimo has no public way to ask where the next output will go."""
    context = sys.modules["marimo._runtime.context"].get_context().execution_context
    return len(context.output or ()) if context is not None else 0
