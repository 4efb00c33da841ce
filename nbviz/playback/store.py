"""The films of a history's episodes. All rendering of stored episodes is asked for here."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

from nbviz.core.episode import Episode
from nbviz.core.history import HistoryData
from nbviz.core.table import Table
from nbviz.envs.api import EnvSource
from nbviz.envs.recipe import EnvRecipe
from nbviz.playback import worker
from nbviz.playback.data import EpisodeKey, Progress
from nbviz.playback.env_pickle import NotSendable
from nbviz.playback.film_recorder import RENDERS_NOTHING, Film, FilmOptions, film_again
from nbviz.rollout.repeat import Diverged

MOST_WAITING = 200
RECORD = "To film episodes as they are played, pass record=True to the Evaluator or to train."
_OWN_GENERATOR = (
    "A training episode repeats if the env draws only from self.np_random, and keeps its place in "
    "its data in attributes that are numbers."
)
_MOST_BYTES = 64 * 2**20
_MOST_FAILURES = 3
"""In a row. After that, nothing more is rendered in the background."""

_Slot: TypeAlias = tuple[EpisodeKey, float, FilmOptions, str | int]


class Request(NamedTuple):
    """Which episode is wanted, and how."""

    key: EpisodeKey
    time: float
    """Of the evaluation, which a later one of the same step may replace."""
    options: FilmOptions = FilmOptions()
    env: EnvSource | None = None
    """The user's ``env=``. By default the evaluation's own."""

    @property
    def slot(self) -> _Slot:
        """Requests that differ only in their ``infos`` share one, since a film has most of them."""
        env = self.env if isinstance(self.env, str) else id(self.env)
        return self.key, self.time, replace(self.options, infos=()), env


class _Entry(NamedTuple):
    film: Film
    request: Request
    """It keeps the env alive, whose ``id`` is in the slot."""


class FilmStore:
    """Renders only what is asked for, and keeps the newest films. Any thread may use it.

    Attributes:
        packed_env: The evaluations' env as the worker takes it, if the run was shown.
        failure: Why the latest film of ``render_later`` has no frames.
    """

    def __init__(self) -> None:
        self.packed_env: bytes | None = None
        self.failure: str | None = None
        self._failures = 0
        self._entries: dict[_Slot, _Entry] = {}
        self._bytes = 0
        self._waiting: dict[_Slot, Future[Film]] = {}
        self._changed = threading.Condition()

    def get(self, request: Request) -> Film | None:
        """The film, if it is kept here."""
        entry = self._entries.get(request.slot)
        if entry is None:
            return None
        covered = {*entry.film.infos, *entry.request.options.infos}
        return entry.film if covered.issuperset(request.options.infos) else None

    def ready(self, request: Request, episode: Episode) -> Film | None:
        """The film, if it needs no rendering or can get none."""
        own = Film.of(episode)
        was_filmed = own.clip is not None or own.why_no_frames == RENDERS_NOTHING
        if was_filmed and not request.options.observation:
            return own
        if episode.has_start:
            return self.get(request)
        if own.clip is None and own.why_no_frames is None:
            return replace(own, why_no_frames=f"No seed repeats this episode. {RECORD}")
        return own

    def render(
        self, request: Request, episodes: Sequence[Episode], recipe: EnvRecipe, progress: Progress
    ) -> Film:
        """Render the last of ``episodes`` in this process, or raise ``Diverged``."""
        film = film_again(recipe, episodes, request.options, progress)
        self._keep(request, film)
        return film

    def render_apart(
        self,
        request: Request,
        episodes: Sequence[Episode],
        packed_env: bytes,
        progress: Progress | None,
        priority: worker.Priority = worker.Priority.CLICKED,
    ) -> Film:
        """Render in the worker, and wait for it. Raises as ``worker.submit`` says."""
        job = worker.Job(packed_env, episodes, request.options, progress)
        film = worker.submit(job, priority).result()
        self._keep(request, film)
        return film

    def render_later(self, request: Request, episode: Episode, then: Callable[[], None]) -> None:
        """Have the worker render on ``packed_env``.

        ``then`` is called on any thread, once ``get`` finds the film or ``failure`` says why not.
        """
        with self._changed:
            if request.slot in self._waiting:
                return
            film = self.ready(request, episode)
            if film is not None:
                self.failure = film.why_no_frames
                self._keep(request, film)
            elif self.packed_env is not None and self._failures < _MOST_FAILURES:
                job = worker.Job(self.packed_env, [episode], request.options)
                future = worker.submit(job, worker.Priority.SHOWN)
                self._waiting[request.slot] = future
                future.add_done_callback(partial(self._finish, request, then))
                self.cancel(keep=MOST_WAITING)
                return
            then()

    def wait(self, seconds: float) -> bool:
        """Whether all of ``render_later`` was done within that time."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting, seconds)

    def cancel(self, keep: int = 0) -> None:
        """Drop what waits for the worker, apart from the newest ``keep``."""
        with self._changed:
            newest_first = list(reversed(self._waiting.values()))
            for future in newest_first[keep:]:
                future.cancel()

    def forget(self, request: Request) -> None:
        with self._changed:
            if request.slot in self._entries:
                self._drop(request.slot)

    def refuse_env(self, error: NotSendable) -> None:
        """The worker cannot have the evaluations' env."""
        self.packed_env = None
        self._fail(f"The env cannot be rendered in the background: {error}.", _MOST_FAILURES)

    def _finish(self, request: Request, then: Callable[[], None], future: Future[Film]) -> None:
        with self._changed:
            del self._waiting[request.slot]
            self._changed.notify_all()
            if future.cancelled():
                if self.get(request) is not None:  # It was rendered elsewhere meanwhile.
                    then()
                return
            error = future.exception()
            if isinstance(error, NotSendable):
                self.refuse_env(error)
            elif isinstance(error, Diverged):
                self._fail(f"A copy of the env did not repeat the evaluation: {error}.")
            elif error is not None:
                self._fail(str(error))
            elif why := future.result().why_no_frames:
                self._fail(why)
            else:
                self.failure = None
                self._failures = 0
                self._keep(request, future.result())
            then()

    def _fail(self, why: str, count: int = 1) -> None:
        self.failure = why
        self._failures += count
        if self._failures >= _MOST_FAILURES:
            self.cancel()

    def _keep(self, request: Request, film: Film) -> None:
        if film.why_no_frames is not None:
            return
        slot = request.slot
        with self._changed:
            if slot in self._entries:
                self._drop(slot)
            self._entries[slot] = _Entry(film, request)
            self._bytes += film.bytes
            while self._bytes > _MOST_BYTES and len(self._entries) > 1:
                self._drop(next(iter(self._entries)))
            if slot in self._waiting:
                self._waiting[slot].cancel()

    def _drop(self, slot: _Slot) -> None:
        self._bytes -= self._entries.pop(slot).film.bytes


def not_repeated(error: Diverged, episode: Episode) -> str:
    """Why an episode has no frames."""
    why = f"The env did not repeat what was recorded ({error}), so no frames are shown."
    return f"{why} {RECORD if episode.start is None else _OWN_GENERATOR}"


_stores: weakref.WeakKeyDictionary[Table, FilmStore] = weakref.WeakKeyDictionary()


def store_of(history: HistoryData) -> FilmStore:
    """It lives, and has the worker render, for as long as the history or a view of its set."""
    shared = history.evaluations
    if shared not in _stores:
        _stores[shared] = FilmStore()
        weakref.finalize(shared, _stores[shared].cancel)
    return _stores[shared]
