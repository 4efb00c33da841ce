"""The player as HTML: for a cell, and as a page of its own."""

from __future__ import annotations

import html
import zlib
from base64 import b64decode

from nbviz.charts import page as charts_page
from nbviz.core.arrays import Pixels
from nbviz.display import video
from nbviz.playback import payload
from nbviz.playback.columns import Json
from nbviz.playback.data import EpisodeKey, ReplayData

PAGE_BUDGET = 24_000_000
"""The most bytes in a saved page."""
_PACKAGE = "nbviz.playback"
_MODULES = (
    *("elements", "numbers", "episode", "store", "screen", "facts", "traces", "drawings"),
    *("verdict", "branches", "panes", "loader", "clock", "controls", "player"),
)
_SHARED = ("dom", "numbers", "ranges")
"""The charts' modules that those use."""
_FALLBACK_WIDTH = 600
_TRUST_NOTEBOOK = "Trust this notebook to get the whole player."
_TRUST_PAGE = "The whole player needs scripts. In JupyterLab, click “Trust HTML” above."


def script(function: str, *entries: str, curve: bool = True) -> str:
    """An expression for a function of the modules ``entries``. A play needs no code for a curve.

    The player's modules have a scope inside the charts', so that their names cannot collide.
    """
    shared = charts_page.joined(*(charts_page.MODULES if curve else _SHARED))
    own = charts_page.joined(*_MODULES, *["curve", "scenarios"] * curve, *entries, package=_PACKAGE)
    return f'(() => {{\n"use strict";\n{shared}\n{{\n{own}\nreturn {function};\n}}\n}})()'


def style(*, curve: bool = True) -> str:
    own = (
        charts_page.asset(name, _PACKAGE) for name in ("player.css", "traces.css", "branches.css")
    )
    return "".join(own) + charts_page.asset("charts.css") * curve


def fragment(replay: ReplayData, budget: int, trust: str = _TRUST_NOTEBOOK) -> str:
    """A plain video, and the script that puts the player in its place where scripts may run."""
    if not replay.embedded:
        return "<div>Nothing was played.</div>"
    curve = replay.curve is not None
    data = payload.pack(replay, budget)
    code = script("embed", "embed", curve=curve)
    # Outputs of another release may be in the same notebook, and each needs its own script.
    release = f"{zlib.crc32(code.encode()):x}"
    return "".join(
        [
            f'<div class="nbviz-replay tex2jax_ignore mathjax_ignore" data-nbviz="{release}">',
            f"<style>{style(curve=curve)}</style>",
            f'<div class="nbviz-plain">{_plain(replay, replay.start, data, trust)}</div>',
            f'<script type="application/json">{payload.to_json(data)}</script>',
            f'<script>{code}("{release}")</script></div>',
        ]
    )


def document(replay: ReplayData) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta name="color-scheme" content="light dark"><link rel="icon" href="data:,">'
        f"<title>{html.escape(replay.title)}</title></head>"
        '<body style="max-width:960px;margin:24px auto;padding:0 12px">'
        f"{fragment(replay, PAGE_BUDGET, _TRUST_PAGE)}</body></html>\n"
    )


def _plain(replay: ReplayData, key: EpisodeKey, data: Json, trust: str) -> str:
    """What an untrusted notebook shows. Its media move here from ``data``, to be stored once."""
    episode = replay.embedded[key]
    entry = data["episodes"][str(key)]
    clip = entry["clip"] or {}
    shown = html.escape(entry["why"] or "")
    if "video" in clip:
        source = b64decode(clip.pop("video"))
        shown = video.as_html(source, min(clip["width"], _FALLBACK_WIDTH), _poster(source))
    elif clip:
        text = "".join(span.text for span in clip["texts"][0])[:20_000]
        shown = f'<pre style="white-space:pre-wrap">{html.escape(text)}</pre>'
    if entry["drawing"]:
        picture = f"data:image/png;base64,{entry['drawing'].pop('png')}"
        look = "display:block;width:760px;max-width:100%"
        shown += f'<img alt="Drawing" style="{look}" src="{picture}">'
    ending = "terminated" if episode.terminated else "cut off"
    facts = f"{len(episode):,} steps, return {episode.episode_return:g}, {ending}"
    caption = html.escape(f"{replay.title} · {entry['label']} · {facts}.")
    notes = html.escape(" ".join(data["branches"]["notes"]) + " ") if data["branches"] else ""
    return f"{shown}<div>{caption} {notes}{trust}</div>"


def _poster(source: bytes) -> Pixels | None:
    frame = video.first_frame(source)
    if frame is None:
        return None
    width, height = video.size_of(frame)
    scale = _FALLBACK_WIDTH / max(width, height)
    if scale >= 1:
        return frame
    return video.resized(frame, (max(round(width * scale), 1), max(round(height * scale), 1)))
