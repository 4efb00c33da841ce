"""A training's evaluations, to be watched from its curve."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack

import numpy as np

from nbviz.adapters import envs
from nbviz.core import checks
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Episode, Evaluation
from nbviz.core.history import HasHistory, History, HistoryData
from nbviz.core.internal import internal
from nbviz.display.viewer import Status
from nbviz.display.viewers import choose_viewer
from nbviz.playback import selection
from nbviz.playback.cache import cache_of
from nbviz.playback.clips import WATCHED_EPISODE
from nbviz.playback.data import EpisodeKey, EvaluationCurve, Progress, ReplayData, throttled
from nbviz.playback.filming import FilmOptions
from nbviz.playback.options import discount, info_names, named
from nbviz.playback.renderer import EpisodeRenderer
from nbviz.playback.replay import Replay, from_data
from nbviz.readers.loading import load


def replay(
    source: HasHistory | History | str | os.PathLike[str],
    env: envs.EnvSource | None = None,
    *,
    at: Iterable[int] | int | None = None,
    action_names: Iterable[str] | Mapping[int, str] | None = None,
    info: Iterable[str] | str | None = None,
    gamma: float | None = None,
) -> Replay:
    """The evaluation curve above a player: click a point to watch the agent as it was then.

    Frames are rendered now, by playing the stored actions again from the stored seed. An episode
    that the env does not repeat gets its traces, and no frames.

    Args:
        source: A run, its history or its folder.
        env: An id, a factory or an env to render on. By default the evaluation's own.
        at: The training steps to show; each stands for the nearest evaluation. By default the
            first, the best, the last, the one after the largest drop, and others between.
        action_names: One for each action of a discrete space, or a dict of some.
        info: The numeric entries of ``info`` to show, each with a trace.
        gamma: The discount of the return that predicted values are set against. By default the
            agent's own.
    """
    history, wanted = internal(_history(source)), _steps(at)
    about = named(history.env_info or EnvInfo(), action_names)
    traced, gamma = info_names(info), discount(gamma)
    played = _by_row(history)
    curve = _curve(history, played)
    rows = np.array(list(played))
    if wanted is None:
        marked = np.flatnonzero(np.isin(rows, list(curve.tags))).tolist()
        chosen = rows[selection.fill_gaps(curve.steps[rows], marked)].tolist()
    else:
        chosen = sorted({int(rows[np.abs(curve.steps[rows] - step).argmin()]) for step in wanted})
    for row in chosen:
        curve.playable[row] = bool(played[row].episodes)
    if not (chosen := [row for row in chosen if curve.playable[row]]):
        raise ValueError("The episodes of these evaluations cannot be read. Pick others with at=.")
    renderer = EpisodeRenderer(history, env, FilmOptions(tuple(traced or ())))
    number = selection.typical_episode([played[row].returns for row in chosen])
    if cache_of(history).watched:
        number = WATCHED_EPISODE
    stored = {EpisodeKey(row, number): played[row].episodes[number] for row in chosen}
    rendered = _render_all(renderer, stored)

    def episodes_of(row: int) -> list[Episode]:
        return played[row].episodes if row in played else []

    def render(key: EpisodeKey, progress: Progress) -> Episode:
        if key.episode >= len(episodes := episodes_of(key.evaluation)):
            raise ValueError("This episode of this evaluation was not stored.")
        return rendered.get(key) or renderer.render_apart(key, episodes[key.episode], progress)

    title = " · ".join(filter(None, [history.name, about.id])) or "Replay"
    start = EpisodeKey(chosen[-1], number)
    data = ReplayData(title, about, rendered, episodes_of, render, curve, start)
    data.info, data.gamma, data.prepare = traced, gamma, renderer.prepare_worker
    return from_data(data)


def _history(source: object) -> History:
    if isinstance(source, str | os.PathLike):
        return load(source)
    if isinstance(history := getattr(source, "history", source), History):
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
    if found := selection.stored_evaluations(history):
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


def _render_all(
    renderer: EpisodeRenderer, episodes: dict[EpisodeKey, Episode]
) -> dict[EpisodeKey, Episode]:
    """Render those that need it, under a progress bar that is removed afterwards."""
    pending = [each for key, each in episodes.items() if renderer.ready(key, each) is None]
    viewer, total = choose_viewer(bool(pending)), sum(map(len, pending)) or 1
    rendered, done, count = {}, 0, 0

    @throttled
    def report(share: float) -> None:
        words = f"Rendering episode {count + 1} / {len(pending)}"
        viewer.status(Status(words, (done + share * len(pending[count])) / total))

    with ExitStack() as stack:
        viewer.open()
        stack.callback(viewer.close)
        stack.callback(viewer.status, Status(""))
        stack.enter_context(renderer.open())
        for key, episode in episodes.items():
            rendered[key] = renderer.render(key, episode, report)
            if episode in pending:
                done, count = done + len(episode), count + 1
    if failures := renderer.failures:
        checks.warn(f"In {len(failures)} of {len(episodes)} episodes: {failures[0]}")
    return rendered
