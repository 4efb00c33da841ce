"""A clip of each evaluation, rendered by the worker while the training goes on."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial
from weakref import ref

import numpy as np
from gymnasium.vector import VectorEnv

from nbviz.core.context import AgentContext
from nbviz.core.episode import Clip, Episode, Evaluation
from nbviz.core.events import Callback
from nbviz.core.history import HistoryData
from nbviz.core.internal import internal
from nbviz.core.text import short
from nbviz.envs import frames, replay_envs
from nbviz.envs.api import AnyEnv, EnvSource, spaces_of
from nbviz.envs.making import drawing_mode
from nbviz.envs.sources import Copier
from nbviz.playback import selection, sending, worker
from nbviz.playback.cache import cache_of
from nbviz.playback.data import EpisodeKey
from nbviz.playback.film_recorder import Film, FilmOptions
from nbviz.playback.pictures import has_image
from nbviz.rollout.repeat import Diverged

WATCHED_EPISODE = 0
"""The same in each evaluation, so that any two clips start alike."""
_OPTIONS = FilmOptions()
_MOST_WAITING = 200
_MOST_FAILURES = 3
"""In a row. After that no more is tried."""


class EvaluationClips(Callback):
    """The ``Clips`` of a run. ``replay`` finds them in the history's cache.

    Attributes:
        failure: Why the latest clip could not be made.
    """

    def __init__(self, history: HistoryData) -> None:
        self.failure: str | None = None
        self._history, self._cache = ref(history), cache_of(history)
        self._clips: dict[int, Clip] = {}
        self._captions: dict[int, str] = {}
        self._waiting: dict[EpisodeKey, Future[Film]] = {}
        self._changed = threading.Condition()
        self._begun = False
        self._failures = 0
        self._previous: Evaluation | None = None
        self._spare: list[Future[Film]] = []

    def ready(self) -> Mapping[int, Clip]:
        with self._changed:
            return dict(self._clips)

    def caption(self, row: int) -> str:
        return self._captions.get(row, "")

    def wait(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting, seconds)

    def on_play_begin(self, context: AgentContext) -> None:
        """The env is packed before it renders, and again if it may have changed since."""
        if self._begun and not 0 < self._failures < _MOST_FAILURES:
            return
        history, resumed = internal(context.history), not self._begun
        self._begun = True
        try:
            self._cache.packed_env = _pack(context.env, replay_envs.recall(history))
        except sending.NotSendable as error:
            self._fail(error)
        if resumed:
            for row, stored in list(history.numbered_evaluations().items())[-_MOST_WAITING:]:
                self._request(EpisodeKey(row, WATCHED_EPISODE), stored)

    def on_play_end(self, context: AgentContext) -> None:
        if (evaluation := context.evaluation) is None:
            return
        key = EpisodeKey(len(internal(context.history).evaluations) - 1, WATCHED_EPISODE)
        if evaluation.episodes[key.episode].clip is None:
            self._request(key, evaluation)
        else:
            self._take(key, evaluation)
        before, self._previous = self._previous, evaluation
        drop = selection.largest_drop(
            np.asarray(internal(context.history).evaluations["return_mean"])
        )
        if before is not None and drop == (key.evaluation - 1, key.evaluation):
            self._prepare_drop(key.evaluation, before, evaluation)

    def on_train_end(self, context: AgentContext) -> None:
        """Render in spare time what ``replay`` will show of the best and the last evaluation."""
        history = internal(context.history)
        if self._cache.packed_env is None or not (played := history.numbered_evaluations()):
            return
        rows = list(played)
        for at in selection.best_and_last(np.asarray(history.evaluations["return_mean"])[rows]):
            evaluation = played[rows[at]]
            if (number := selection.more_typical(evaluation, WATCHED_EPISODE)) is not None:
                self._request_spare(EpisodeKey(rows[at], number), evaluation)

    def _prepare_drop(self, row: int, before: Evaluation, after: Evaluation) -> None:
        """Render in spare time what ``replay`` will show of the largest drop."""
        while self._spare:
            self._spare.pop().cancel()
        numbers = selection.fallen(before, after, WATCHED_EPISODE)
        wanted = [(EpisodeKey(row, number), after) for number in numbers]
        wanted[1:1] = [(EpisodeKey(row - 1, number), before) for number in numbers[:1]]
        for key, evaluation in reversed(wanted):
            if key.episode != WATCHED_EPISODE:
                self._request_spare(key, evaluation)

    def _request_spare(self, key: EpisodeKey, evaluation: Evaluation) -> None:
        if (env := self._cache.packed_env) is not None:
            job = worker.Job(env, partial(self._take, key, evaluation), _OPTIONS)
            self._spare.append(future := worker.submit(job, worker.Priority.SPARE))
            future.add_done_callback(partial(self._spare_done, key))

    def _spare_done(self, key: EpisodeKey, future: Future[Film]) -> None:
        if not future.cancelled() and future.exception() is None:
            self._cache.put(key, future.result(), None, _OPTIONS)

    def _request(self, key: EpisodeKey, evaluation: Evaluation) -> None:
        if (env := self._cache.packed_env) is None or self._failures >= _MOST_FAILURES:
            return
        with self._changed:
            job = worker.Job(env, partial(self._take, key, evaluation), _OPTIONS)
            future = self._waiting[key] = worker.submit(job, worker.Priority.WATCHED)
            future.add_done_callback(partial(self._done, key))
            for oldest in list(self._waiting.values())[:-_MOST_WAITING]:
                oldest.cancel()

    def _take(self, key: EpisodeKey, evaluation: Evaluation) -> Episode | None:
        """The episode, if it is still worth rendering."""
        if self._history() is None or key.episode >= len(episodes := evaluation.episodes):
            return None
        episode = episodes[key.episode]
        if key.episode == WATCHED_EPISODE:
            self._captions[key.evaluation] = (
                f"Episode {key.episode + 1} of {len(episodes):,} · "
                f"return {short(episode.episode_return, 4)}"
            )
        if episode.clip is not None:
            self._keep(key, Film.of(episode))
        elif (film := self._cache.get(key, None, _OPTIONS)) is not None:
            self._keep(key, film)
        elif episode.seed is None:
            self.failure = "No seed repeats these episodes. Evaluate with record=True to see them."
        elif self._failures < _MOST_FAILURES:
            return episode
        return None

    def _done(self, key: EpisodeKey, future: Future[Film]) -> None:
        with self._changed:
            if not future.cancelled():
                if (error := future.exception()) is not None:
                    self._fail(error)
                elif (why := future.result().why_no_frames) is not None:
                    self.failure, self._failures = why, self._failures + 1
                else:
                    self._keep(key, future.result())
                    self._failures = 0
            del self._waiting[key]
            self._changed.notify_all()

    def _keep(self, key: EpisodeKey, film: Film) -> None:
        with self._changed:
            self.failure = None
            if key not in self._cache:
                self._cache.put(key, film, None, _OPTIONS)
            if key.episode == WATCHED_EPISODE and film.clip is not None:
                self._clips[key.evaluation] = film.clip
            self._clips = {
                row: clip
                for row, clip in self._clips.items()
                if EpisodeKey(row, WATCHED_EPISODE) in self._cache
            }

    def _fail(self, error: BaseException) -> None:
        self.failure, self._failures = str(error), self._failures + 1
        if isinstance(error, sending.NotSendable):
            self.failure = f"The env cannot be rendered in the background: {error}."
            self._cache.packed_env, self._failures = None, _MOST_FAILURES
        elif isinstance(error, Diverged):
            self.failure = f"A copy of the env did not repeat the evaluation: {error}."


def _pack(env: AnyEnv, source: EnvSource | None) -> bytes:
    space = spaces_of(env)[0]
    copier = source if isinstance(source, Copier) else None
    if isinstance(env, VectorEnv) and copier is None:
        raise sending.NotSendable("it has no single env to copy")
    if not (frames.renders(env.render_mode) or drawing_mode(env) or has_image(space)):
        raise sending.NotSendable("it renders nothing")
    return sending.pack(env, copier)
