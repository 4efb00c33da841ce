"""A clip of each evaluation for the dashboard and the folder, rendered as the training goes on."""

from __future__ import annotations

import math
import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from nbviz.core.context import AgentContext, StorageState
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Clip, Episode, Evaluation
from nbviz.core.events import Callback
from nbviz.core.history import HistoryData
from nbviz.envs import history_envs
from nbviz.playback.data import EpisodeKey
from nbviz.playback.env_pickle import NotSendable
from nbviz.playback.film_recorder import FilmOptions
from nbviz.playback.render_env import pack_evaluation_env
from nbviz.playback.store import MOST_WAITING, FilmStore, Request, store_of
from nbviz.playback.stored_clips import SHOWN_EPISODE, StoredClips
from nbviz.storage import clips

_LEAST_PATIENCE = 3.0
_PATIENCE_SHARE = 0.05
"""Of a run's time, the most that its end waits for the clips of its folder."""
_PREVIEW_FPS = 17
_PREVIEW_FRAMES = range(30, 1_001)
"""A shorter clip costs little whole, and a longer one is thinned to a size anyway."""


class EvaluationClips(Callback):
    """The ``Clips`` of a run. Without a folder, none is rendered until it is asked for.

    Args:
        is_shown: Whether a notebook shows the run. Its clips then have every frame, since
            ``replay`` takes them over.
    """

    def __init__(self, history: HistoryData, folder: Path | None, *, is_shown: bool) -> None:
        self._history = history
        self._folder = folder
        self._is_shown = is_shown
        self._store = store_of(history) if is_shown else FilmStore()
        self._earlier = StoredClips(history)
        self._storage = StorageState()
        self._has_begun = False
        self._requests: dict[int, Request] = {}
        self._newest: Evaluation | None = None
        self._lock = threading.Lock()
        self._writing = threading.Lock()

    @property
    def failure(self) -> str | None:
        return self._store.failure

    def ready(self) -> Mapping[int, Clip]:
        self._request_new()
        with self._lock:
            ready = dict(self._earlier.ready())
            requests = list(self._requests.items())
        for row, request in requests:
            film = self._store.get(request)
            if film is not None and film.clip is not None:
                ready[row] = film.clip
        return ready

    def caption(self, row: int) -> str:
        return self._earlier.caption(row)

    def wait(self, seconds: float) -> bool:
        self._request_new()
        return self._store.wait(seconds)

    def on_train_begin(self, context: AgentContext) -> None:
        self._storage = context.storage

    def on_play_begin(self, context: AgentContext) -> None:
        """The env is packed once, and again each time if the user may have changed it."""
        recipe = history_envs.recall(self._history)
        if self._has_begun and not (recipe and recipe.is_held and self._store.failure):
            return
        self._has_begun = True
        try:
            self._store.packed_env = pack_evaluation_env(context.env, self._history)
        except NotSendable as error:
            self._store.refuse_env(error)

    def on_play_end(self, context: AgentContext) -> None:
        if self._folder is not None:
            self._request_new()

    def on_train_end(self, context: AgentContext) -> None:
        """Nothing is written to a folder once its run has let go of it."""
        train = context.train
        if self._folder is not None and train and context.history_data.status == "finished":
            seconds = train.time - train.start[1]
            self.wait(max(_LEAST_PATIENCE, _PATIENCE_SHARE * seconds))
        with self._writing:
            self._folder = None
        if not self._is_shown:
            self._store.cancel()

    def _request_new(self) -> None:
        with self._lock:
            newest = self._history.played[-1] if self._history.played else None
            if not self._has_begun or newest is self._newest:
                return
            numbered = list(self._history.numbered_evaluations().items())
            for row, evaluation in numbered[-MOST_WAITING:]:
                known = self._requests.get(row)
                if known is None or known.time != evaluation.time:
                    self._request(row, evaluation)
                self._newest = evaluation

    def _request(self, row: int, evaluation: Evaluation) -> None:
        self._requests.pop(row, None)  # Of an evaluation that this one has replaced.
        if self._folder is not None and clips.has(self._folder, evaluation):  # Before a resume.
            return
        if not (episodes := evaluation.episodes):
            return
        episode = episodes[SHOWN_EPISODE]
        options = FilmOptions(stride=self._stride(episode))
        request = Request(EpisodeKey(row, SHOWN_EPISODE), evaluation.time, options)
        self._requests[row] = request
        self._store.render_later(request, episode, partial(self._write, evaluation, request))

    def _stride(self, episode: Episode) -> int | None:
        fps = (self._history.env_info or EnvInfo()).fps
        stride = math.ceil(fps / _PREVIEW_FPS)
        is_preview = stride > 1 and len(episode) // stride in _PREVIEW_FRAMES
        return stride if is_preview and not self._is_shown else None

    def _write(self, evaluation: Evaluation, request: Request) -> None:
        """The folder has a clip already that was filmed as it was played."""
        film = self._store.get(request)
        with self._writing:
            if self._folder is None or evaluation.episodes[SHOWN_EPISODE].clip is not None:
                return
            if (lost := self._storage.lost) is not None and lost(self._folder):
                return
            if film is not None and film.clip is not None:
                clips.write(self._folder, evaluation, film.clip)
            clips.write_failure(self._folder, self.failure)
