"""A clip of each evaluation for the dashboard, rendered while the training goes on."""

from __future__ import annotations

import threading
from collections.abc import Mapping

from nbviz.core.context import AgentContext
from nbviz.core.episode import Clip
from nbviz.core.events import Callback
from nbviz.core.history import HistoryData
from nbviz.core.text import short
from nbviz.playback.data import EpisodeKey
from nbviz.playback.render_env import pack_evaluation_env
from nbviz.playback.sending import NotSendable
from nbviz.playback.store import MOST_WAITING, Request, store_of

SHOWN_EPISODE = 0
"""The same in each evaluation, so that any two clips start alike."""


class EvaluationClips(Callback):
    """The ``Clips`` of a run. None is rendered until ``ready`` or ``wait`` asks for them."""

    def __init__(self, history: HistoryData) -> None:
        self._history = history
        self._store = store_of(history)
        self._has_begun = False
        self._requests: list[Request] = []
        self._rows_seen = 0
        self._lock = threading.Lock()

    @property
    def failure(self) -> str | None:
        return self._store.failure

    def ready(self) -> Mapping[int, Clip]:
        self._request_new()
        clips = {}
        for request in self._requests:
            film = self._store.get(request)
            if film is not None and film.clip is not None:
                clips[request.key.evaluation] = film.clip
        return clips

    def caption(self, row: int) -> str:
        episodes = self._history.numbered_evaluations()[row].episodes
        total = short(episodes[SHOWN_EPISODE].episode_return, 4)
        return f"Episode {SHOWN_EPISODE + 1} of {len(episodes):,} · return {total}"

    def wait(self, seconds: float) -> bool:
        self._request_new()
        return self._store.wait(seconds)

    def on_play_begin(self, context: AgentContext) -> None:
        """The env is packed before it renders, and again if it may have changed since."""
        if self._has_begun and not self._store.is_failing:
            return
        self._has_begun = True
        try:
            self._store.packed_env = pack_evaluation_env(context.env, self._history)
        except NotSendable as error:
            self._store.refuse_env(error)

    def _request_new(self) -> None:
        with self._lock:
            rows = len(self._history.evaluations)
            if not self._has_begun or rows == self._rows_seen:
                return
            played = self._history.numbered_evaluations()
            for row in range(self._rows_seen, rows)[-MOST_WAITING:]:
                episodes = played[row].episodes if row in played else []
                if episodes:
                    request = Request(EpisodeKey(row, SHOWN_EPISODE))
                    self._store.render_later(request, episodes[SHOWN_EPISODE])
                    self._requests.append(request)
                self._rows_seen = row + 1
