"""Reading a run's ``baseline``."""

from __future__ import annotations

import importlib

from nbviz.core.baselines import Baseline

_READER = "nbviz.comparison.baselines"
"""Comparisons are built on runs, so this is looked up by name, as a library's adapter is."""


def read_baselines(baseline: object) -> list[Baseline]:
    if baseline is None:
        return []
    found: list[Baseline] = importlib.import_module(_READER).baselines_of(baseline)
    return found
