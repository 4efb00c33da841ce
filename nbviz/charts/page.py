"""The browser's renderer as HTML for a cell, and as a module for a widget."""

from __future__ import annotations

import re
import zlib
from functools import cache
from importlib import resources

from nbviz.charts.encoding import data_url, to_json

MODULES = (
    *("dom", "numbers", "ranges", "marks", "readout", "legend"),
    *("chart", "heatmap", "map", "media", "panel", "search", "controls", "slider", "view"),
)
_ENTRIES = {"embed": ("stream", "comeback", "embed"), "widget": ("stream", "widget")}
_PADDING = re.compile(r"^\s*(//[^\n]*\n|/\*.*?\*/\n)?", re.MULTILINE | re.DOTALL)
_LINKS = re.compile(r"^import .*\n|^export (?!default)", re.MULTILINE)
_UNTYPESET = "tex2jax_ignore mathjax_ignore"


@cache
def asset(name: str, package: str = "nbviz.charts") -> str:
    """A script or a style, without indents and comment lines: each output holds a copy."""
    text = resources.files(package).joinpath("assets", name).read_text(encoding="utf-8")
    return _PADDING.sub("", text)


@cache
def joined(*modules: str, package: str = "nbviz.charts") -> str:
    """The modules in one scope."""
    return _LINKS.sub("", "".join(asset(f"{module}.js", package) for module in modules))


def script(entry: str) -> str:
    return joined(*MODULES, *_ENTRIES[entry])


def view(
    scene_id: str, message: str | None, png: bytes | None = None, width: int = 0, kernel: str = ""
) -> str:
    """A picture, and the script that puts the view in its place where scripts may run.

    With no ``message`` it only marks a place, for a view that the page has already.
    """
    release = _release()
    picture = ""
    if png is not None:
        look = f'width="{width:d}" style="max-width:100%;height:auto" alt="Charts"'
        picture = f'<img {look} src="{data_url("image/png", png)}">'
    return (
        f'<div class="{_UNTYPESET}" data-nbviz-charts="{release}" data-nbviz-scene="{scene_id}" '
        f'style="width:100%"><div class="nbviz-plain">{picture}</div>'
        f"{_wake() if message is None else _data(scene_id, message, kernel) + _start()}</div>"
    )


def update(scene_id: str, message: str) -> str:
    return f'<div class="{_UNTYPESET}" hidden>{_data(scene_id, message)}{_wake()}</div>'


@cache
def _release() -> str:
    """Outputs of another release may be in the same notebook, and each needs its own script."""
    return f"{zlib.crc32((script('embed') + asset('charts.css')).encode()):x}"


def _data(scene_id: str, message: str, kernel: str = "") -> str:
    about = f'data-nbviz-charts="{_release()}" data-nbviz-scene="{scene_id}"'
    if kernel:
        about += f' data-nbviz-kernel="{kernel}"'
    return f'<script type="application/json" {about}>{message}</script>'


def _wake() -> str:
    return f"<script>window.nbvizCharts{_release()}?.()</script>"


@cache
def _start() -> str:
    made = f'return embedded("{_release()}", {to_json(asset("charts.css"))});'
    code = f'(() => {{\n"use strict";\n{script("embed")}{made}\n}})()'
    return f"<script>(window.nbvizCharts{_release()} ??= {code})()</script>"
