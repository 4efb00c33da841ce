"""Users' text in a figure: never read as mathtext, in a font that has its letters, and measured."""

from __future__ import annotations

import unicodedata
from functools import cache, lru_cache
from typing import Any

from matplotlib import font_manager
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FT2Font

from nbviz.core import checks
from nbviz.display.style import DPI, INK, TEXT_SIZE

_FAMILY = "DejaVu Sans"  # It comes with matplotlib, so pictures look the same everywhere.


def literal(text: str, size: float = TEXT_SIZE, color: str = INK) -> dict[str, Any]:
    """Keyword arguments that make matplotlib show ``text`` as typed."""
    return {
        "fontfamily": families(text),
        "fontsize": size,
        "color": color,
        "parse_math": False,
        "usetex": False,
    }


def families(text: str) -> list[str]:
    """The usual font, then installed ones for the letters that it lacks."""
    chosen = [_FAMILY]
    for letter in () if text.isascii() else sorted(set(text)):
        printed = unicodedata.category(letter)[0] != "C"
        if printed and not any(_has(family, letter) for family in chosen):
            chosen += _family_with(letter)
    return chosen


@lru_cache(maxsize=4096)
def width(text: str, size: float = TEXT_SIZE) -> float:
    """Of the widest line, in pixels."""
    font = FontProperties(family=families(text), size=size)
    measure: Any = RendererAgg(1, 1, DPI).get_text_width_height_descent
    return max(float(measure(line or " ", font, False)[0]) for line in text.split("\n"))


@lru_cache(maxsize=1024)
def wrap(text: str, limit: float, size: float = TEXT_SIZE, lines: int = 12) -> str:
    """Break ``text`` into lines of at most ``limit`` pixels, at a space or ``/`` where it can."""
    done: list[str] = []
    for rest in text.split("\n"):
        while len(done) < lines and len(rest) > 1 and (full := width(rest[:400], size)) > limit:
            cut = max(1, int(len(rest[:400]) * limit / full))
            while cut > 1 and width(rest[:cut], size) > limit:
                cut -= 1
            natural = max(rest.rfind(mark, cut // 2, cut) for mark in " /_") + 1
            done.append(rest[: natural or cut].rstrip())
            rest = rest[natural or cut :]
        done.append(rest)
    return "\n".join(done[:lines]) + ("…" if len(done) > lines else "")


@cache
def _family_with(letter: str) -> list[str]:
    fonts = font_manager.fontManager.ttflist
    installed = {font.name for font in fonts if (font.style, font.weight) == ("normal", 400)}
    for family in sorted(installed, key=lambda name: ("Sans" not in name, name)):
        # Last Resort has a placeholder for every letter, and colour fonts cannot be drawn.
        if not any(word in family for word in ("Last Resort", "Color")) and _has(family, letter):
            return [family]
    checks.warn(
        f"No font that matplotlib knows has {letter!r}, so pictures show a box for it. Install one "
        "(such as Noto Sans), delete the folder matplotlib.get_cachedir(), and restart the kernel."
    )
    return []


def _has(family: str, letter: str) -> bool:
    return bool(_font(family).get_char_index(ord(letter)))


@cache
def _font(family: str) -> FT2Font:
    return font_manager.get_font(font_manager.findfont(FontProperties(family=[family])))
