"""A training's evaluations, to be watched from its curve."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nbviz.core import checks
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Episode, Evaluation
from nbviz.core.history import HasHistory, History, HistoryData
from nbviz.core.internal import internal
from nbviz.envs.api import EnvSource
from nbviz.playback import selection
from nbviz.playback.cache import cache_of
from nbviz.playback.data import EpisodeKey, EvaluationCurve, Progress, ReplayData
from nbviz.playback.embedding import render_choice
from nbviz.playback.evaluation_clips import WATCHED_EPISODE
from nbviz.playback.options import discount, film_options, info_names, named
from nbviz.playback.renderer import EpisodeRenderer
from nbviz.playback.replay import Replay, from_data
from nbviz.readers.loading import history_of


def replay(
    source: HasHistory | History | str | os.PathLike[str],
    env: EnvSource | None = None,
    *,
    at: Iterable[int] | int | None = None,
    action_names: Iterable[str] | Mapping[int, str] | None = None,
    info: Iterable[str] | str | None = None,
    gamma: float | None = None,
    views: Iterable[str] | str | None = None,
    episodes: Any = None,
    frame_skip: int | None = None,
    frame_size: int | None = None,
    max_seconds: float = 15.0,
) -> Replay:
    """The evaluation curve above a player: click a point to watch the agent as it was then.

    Frames are rendered now, by playing the stored actions again from the stored seed. An episode
    that the env does not repeat gets its traces, and no frames.

    Args:
        source: A run, its history or its folder.
        env: An id, a factory or an env to render on. By default the evaluation's own.
        at: The training steps to show; each stands for the nearest evaluation. By default all
            evaluations, as far as the size budget and ``max_seconds`` allow.
        action_names: One for each action of a discrete space, or a dict of some.
        info: The numeric entries of ``info`` to show, each with a trace.
        gamma: The discount of the return that predicted values are set against. By default the
            agent's own.
        views: ``["observation"]`` shows what the policy was given, beside the frame.
        episodes: ``"worst"`` or ``"best"`` for that episode of each evaluation; or rows of
            ``history.evaluation_episodes``, for just those. By default one seed in all.
        frame_skip: Render only one in so many steps. By default every step of up to 1,000.
        frame_size: The most pixels along a frame's longer side.
        max_seconds: How long to go on rendering. The first, best and last evaluations, the two
            around the largest drop, and those that you name are rendered in any case.
    """
    history, wanted = internal(_history(source)), _steps(at)
    about = named(history.env_info or EnvInfo(), action_names)
    traced, gamma, kind = info_names(info), discount(gamma), selection.kind_of(episodes)
    options = film_options(traced, views, frame_skip, frame_size)
    seconds = checks.positive("max_seconds", max_seconds)
    if options.saliency:
        raise ValueError(
            "Saliency needs the policy's weights, which an evaluation does not keep. Use "
            'nbviz.play(policy, env, views=["saliency"]), after loading a checkpoint if need be.'
        )
    if options.observation:
        options = replace(options, frame_stack=about.frame_stack)
    played = _by_row(history)
    curve = _curve(history, played)
    if episodes is None or kind is not None:
        usual = WATCHED_EPISODE if cache_of(history).watched else None
        choice = selection.choose(
            played, curve.steps, curve.means, at=wanted, kind=kind, usual=usual
        )
    elif wanted is None:
        choice = selection.from_rows(episodes, played)
    else:
        raise ValueError("Rows in episodes= name their own evaluations. Leave at= out.")
    for row in choice.unreadable:
        curve.playable[row] = False

    def episodes_of(row: int) -> list[Episode]:
        return played[row].episodes if row in played else []

    def stored(key: EpisodeKey) -> Episode:
        if key.episode >= len(own := episodes_of(key.evaluation)):
            raise ValueError("This episode of this evaluation was not stored.")
        return own[key.episode]

    def render(key: EpisodeKey, progress: Progress) -> Episode:
        return rendered.get(key) or renderer.render_apart(key, stored(key), progress)

    renderer = EpisodeRenderer(history, env, options)
    rendered, limit = render_choice(renderer, choice, stored, seconds)
    curve.opens, curve.usual, curve.why_some = choice.opens, choice.usual, limit
    title = " · ".join(filter(None, [history.name, about.id])) or "Replay"
    data = ReplayData(title, about, rendered, episodes_of, render, curve, choice.start)
    data.info, data.gamma, data.prepare = traced, gamma, renderer.prepare_worker
    data.normalizer = about.normalizer if options.observation else None
    data.listed = [key for key in choice.listed if key in rendered]
    return from_data(data)


def _history(source: object) -> History:
    if (history := history_of(source)) is not None:
        return history
    raise TypeError(
        f"replay takes a Run, a History or a run's folder, not {source!r:.60}. "
        "To watch a policy as it is now, use nbviz.play(policy, env)."
    )


def _steps(at: Iterable[int] | int | None) -> list[int] | None:
    if at is None:
        return None
    given = at if isinstance(at, Iterable) and not isinstance(at, str) else [at]
    steps = [checks.count("Each step in at", step, least=0) for step in given]
    if not steps:
        raise ValueError("at is empty. List training steps, such as at=[0, 20_000].")
    return steps


def _by_row(history: HistoryData) -> dict[int, Evaluation]:
    if found := history.numbered_evaluations():
        return found
    if len(history.evaluations):
        raise ValueError(
            "This run has evaluation scores, but not their episodes, which only nbviz's own runs "
            "store. For another tool's checkpoints, replay nbviz.evaluate_checkpoints(...)."
        )
    raise ValueError(
        "This run has no evaluations to replay. Train with nbviz.train, or give the Run an "
        "evaluator=nbviz.Evaluator(policy, env, every_steps=...)."
    )


def _curve(history: HistoryData, played: dict[int, Evaluation]) -> EvaluationCurve:
    table, rows = history.evaluations, list(played)
    names = ("step", "return_mean", "return_min", "return_max")
    steps, means, lows, highs = (np.array(table[name]) for name in names)
    tags = {rows[i]: words for i, words in selection.notable_evaluations(means[rows]).items()}
    playable = [row in played for row in range(len(steps))]
    return EvaluationCurve(steps, means, lows, highs, playable, tags)
