"""Refusing a Gymnasium that is too old, before an import fails on a name that it lacks."""

from __future__ import annotations

import re

import gymnasium

OLDEST = (1, 2)


def check_gymnasium() -> None:
    found = tuple(map(int, re.findall(r"\d+", gymnasium.__version__)[:2]))
    if found < OLDEST:
        needed = ".".join(map(str, OLDEST))
        raise ImportError(
            f"nbviz needs Gymnasium {needed} or later, and this is {gymnasium.__version__}. "
            f'Run: pip install "gymnasium>={needed}". In a notebook, then restart the kernel.'
        )
