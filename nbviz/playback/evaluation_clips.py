"""A clip of each evaluation for the dashboard, rendered while the training goes on."""

from __future__ import annotations

import threading
from collections.abc import Mapping

from nbviz.core.context import AgentContext
from nbviz.core.episode import Clip, Evaluation
from nbviz.core.events import Callback
from nbviz.core.history import HistoryData
from nbviz.core.text import short
from nbviz.envs import history_envs
from nbviz.playback import selection
from nbviz.playback.data import EpisodeKey
from nbviz.playback.env_pickle import NotSendable
from nbviz.playback.render_env import pack_evaluation_env
from nbviz.playback.store import MOST_WAITING, Request, store_of

SHOWN_EPISODE = 0
"""The same in each evaluation, so that any two clips start alike."""


class EvaluationClips(Callback):
    """The ``Clips`` of a run. None is rendered until ``ready`` or ``wait`` asks for them."""

    def __init__(self, history: HistoryData) -> None:
        self._history = history
        self._store = store_of(history)
        self._has_begun = False
        self._requests: dict[int, Request] = {}
        self._newest: Evaluation | None = None
        self._lock = threading.Lock()

    @property
    def failure(self) -> str | None:
        return self._store.failure

    def ready(self) -> Mapping[int, Clip]:
        self._request_new()
        clips = {}
        for request in list(self._requests.values()):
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
        """The env is packed once, and again each time if the user may have changed it."""
        recipe = history_envs.recall(self._history)
        if self._has_begun and not (recipe and recipe.is_held and self._store.failure):
            return
        self._has_begun = True
        try:
            self._store.packed_env = pack_evaluation_env(context.env, self._history)
        except NotSendable as error:
            self._store.refuse_env(error)

    def on_train_end(self, context: AgentContext) -> None:
        """The training is over, so the worker may render what ``replay`` will show first."""
        if not self._requests:
            return
        played = self._history.numbered_evaluations()
        table = self._history.evaluations
        steps, means = table["step"], table["return_mean"]
        choice = selection.choose(played, steps, means, at=None, kind=None, usual=SHOWN_EPISODE)
        for key in choice.needed:
            if key.episode != SHOWN_EPISODE:
                evaluation = played[key.evaluation]
                episodes = evaluation.episodes[: key.episode + 1]
                self._store.render_if_idle(Request(key, evaluation.time), episodes)

    def _request_new(self) -> None:
        with self._lock:
            newest = self._history.played[-1] if self._history.played else None
            if not self._has_begun or newest is self._newest:
                return
            for row, evaluation in list(self._history.numbered_evaluations().items())[
                -MOST_WAITING:
            ]:
                request = Request(EpisodeKey(row, SHOWN_EPISODE), evaluation.time)
                if self._requests.get(row) != request and evaluation.episodes:
                    self._store.render_later(request, evaluation.episodes[SHOWN_EPISODE])
                    self._requests[row] = request
                self._newest = evaluation
