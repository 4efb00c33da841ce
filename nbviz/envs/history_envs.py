"""The envs that a history's evaluations and kept training episodes were played on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Protocol
from weakref import WeakKeyDictionary

from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Evaluation
from nbviz.core.history import HistoryData
from nbviz.core.kept import KeptEpisode
from nbviz.core.table import Table
from nbviz.envs import sources
from nbviz.envs.api import EnvSource
from nbviz.envs.library import EnvCopier
from nbviz.envs.recipe import EnvRecipe


class TrainingEnv(Protocol):
    is_played_unasked: bool
    """Whether copies of it may be played in the background."""

    def copier(self, *, unasked: bool = False) -> EnvCopier: ...


_training: WeakKeyDictionary[Table, dict[Evaluation, TrainingEnv]] = WeakKeyDictionary()
_live: WeakKeyDictionary[Table, EnvRecipe] = WeakKeyDictionary()
"""Kept apart, so that a history is plain data. A set's view shares the table of evaluations."""


def remember(history: HistoryData, info: EnvInfo, recipe: EnvRecipe) -> None:
    _live[history.evaluations] = recipe
    history.env_info = info
    history.env_id = recipe.source if isinstance(recipe.source, str) else None


def recall(history: HistoryData) -> EnvRecipe | None:
    """``None`` unless the evaluations were played in this process."""
    return _live.get(history.evaluations)


def remember_env_of(history: HistoryData, kept: KeptEpisode, env: TrainingEnv) -> None:
    _training.setdefault(history.episodes, {})[kept.played] = env


def env_of(history: HistoryData, kept: KeptEpisode) -> TrainingEnv | None:
    """``None`` unless the run has watched an env in this process."""
    return _training.get(history.episodes, {}).get(kept.played)


def forget_unkept(history: HistoryData) -> None:
    envs = _training.get(history.episodes, {})
    for played in envs.keys() - {kept.played for kept in history.kept}:
        del envs[played]


@contextmanager
def recipe_for(history: HistoryData, given: EnvSource | None, fix: str) -> Iterator[EnvRecipe]:
    """That of the env that the user gives, or of the evaluations', or of what the folder names.

    ``fix`` ends the message of a ``ValueError``.
    """
    if given is None and (live := recall(history)) is not None:
        yield live
        return
    if given is None:
        given = history.env_id or sources.from_folder(history.env_info or EnvInfo(), fix)
    with closing(EnvRecipe.of(given)) as recipe:
        yield recipe
