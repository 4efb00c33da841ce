"""The buttons and the news above a job's dashboard or a sweep's comparison."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from nbviz.display import capture, style
from nbviz.display.cell import CellOutput
from nbviz.display.widgets import show_in
from nbviz.jobs.news import News, as_shown, labelled

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
_BUTTONS = ("Pause", "Resume", "Stop")
_MOST_WARNINGS = 20
_TEXT = "flex:none;margin:0;white-space:pre-wrap;word-break:break-word;font:12px/1.3 monospace"
_COLORS = {"prints": "#8888", "warnings": "#e69f00", "errors": style.ALARM}


class State(NamedTuple):
    """What the controls show."""

    words: str
    buttons: Mapping[str, Callable[[], None]]
    rows: Sequence[Sequence[str]] = ()
    """Of a table of jobs."""
    errors: str = ""


class Controls:
    """A widget, which comes back after a reload. In a cell, plain output replaces it at the end."""

    def __init__(self, news: Mapping[str, News], output: Any) -> None:
        """``news`` is by the label for its lines."""
        import ipywidgets

        self._news = news
        self._printed = ""
        self._warned: dict[str, None] = {}
        self._state = State("", {})
        self._buttons = {name: ipywidgets.Button(description=name) for name in _BUTTONS}
        for name, button in self._buttons.items():
            button.layout = {"display": "none", "width": "7em"}
            button.on_click(partial(self._press, name))
        self._words = ipywidgets.HTML()
        self._table = ipywidgets.HTML()
        # Each has its own, so that a new print does not scroll a traceback away.
        self._texts = {kind: ipywidgets.HTML() for kind in _COLORS}
        bar = ipywidgets.HBox([*self._buttons.values(), self._words])
        box = ipywidgets.VBox([bar, self._table, *self._texts.values()])
        self._cell_output = None
        if output is not None:
            show_in(output, box, role="controls")
        elif capture.capturing_outputs():
            from IPython.display import display

            display(box)
        else:
            view = {"model_id": box.model_id, "version_major": 2, "version_minor": 0}
            bundle: dict[str, Any] = {_WIDGET_VIEW: view, "text/plain": "<nbviz controls>"}
            self._cell_output = CellOutput((bundle, {}))

    def show(self, state: State, *, final: bool) -> None:
        self._state = state
        self._read_news()
        for name, button in self._buttons.items():
            button.layout.display = None if name in state.buttons else "none"
        warned = "\n".join(f"Warning: {one}" for one in list(self._warned)[-_MOST_WARNINGS:])
        texts = {"prints": self._printed.strip("\n"), "warnings": warned, "errors": state.errors}
        _fill(self._words, _as_words(state.words))
        _fill(self._table, _as_table(state.rows))
        for kind, text in texts.items():
            _fill(self._texts[kind], _as_block(text, _COLORS[kind]))
        if final and self._cell_output is not None:
            markup = "".join(one.value for one in (self._words, self._table, *self._texts.values()))
            lines = [state.words, *map("  ".join, state.rows), *texts.values()]
            plain = "\n".join(filter(None, lines))
            self._cell_output.show({"text/html": markup, "text/plain": plain})

    def _read_news(self) -> None:
        for label, news in self._news.items():
            printed, warned = news.read()
            if printed:
                self._printed = as_shown(self._printed + labelled(printed, label))
            self._warned |= dict.fromkeys(label + message for message in warned)

    def _press(self, name: str, _: object) -> None:
        if action := self._state.buttons.get(name):
            action()


def _fill(widget: Any, markup: str) -> None:
    widget.value = markup
    widget.layout.display = None if markup else "none"


def _as_words(words: str) -> str:
    return words and _plain(html.escape(words), "padding:0 .4em")


def _as_table(rows: Iterable[Sequence[str]]) -> str:
    cell = '<td style="padding:0 1.5em 0 .4em;text-align:left;line-height:1.5">{}</td>'
    lines = ("".join(cell.format(html.escape(text)) for text in row) for row in rows)
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return body and _plain(f'<table style="margin:0;font-size:12px">{body}</table>', "")


def _as_block(text: str, color: str) -> str:
    """Laid out in reverse, it opens at its end."""
    box = "display:flex;flex-direction:column-reverse;max-height:12em;overflow:auto;margin:2px 0"
    edge = f"border-left:3px solid {color};padding-left:.6em"
    return text and _plain(f'<pre style="{_TEXT}">{html.escape(text)}</pre>', f"{box};{edge}")


def _plain(markup: str, css: str) -> str:
    """The classes keep Jupyter from typesetting what lies between two dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{css}">{markup}</div>'
