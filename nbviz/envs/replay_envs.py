"""The env that each history's evaluations were played on, for as long as this process has it."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from nbviz.core.envinfo import EnvInfo
from nbviz.core.history import HistoryData
from nbviz.envs.api import EnvSource

_live: WeakKeyDictionary[HistoryData, EnvSource] = WeakKeyDictionary()
"""Kept apart, so that a history is plain data."""


def remember(history: HistoryData, info: EnvInfo, source: EnvSource) -> None:
    history.env_info, _live[history] = info, source
    history.env_id = source if isinstance(source, str) else None


def recall(history: HistoryData) -> EnvSource | None:
    return _live.get(history, history.env_id)
