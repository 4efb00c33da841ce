"""Rendering stored episodes: finding an env that draws, and playing their actions on it."""

from __future__ import annotations

import copy
import json
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import cast
from weakref import WeakKeyDictionary

import gymnasium as gym
from gymnasium.vector import VectorEnv

from nbviz.adapters import envs, normalization, replay_envs
from nbviz.adapters.frames import renders
from nbviz.adapters.games import whole_games
from nbviz.adapters.isolation import isolated
from nbviz.adapters.protocols import Env
from nbviz.adapters.repeat import Diverged, repeat
from nbviz.adapters.sources import Copier, resolve
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Episode
from nbviz.core.history import HistoryData
from nbviz.core.internal import internal
from nbviz.playback.data import Progress
from nbviz.playback.filming import Filming, why_no_frames

_ASK = "Pass env= to replay: an id, a factory or an env like the evaluation's, with a render mode."
_RECORD = "To film episodes as they are played, pass record=True to the Evaluator or to train."

_rendered: WeakKeyDictionary[Episode, tuple[object, Episode]] = WeakKeyDictionary()
"""For each stored episode, the ``env=`` that it was last rendered on, and the result."""


class EpisodeRenderer:
    """Gives the episodes of one history their frames. The stored episodes are never changed.

    Attributes:
        failures: A sentence for each episode that should have got frames, and did not.
    """

    def __init__(
        self, history: HistoryData, env: envs.EnvSource | None, infos: Collection[str]
    ) -> None:
        self._history, self._given, self._infos = history, env, infos
        self._env: Env | str | None = None
        self._cleanup = ExitStack()
        self.failures: list[str] = []

    def ready(self, episode: Episode) -> Episode | None:
        """The episode to show, if that needs no rendering."""
        data = internal(episode)
        if data.clip is not None or episode.seed is None:
            return episode if data.clip or data.why_no_frames else _without_frames(episode, _RECORD)
        env, rendered = _rendered.get(episode, (None, None))
        same = env is self._given or (isinstance(env, str) and env == self._given)
        usable = rendered and same and set(self._infos) <= set(internal(rendered).infos)
        return rendered if usable else None

    @contextmanager
    def open(self) -> Iterator[None]:
        """Inside this, ``render`` may be called. An env that is made meanwhile is closed after."""
        with isolated(), self._cleanup:
            try:
                yield
            finally:
                self._env = None

    def render(self, episode: Episode, progress: Progress) -> Episode:
        if (rendered := self.ready(episode)) is not None:
            return rendered
        if self._env is None:
            self._env = self._find_env()
        if isinstance(self._env, str):
            return _without_frames(episode, self._env)
        rendered, games = copy.copy(episode), whole_games(self._env)
        try:
            try:
                filming = self._repeat(games, episode, progress)
            except Diverged:
                if games is self._env:
                    raise
                # A run folder may hold evaluations of single lives, or of clipped rewards.
                filming = self._repeat(self._env, episode, progress)
        except Exception as error:
            cause = str(error) if isinstance(error, Diverged) else f"it raised {error!r:.200}"
            self.failures.append(
                f"The env did not repeat what was recorded ({cause}), so no frames are shown. "
                f"{_RECORD}"
            )
            return _without_frames(episode, self.failures[-1])
        filming.finish(rendered)
        if internal(rendered).why_no_frames is None:
            _rendered[episode] = (self._given, rendered)
        return rendered

    def _repeat(self, env: Env, episode: Episode, progress: Progress) -> Filming:
        filming, saved = Filming(env, infos=self._infos), internal(episode).normalization
        # An env without the normalising wrapper shows the same frames, but other observations.
        fitting = normalization.fits(normalization.read(env), saved)
        with normalization.frozen(env, saved if fitting else ()):
            infos = repeat(env, episode, episode.seed or 0, observations=fitting or not saved)
            for step, info in enumerate(infos):
                filming.add(info)
                progress(step / (len(episode) or 1))
        return filming

    def _find_env(self) -> Env | str:
        """An env to play on, or a sentence that says why there can be no frames."""
        history, info = self._history, self._history.env_info or EnvInfo()
        own = replay_envs.recall(history)
        source = own if self._given is None else self._given
        if source is None:
            if info.id is None and not renders(info.render_mode):
                return f"This run's env gave no frames. {_ASK}"
            source = _from_folder(info)
        env = self._resolve(source)
        if isinstance(env, VectorEnv):
            env = self._copy(env)
        if not renders(env.render_mode) and envs.drawing_mode(env):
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
        worth_playing = renders(env.render_mode) or (self._infos and env.render_mode is None)
        return env if worth_playing else why_no_frames(env)

    def _resolve(self, source: envs.EnvSource) -> envs.AnyEnv:
        resolved = resolve(source)
        self._cleanup.callback(resolved.close)
        return cast("envs.AnyEnv", resolved.env)

    def _copy(self, env: envs.AnyEnv) -> Env:
        try:
            return cast("Env", self._resolve(Copier(env)))
        except ValueError as error:
            raise ValueError(f"The env cannot be made again to render: {error}. {_ASK}") from error


def _in_use(env: Env, history: HistoryData) -> bool:
    """Whether stepping it could disturb a training, or add to a wrapper's files."""
    recording = any(type(layer).__name__ in envs.RECORDING for layer in envs.layers(env))
    return recording or not history.finished


def _from_folder(info: EnvInfo) -> envs.EnvSource:
    """A folder may be untrusted, so what it names must be registered, and import nothing."""
    cause = None
    if info.id is None or not info.plain:
        cause = "an id and plain arguments do not describe it"
    elif ":" in info.id or info.id not in gym.registry:
        cause = f"{info.id!r:.80} is not in Gymnasium's registry (import its package first)"
    elif ":" in json.dumps(info.kwargs, separators=(",", "=")):  # Some envs take another's id.
        cause = "an argument holds a colon, as the name of a module to import does"
    if cause:
        raise ValueError(f"The run's env cannot be made from its folder: {cause}. {_ASK}")

    def make() -> Env:
        kwargs = {name: value for name, value in info.kwargs.items() if name != "render_mode"}
        try:
            return envs.make(str(info.id), max_episode_steps=info.max_episode_steps, **kwargs)
        except Exception as error:
            raise ValueError(f"Making the run's {info.id} failed ({error}). {_ASK}") from error

    return make


def _without_frames(episode: Episode, why: str) -> Episode:
    shown = copy.copy(episode)
    internal(shown).why_no_frames = why
    return shown
