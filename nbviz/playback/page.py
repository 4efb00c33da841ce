"""The player as HTML: for a cell, and as a page of its own."""

from __future__ import annotations

import html
import re
import zlib
from base64 import b64decode
from functools import cache
from importlib import resources

from nbviz.display import video
from nbviz.playback import packing
from nbviz.playback.columns import Json
from nbviz.playback.data import EpisodeKey, ReplayData

PAGE_BUDGET = 24_000_000
"""The most bytes in a saved page."""
_PARTS = ("dom", "take", "screen", "facts", "traces", "curve", "controls", "player")
_FALLBACK_WIDTH = 600
_TRUST_NOTEBOOK = "Trust this notebook to get the whole player."
_TRUST_PAGE = "The whole player needs scripts. In JupyterLab, click “Trust HTML” above."
_PADDING = re.compile(r"^\s*(//[^\n]*\n|/\*.*?\*/\n)?", re.MULTILINE | re.DOTALL)


@cache
def asset(name: str) -> str:
    """A script or a style, without indents and comment lines: each output holds a copy."""
    text = resources.files(__package__).joinpath("assets", name).read_text(encoding="utf-8")
    return _PADDING.sub("", text)


def script(entry: str) -> str:
    """The parts in one scope, ending with ``entry``: the one that starts a player."""
    return "\n".join(asset(f"{part}.js") for part in (*_PARTS, entry))


def style() -> str:
    return asset("player.css") + asset("charts.css")


def fragment(replay: ReplayData, budget: int, trust: str = _TRUST_NOTEBOOK) -> str:
    """A plain video, and the script that puts the player in its place where scripts may run."""
    if not replay.embedded:
        return "<div>Nothing was played.</div>"
    data, code = packing.pack(replay, budget), script("embed")
    # Outputs of another release may be in the same notebook, and each needs its own script.
    release = f"{zlib.crc32(code.encode()):x}"
    return "".join(
        [
            f'<div class="nbviz-replay tex2jax_ignore mathjax_ignore" data-nbviz="{release}">',
            f"<style>{style()}</style>",
            f'<div class="nbviz-plain">{_plain(replay, replay.start, data, trust)}</div>',
            f'<script type="application/json">{packing.to_json(data)}</script>',
            f'<script>(() => {{\n"use strict";\n{code}\nembed("{release}");\n}})()</script></div>',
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
    """What an untrusted notebook shows. The video moves here from ``data``, to be stored once."""
    episode, entry = replay.embedded[key], data["takes"][str(key)]
    clip, shown = entry["clip"] or {}, html.escape(entry["why"] or "")
    if "video" in clip:
        source = b64decode(clip.pop("video"))
        poster = video.first_frame(source)
        if poster is not None and (scale := _FALLBACK_WIDTH / max(video.size_of(poster))) < 1:
            width, height = (max(round(side * scale), 1) for side in video.size_of(poster))
            poster = video.resized(poster, (width, height))
        shown = video.as_html(source, min(clip["width"], _FALLBACK_WIDTH), poster)
    elif clip:
        text = "".join(span.text for span in clip["texts"][0])[:20_000]
        shown = f'<pre style="white-space:pre-wrap">{html.escape(text)}</pre>'
    ending = "terminated" if episode.terminated else "cut off"
    facts = f"{len(episode):,} steps, return {episode.episode_return:g}, {ending}"
    caption = html.escape(f"{replay.title} · {entry['label']} · {facts}.")
    return f"{shown}<div>{caption} {trust}</div>"
