"""Leaving out, whole, each setting that may hold a secret.

Nothing is cut out of a value: where a secret ends can only be guessed, and a wrong guess leaks it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

LEFT_OUT = "(left out: may hold a secret)"

# These three match names as _words gives them.
_SECRET = re.compile(
    r"pass(word|wd|phrase|code)|secret(?!ar)|credential|authori[sz]ation|sshpass"
    r"|(^|_)(pwd|cookies?|bearer)(_|$)"
    r"|(api|access|private|auth|ssh|license|signing|encryption|account|wandb|openai|aws)_?keys?(_|$)"
    r"|(^|_)(environ|env_?vars|env(ironment)?_variables)$"
)
_SECRET_IF_TEXT = re.compile(r"tokens?(_|$)|(^|_)(auth|pass|pw|jwt|webhook|dsn)(_url)?$|^key$")
"""``max_tokens=512`` is a setting."""
_VOCABULARY = re.compile(r"(^|_)(pad|eos|bos|unk|sep|cls|mask|stop|special)_token")

_NAMED_VALUE = re.compile(
    r"""(?<![\w-])(?:-+([\w-]{1,64})\s|([\w-]{1,64})[\\"']{0,4}\s{0,8}[=:])(?=\s{0,8}(\S{1,64}))"""
)
"""A flag or an assignment, and the start of its value."""
_SIGNS = re.compile(
    r"(?<![A-Za-z\d])(sk-|hf_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|wandb_v1_|AKIA|AIza|eyJ)"
    r"(?=[\w-]{0,64}[A-Za-z\d]{12})"  # The keys that well-known services issue.
    r"|(?<![^\s'\"])(?i:login|token)\s|(?<!\S)-p\s?\S|(?<!\S)(-u|--user)[\s=]\S{1,64}:"
)
_LONG_WORD = re.compile(r"[A-Za-z\d]{20,}")
_HEX = re.compile(r"[\da-f]{32,}")
_DIGEST = re.compile(r"commit|sha|hash|md5|digest|checksum|rev|git|version|(^|_)(uu)?id(_|$)")
_NUMBER = re.compile(r"[\d.]+[,;)\]}]*")


def redacted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of plain data. Each entry of a nested dict is a setting of its own.

    >>> safe = redacted({"lr": 0.1, "wandb": {"key": "abc"}, "argv": ["a.py", "--token", "abc"]})
    >>> safe == {"lr": 0.1, "wandb": {"key": LEFT_OUT}, "argv": LEFT_OUT}
    True
    """
    return _Redactor().mapping(settings)


class _Redactor:
    def __init__(self) -> None:
        self._environment = dict(os.environ)
        self._known = [
            value
            for name, value in self._environment.items()
            if len(value) >= 8 and not (value.isalpha() or os.path.isabs(value))  # noqa: PTH117
            if names_secret(name, is_text=True)
        ]

    def mapping(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        path = self._environment.get("PATH")
        has_environment = bool(path) and settings.get("PATH") == path  # As {**os.environ} has.
        safe: dict[str, Any] = {}
        for name, value in settings.items():
            if has_environment and name in self._environment:
                safe["environ"] = LEFT_OUT
            elif self._is_in_text(name):
                safe[LEFT_OUT] = LEFT_OUT
            else:
                safe[name] = self._setting(name, value)
        return safe

    def _setting(self, name: str, value: Any) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if names_secret(name, is_text=any(_texts(value))):
            return LEFT_OUT
        if isinstance(value, dict):
            is_pair = "value" in value and names_secret(str(value.get("name")), is_text=True)
            return LEFT_OUT if is_pair else self.mapping(value)
        if isinstance(value, list):  # A flag's value is the next item.
            parts = [self._setting(name, item) for item in value]
            is_safe = parts == value and not self._is_in_text(" ".join(_texts(value)))
            return value if is_safe else LEFT_OUT
        if isinstance(value, str) and (self._is_in_text(value) or _is_issued(name, value)):
            return LEFT_OUT
        return value

    def _is_in_text(self, text: str) -> bool:
        return _may_hold_secret(text) or any(secret in text for secret in self._known)


def _may_hold_secret(text: str) -> bool:
    """A lone word, such as ``SecretRoom-v0``, is followed by nothing that could be one."""
    address = text.partition("://")[2]
    if "@" in address or "?" in address or _SIGNS.search(text):
        return True
    if any("@" in word.partition(":")[2] for word in text.split()):
        return True
    if any(map(_looks_random, _LONG_WORD.findall(text))):
        return True
    if re.search(r"[\s=:|]", text) and _SECRET.search(_words(text)):
        return True
    return any(
        names_secret(flag or name, is_text=not _NUMBER.fullmatch(value))
        for flag, name, value in _NAMED_VALUE.findall(text)
    )


def _looks_random(word: str) -> bool:
    is_mixed = word not in (word.lower(), word.upper())
    return is_mixed and len(re.findall(r"\d+", word)) >= 3


def _is_issued(name: str, text: str) -> bool:
    """By its form and its name together. ``obs_key="pixels"`` and a commit's hash are settings."""
    words = _words(name)
    if words.endswith("key"):
        return any(not word.isalpha() for word in _LONG_WORD.findall(text))
    return bool(_HEX.fullmatch(text)) and not (text.isdigit() or _DIGEST.search(words))


@lru_cache(maxsize=4096)
def names_secret(name: str, *, is_text: bool) -> bool:
    words = _words(name)
    if _SECRET.search(words):
        return True
    return is_text and bool(_SECRET_IF_TEXT.search(words)) and not _VOCABULARY.search(words)


def _words(name: str) -> str:
    """
    >>> _words("--wandbApi-Key")
    'wandb_api_key'
    """
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).lower().strip("_")


def _texts(value: object) -> Iterator[str]:
    """All that are in it, in order."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
