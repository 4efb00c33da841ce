"""Rendering stored episodes: finding an env that draws, and playing their actions on it."""

from __future__ import annotations

import copy
import json
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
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
from nbviz.core.history import History
from nbviz.core.internal import internal
from nbviz.playback.filming import Filming, why_blind
from nbviz.playback.reel import Progress

_ASK = "Pass env= to replay: an id, a factory or an env like the evaluation's, with a render mode."
_RECORD = "To film episodes as they are played, pass record=True to the Evaluator or to train."

_filmed: WeakKeyDictionary[Episode, tuple[Any, Episode]] = WeakKeyDictionary()
"""For each stored episode, the ``env=`` that it was last rendered on, and the result."""


class Studio:
    """Gives the episodes of one history their frames. The stored episodes are never changed.

    Attributes:
        failures: A sentence for each episode that should have got frames, and did not.
    """

    def __init__(self, history: History, env: Any, infos: Collection[str]) -> None:
        self._history, self._given, self._infos = history, env, infos
        self._env: Any = None
        self._held: ExitStack | None = None
        self.failures: list[str] = []

    def ready(self, episode: Episode) -> Episode | None:
        """The episode to show, if that needs no rendering."""
        if internal(episode).clip is not None or episode.seed is None:
            return (
                episode
                if internal(episode).clip or internal(episode).why_no_frames
                else _blind(episode, _RECORD)
            )
        env, filmed = _filmed.get(episode, (None, None))
        same = env is self._given or (isinstance(env, str) and env == self._given)
        return (
            filmed if filmed and same and set(self._infos) <= set(internal(filmed).infos) else None
        )

    @contextmanager
    def open(self) -> Iterator[None]:
        """Inside this, ``film`` may be called. An env that is made meanwhile is closed after."""
        with isolated(), ExitStack() as self._held:
            try:
                yield
            finally:
                self._env = None

    def film(self, episode: Episode, progress: Progress) -> Episode:
        if (filmed := self.ready(episode)) is not None:
            return filmed
        if self._env is None:
            self._env = self._find_env()
        if isinstance(self._env, str):
            return _blind(episode, self._env)
        filmed, games = copy.copy(episode), whole_games(self._env)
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
            return _blind(episode, self.failures[-1])
        filming.finish(filmed)
        if internal(filmed).why_no_frames is None:
            _filmed[episode] = (self._given, filmed)
        return filmed

    def _repeat(self, env: Any, episode: Episode, progress: Progress) -> Filming:
        filming, saved = Filming(env, infos=self._infos), internal(episode).normalization
        # An env without the normalising wrapper shows the same frames, but other observations.
        fitting = normalization.fits(normalization.read(env), saved)
        with normalization.frozen(env, saved if fitting else ()):
            seed = episode.seed or 0
            for step, info in enumerate(
                repeat(env, episode, seed, observations=fitting or not saved)
            ):
                filming.add(info)
                progress(step / (len(episode) or 1))
        return filming

    def _find_env(self) -> Any:
        """An env to play on, or a sentence that says why there can be no frames."""
        history, info = self._history, internal(self._history).env_info or EnvInfo()
        own = replay_envs.recall(internal(history))
        source = own if self._given is None else self._given
        if source is None:
            if info.id is None and not renders(info.render_mode):
                return f"This run's env gave no frames. {_ASK}"
            source = _from_folder(info)
        env = self._resolve(source)
        if isinstance(env, VectorEnv):
            env = self._twin(env)
        if not renders(env.render_mode) and envs.drawing_mode(env):
            env = self._twin(env)
            if not renders(env.render_mode):
                raise ValueError(
                    f"The env has no render mode, and fails to render when given one. {_ASK}"
                )
        elif env is own and _in_use(env, history):
            try:
                env = self._twin(env)
            except ValueError:
                return env
        worth_playing = renders(env.render_mode) or (self._infos and env.render_mode is None)
        return env if worth_playing else why_blind(env)

    def _resolve(self, source: Any) -> Any:
        resolved = resolve(source)
        if self._held is not None:
            self._held.callback(resolved.close)
        return resolved.env

    def _twin(self, env: Any) -> Any:
        try:
            return self._resolve(Copier(env))
        except ValueError as error:
            raise ValueError(f"The env cannot be made again to render: {error}. {_ASK}") from error


def _in_use(env: Any, history: History) -> bool:
    """Whether stepping it could disturb a training, or add to a wrapper's files."""
    recording = any(type(layer).__name__ in envs.RECORDING for layer in envs.layers(env))
    return recording or not internal(history).finished


def _from_folder(info: EnvInfo) -> envs.EnvSource:
    """A folder may be a stranger's, so what it names must be registered, and import nothing."""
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


def _blind(episode: Episode, why: str) -> Episode:
    shown = copy.copy(episode)
    internal(shown).why_no_frames = why
    return shown
