"""Rendering stored episodes: finding an env that draws, and playing their actions on it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import cast

from gymnasium.vector import VectorEnv

from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Episode
from nbviz.core.history import HistoryData
from nbviz.core.random_state import isolated
from nbviz.envs import replay_envs
from nbviz.envs.api import RECORDING, AnyEnv, EnvSource
from nbviz.envs.frames import renders
from nbviz.envs.library import Env
from nbviz.envs.making import drawing_mode
from nbviz.envs.sources import Copier, resolve
from nbviz.envs.stored_envs import from_folder
from nbviz.envs.views import layers
from nbviz.playback import sending, worker
from nbviz.playback.cache import cache_of
from nbviz.playback.data import EpisodeKey, Progress
from nbviz.playback.film_recorder import FilmOptions, film_again, is_worth_filming, why_no_frames
from nbviz.rollout.repeat import Diverged

_ASK = "Pass env= to replay: an id, a factory or an env like the evaluation's, with a render mode."
_RECORD = "To film episodes as they are played, pass record=True to the Evaluator or to train."


class EpisodeRenderer:
    """Gives the episodes of one history their frames. The stored episodes are never changed.

    Attributes:
        failures: A sentence for each episode that should have got frames, and did not.
    """

    def __init__(self, history: HistoryData, env: EnvSource | None, options: FilmOptions) -> None:
        self._history, self._given, self._options = history, env, options
        self._cache = cache_of(history)
        self._env: Env | str | None = None
        self._packed: bytes | None = None
        self._cleanup = ExitStack()
        self.failures: list[str] = []

    def ready(self, key: EpisodeKey, episode: Episode) -> Episode | None:
        """The episode to show, if that needs no rendering."""
        if episode.seed is None or (episode.clip is not None and not self._options.observation):
            shown = episode.clip or episode.why_no_frames
            return episode if shown else _without_frames(episode, _RECORD)
        film = self._cache.get(key, self._given, self._options)
        return film.added_to(episode) if film else None

    @contextmanager
    def open(self) -> Iterator[None]:
        """Inside this, ``render`` may be called. An env that is made meanwhile is closed after."""
        with isolated(), self._cleanup:
            try:
                yield
            finally:
                self._env = None

    def render(self, key: EpisodeKey, episode: Episode, progress: Progress) -> Episode:
        """Render in this process."""
        if (rendered := self.ready(key, episode)) is not None:
            return rendered
        if self._env is None:
            self._env = self._find_env()
        if isinstance(self._env, str):
            return _without_frames(episode, self._env)
        try:
            film = film_again(self._env, episode, self._options, progress)
        except Diverged as error:
            self.failures.append(
                f"The env did not repeat what was recorded ({error}), so no frames are shown. "
                f"{_RECORD}"
            )
            return _without_frames(episode, self.failures[-1])
        self._cache.put(key, film, self._given, self._options)
        return film.added_to(episode)

    def prepare_worker(self) -> None:
        """Pack the env now: making or copying one touches the global random state."""
        if self._packed is None and self._given is None:
            self._packed = self._cache.packed_env
        if self._packed is None:
            with suppress(Exception), self.open():  # A click will meet the same error, and show it.
                if not isinstance(env := self._find_env(), str):
                    self._packed = sending.pack(env)

    def render_apart(self, key: EpisodeKey, episode: Episode, progress: Progress) -> Episode:
        """Render in the worker, and in this process only if the env does not work there."""
        if (rendered := self.ready(key, episode)) is not None:
            return rendered
        if self._packed is not None:
            job = worker.Job(self._packed, lambda: episode, self._options, progress)
            with suppress(Diverged, sending.NotSendable):
                film = worker.submit(job, worker.Priority.CLICKED).result()
                self._cache.put(key, film, self._given, self._options)
                return film.added_to(episode)
        with self.open():
            return self.render(key, episode, progress)

    def _find_env(self) -> Env | str:
        """An env to play on, or a sentence that says why there can be no frames."""
        history, info = self._history, self._history.env_info or EnvInfo()
        own = replay_envs.recall(history)
        source = own if self._given is None else self._given
        if source is None:
            if info.id is None and not renders(info.render_mode):
                return f"This run's env gave no frames. {_ASK}"
            source = from_folder(info, _ASK)
        env = self._resolve(source)
        if isinstance(env, VectorEnv):
            env = self._copy(env)
        if not renders(env.render_mode) and drawing_mode(env):
            env = self._copy(env)
            if not renders(env.render_mode):
                raise ValueError(
                    f"The env has no render mode, and fails to render when given one. {_ASK}"
                )
        elif env is own and _in_use(env, history):
            try:
                env = self._copy(env)
            except ValueError:
                return env
        asked = env.render_mode is None and (self._options.infos or self._options.observation)
        return env if asked or is_worth_filming(env) else why_no_frames(env)

    def _resolve(self, source: EnvSource) -> AnyEnv:
        resolved = resolve(source)
        self._cleanup.callback(resolved.close)
        return cast("AnyEnv", resolved.env)

    def _copy(self, env: AnyEnv) -> Env:
        try:
            return cast("Env", self._resolve(Copier(env)))
        except ValueError as error:
            raise ValueError(f"The env cannot be made again to render: {error}. {_ASK}") from error


def _in_use(env: Env, history: HistoryData) -> bool:
    """Whether stepping it could disturb a training, or add to a wrapper's files."""
    recording = any(type(layer).__name__ in RECORDING for layer in layers(env))
    return recording or not history.finished


def _without_frames(episode: Episode, why: str) -> Episode:
    shown = copy.copy(episode)
    shown.why_no_frames = why
    return shown
