"""A clip of each kept training episode, for the dashboard and the folder.

A click cannot reach a busy kernel, so they are rendered beforehand. Many are replaced within
seconds, and nobody may ever click. So while a training goes on, the worker renders them only in a
small share of the time, and a run never waits for them.
"""

from __future__ import annotations

import threading
from time import monotonic
from weakref import WeakKeyDictionary

from nbviz.core.episode import Clip, Evaluation
from nbviz.core.history import HistoryData
from nbviz.core.kept import REPLAY, KeptEpisode
from nbviz.envs import history_envs
from nbviz.envs.history_envs import TrainingEnv
from nbviz.envs.recipe import EnvRecipe
from nbviz.playback import env_pickle, worker
from nbviz.playback.data import EpisodeKey
from nbviz.playback.env_pickle import NotSendable
from nbviz.playback.film_recorder import FilmOptions
from nbviz.playback.store import Request, not_repeated, store_of
from nbviz.rollout.repeat import Diverged
from nbviz.storage.kept import read_clip

_FIRST_PAUSE = 10.0
"""Seconds of a training before the first is rendered."""
_PAUSE = 9
"""After a clip, so many times as long as it took."""
_MOST_FAILURES = 3
"""In a row. After that, nothing more is rendered in the background."""


def request_of(kept: KeptEpisode, options: FilmOptions = FilmOptions()) -> Request:  # noqa: B008
    return Request(EpisodeKey(kept.row, 0), kept.played.time, options)


class KeptEpisodeClips:
    """The ``KeptClips`` of a history.

    Args:
        is_live: Whether to render as the training goes, and not only after ``hurry``.
    """

    def __init__(self, history: HistoryData, *, is_live: bool) -> None:
        self._history = history
        self._begins = monotonic() + _FIRST_PAUSE if is_live else float("inf")
        self._is_hurried = False
        self._is_stopped = False
        self._failures = 0
        self._made: dict[Evaluation, Clip | str] = {}
        self._filmed: list[KeptEpisode] = []
        self._waiting: dict[Evaluation, tuple[KeptEpisode, bytes]] = {}
        self._packed: WeakKeyDictionary[TrainingEnv, bytes | None] = WeakKeyDictionary()
        self._changed = threading.Condition()
        self._is_working = False

    def of(self, kept: KeptEpisode) -> Clip | str | None:
        with self._changed:
            if kept.played not in self._made and (stored := read_clip(kept)):
                self._made[kept.played] = stored
            return self._made.get(kept.played)

    def update(self) -> None:
        with self._changed:
            sample = self._history.kept
            self._forget_all_but({kept.played for kept in sample})
            is_due = self._is_hurried or (monotonic() >= self._begins and not self._is_stopped)
            if not is_due or self._failures >= _MOST_FAILURES:
                return
            for kept in sample:
                is_new = kept.played not in self._waiting and self.of(kept) is None
                if is_new and (env := self._packed_env(kept)) and kept.played.episodes:
                    self._waiting[kept.played] = kept, env
            if self._waiting and not self._is_working:
                threading.Thread(target=self._work, name="nbviz-kept-clips", daemon=True).start()
                self._is_working = True

    def hurry(self) -> None:
        with self._changed:
            self._is_hurried = True
            self._changed.notify_all()
            self.update()
            self._is_hurried = self._is_working

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            if not self._is_hurried:
                self._waiting.clear()
                self._changed.notify_all()

    def wait(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting, seconds)

    def _forget_all_but(self, staying: set[Evaluation]) -> None:
        self._made = {one: made for one, made in self._made.items() if one in staying}
        self._waiting = {one: job for one, job in self._waiting.items() if one in staying}
        for kept in [kept for kept in self._filmed if kept.played not in staying]:
            store_of(self._history).forget(request_of(kept))
            self._filmed.remove(kept)

    def _packed_env(self, kept: KeptEpisode) -> bytes | None:
        env = history_envs.env_of(self._history, kept)
        if env is None:
            return env_pickle.pack_registered(kept.env)
        if env not in self._packed and env.is_played_unasked:
            try:
                self._packed[env] = env_pickle.pack(EnvRecipe(env.copier(unasked=True)))
            except (ValueError, NotSendable):
                self._packed[env] = None
        return self._packed.get(env)

    def _work(self) -> None:
        pause = 0.0
        while job := self._next_job(pause):
            began = monotonic()
            kept, env = job
            made = self._render(kept, env)
            pause = _PAUSE * (monotonic() - began)
            with self._changed:
                self._filmed.append(kept)
                self._made[kept.played] = made
                self._waiting.pop(kept.played, None)
                self._failures = self._failures + 1 if isinstance(made, str) else 0
                if self._failures >= _MOST_FAILURES:
                    self._waiting.clear()
                self._changed.notify_all()

    def _next_job(self, pause: float) -> tuple[KeptEpisode, bytes] | None:
        """One with a tag, and else the oldest, which is the least likely to be replaced."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_hurried or self._is_stopped, pause)
            jobs = self._waiting.values()
            job = min(jobs, key=lambda one: (not one[0].tags, one[0].row), default=None)
            self._is_working = job is not None
            self._is_hurried &= self._is_working
            return job

    def _render(self, kept: KeptEpisode, env: bytes) -> Clip | str:
        store = store_of(self._history)
        request = request_of(kept)
        episodes = kept.played.episodes
        try:
            film = store.ready(request, episodes[0]) or store.render_apart(
                request, episodes, env, None, worker.Priority.SPARE
            )
        except Diverged as error:
            return not_repeated(error, episodes[0])
        except (NotSendable, worker.WorkerFailed) as error:
            return f"It cannot be rendered in the background ({error}). {REPLAY}"
        return film.clip or film.why_no_frames or REPLAY
