"""What a metric's name says about it."""

from __future__ import annotations

import re
from functools import lru_cache

_LOSS_WORDS = {"loss", "losses", "objective", "objectives", "obj"}
_STATISTICS = {"entropy", "kl", "clipfrac", "variance", "values", "alpha"}
"""Single-file scripts keep these under ``losses/`` too."""


@lru_cache(maxsize=1024)
def is_loss(name: str) -> bool:
    """
    >>> [is_loss(n) for n in ("train/value_loss", "LossPi", "objC", "qloss", "glossary")]
    [True, True, True, True, False]
    >>> [is_loss(f"losses/{n}") for n in ("critic", "alpha_loss", "explained_variance")]
    [True, True, False]
    """
    if name.startswith(MODEL_METRICS):
        return False
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    if name.startswith("losses/") and _STATISTICS.intersection(words):
        words = words[1:]
    return any(word in _LOSS_WORDS or word.endswith("loss") for word in words)


MODEL_METRICS = ("model/grad_norm/", "model/update_ratio/", "model/dormant/")
"""How the names of ``watch_model``'s metrics begin. A layer's name follows."""
