"""Hyperparameters that a script gives to TensorBoard as text, as CleanRL's do."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from typing import Any

from nbviz.core.config import without_secrets

_RULE = re.compile(r"\s*\|?\s*:?-+:?\s*\|\s*:?-+:?\s*\|?\s*")
_ROW = re.compile(r"\s*\|?\s*([^|]+?)\s*\|\s*(.*?)\s*\|?\s*")
_SETTINGS = re.compile(
    r"param|config|args|argument|setting|option|command|cmd|argv|flags|cfg", re.IGNORECASE
)


def settings_in(tag: str, text: str) -> dict[str, Any]:
    """The rows of a Markdown table of two columns, where its tag or heading says what it holds.

    >>> settings_in("hyperparameters", "|param|value|\\n|-|-|\\n|lr|0.001|\\n|env|Pong-v5|")
    {'lr': 0.001, 'env': 'Pong-v5'}
    """
    lines = text.strip().splitlines()
    rule = next((n for n, line in enumerate(lines) if n and _RULE.fullmatch(line)), None)
    if rule is None or not _SETTINGS.search(f"{tag} {lines[rule - 1]}"):
        return {}
    rows = filter(None, map(_ROW.fullmatch, lines[rule + 1 :]))
    return {row[1]: _literal(row[2]) for row in rows}


def safe_to_write(tag: str, text: str) -> str:
    """Text that holds settings, without those that may hold a secret. Other text stays as it is."""
    settings = settings_in(tag, text)
    if not (settings or _SETTINGS.search(tag)):
        return text
    whole = str(without_secrets({"text": text})["text"])
    safe = without_secrets(settings)
    if not settings or (whole == text and safe == settings):
        return whole
    rows = [f"|{name}|{value}|" for name, value in safe.items()]
    return "\n".join(["|param|value|", "|-|-|", *rows])


def _literal(text: str) -> Any:
    if re.fullmatch(r"True|False|None|[-+]?[\d.]+(e[-+]?\d+)?|[\[({].*[\])}]", text):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(text)
    return text
