"""What a metric's name says about it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

_LOSS_WORDS = {"loss", "losses", "objective", "objectives", "obj"}
_HELD_OUT = re.compile(r"(val|valid|validation|test)[_/]")
_TRAINED = re.compile(r"train[_/]")


@lru_cache(maxsize=1024)
def is_loss(name: str) -> bool:
    """
    >>> [is_loss(n) for n in ("train/value_loss", "LossPi", "objC", "qloss", "glossary")]
    [True, True, True, True, False]
    """
    if name.startswith(MODEL_METRICS):
        return False
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    return any(word in _LOSS_WORDS or word.endswith("loss") for word in words)


MODEL_METRICS = ("model/grad_norm/", "model/update_ratio/", "model/dormant/")
"""How the names of ``watch_model``'s metrics begin. A layer's name follows."""


def is_held_out(name: str) -> bool:
    return _HELD_OUT.match(name) is not None


@lru_cache(maxsize=1024)
def stem(name: str) -> str:
    """The name without its ``val_`` or ``train/``."""
    prefix = _HELD_OUT.match(name) or _TRAINED.match(name)
    return name[prefix.end() :] if prefix else name


def paired(names: Iterable[str]) -> list[list[str]]:
    """Names grouped by what they measure, in order of first appearance.

    >>> paired(["val_acc", "lr", "acc"])
    [['acc', 'val_acc'], ['lr']]
    """
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(stem(name), []).append(name)
    return [sorted(group, key=is_held_out) for group in groups.values()]
