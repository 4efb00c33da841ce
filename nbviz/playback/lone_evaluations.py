"""Evaluations and episodes apart from their run, as histories that the film store can serve."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from contextlib import closing, nullcontext
from functools import partial

from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Episode, Evaluation
from nbviz.core.history import HistoryData
from nbviz.envs import history_envs
from nbviz.envs.api import EnvSource
from nbviz.envs.recipe import EnvRecipe
from nbviz.playback.data import EpisodeKey
from nbviz.playback.drawing import Drawer
from nbviz.playback.film_recorder import RENDERS_NOTHING, FilmOptions
from nbviz.playback.origin import origin_of
from nbviz.playback.progress_bar import progress_bar
from nbviz.playback.training_episodes import TrainingEpisodes


def history_around(evaluation: Evaluation) -> HistoryData:
    """It has this evaluation alone."""
    history = HistoryData()
    history.env_info = evaluation.env_info
    history.add_evaluation(copy.copy(evaluation))
    history.origin = evaluation.episodes[0].origin if evaluation.episodes else None
    origin = origin_of(evaluation.episodes[0]) if evaluation.episodes else None
    if origin and isinstance(origin.env, EnvRecipe):
        history_envs.remember(history, evaluation.env_info or EnvInfo(), origin.env)
    if evaluation.step or (origin and origin.step is not None):
        history.name = f"After {evaluation.step:,} steps"
    return history


def with_frames(
    episodes: Sequence[Episode], env: EnvSource | None, options: FilmOptions
) -> list[Episode]:
    """Each that has none gives way to a copy that is rendered on ``env``, or else on its own."""
    lacking: dict[int, tuple[EnvRecipe | EnvSource, list[int]]] = {}
    for index, episode in enumerate(episodes):
        was_tried = episode.why_no_frames is not None
        source = origin_of(episode).env if env is None and not was_tried else env
        if source is not None and episode.clip is None and episode.why_no_frames != RENDERS_NOTHING:
            lacking.setdefault(id(source), (source, []))[1].append(index)
    filmed = list(episodes)
    for source, places in lacking.values():
        rendered = _render([episodes[place] for place in places], source, options)
        for place, episode in zip(places, rendered, strict=True):
            filmed[place] = episode
    return filmed


def _render(
    episodes: list[Episode], source: EnvRecipe | EnvSource, options: FilmOptions
) -> list[Episode]:
    """Each comes last in an evaluation of its own, after those that its env had played."""
    pasts = [origin_of(episode).earlier() for episode in episodes]
    played = {row: Evaluation([*pasts[row], episode]) for row, episode in enumerate(episodes)}
    making = nullcontext(source) if isinstance(source, EnvRecipe) else closing(EnvRecipe.of(source))
    with making as recipe, progress_bar() as report:
        history = HistoryData()
        history_envs.remember(history, EnvInfo(), recipe)
        stored = TrainingEpisodes(history, played, None, options, Drawer(None))
        filmed = [
            stored.render(EpisodeKey(row, len(past)), partial(report, row, len(pasts)))
            for row, past in enumerate(pasts)
        ]
    stored.warn_of_divergences(len(filmed))
    return filmed
