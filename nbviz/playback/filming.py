"""What a replay needs besides the actions: an episode's frames, and the numbers in its infos."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nbviz.adapters import frames, normalization
from nbviz.adapters.envs import drawing_mode
from nbviz.adapters.games import whole_games
from nbviz.adapters.protocols import Env
from nbviz.adapters.recording import InfoLog
from nbviz.adapters.repeat import Diverged, repeat
from nbviz.core.arrays import Floats
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Clip, Episode
from nbviz.core.internal import internal
from nbviz.display.clips import ClipRecorder
from nbviz.playback.data import Progress


@dataclass(frozen=True)
class FilmOptions:
    infos: tuple[str, ...] = ()
    """Entries of ``info`` to keep, however many others there are."""
    fps: float | None = None
    """Steps a second; by default the env's own rate."""


@dataclass(frozen=True, eq=False)
class Film:
    """What filming adds to an episode."""

    clip: Clip | None
    infos: dict[str, Floats]
    why_no_frames: str | None

    @property
    def bytes(self) -> int:
        size = len(self.clip.video) + sum(map(len, self.clip.texts)) if self.clip else 0
        return size + sum(column.nbytes for column in self.infos.values())

    def add_to(self, episode: Episode) -> None:
        data = internal(episode)
        data.clip, data.infos, data.why_no_frames = self.clip, self.infos, self.why_no_frames

    def added_to(self, episode: Episode) -> Episode:
        self.add_to(filmed := copy.copy(episode))
        return filmed


class Filming:
    """Call ``add`` after the reset and after each step, and ``finish`` with the finished episode.

    Args:
        env: A single env.
        render: Gives the frame now, where the caller has it already.
    """

    def __init__(
        self,
        env: Env,
        options: FilmOptions | None = None,
        *,
        render: Callable[[], Any] | None = None,
    ) -> None:
        options = options or FilmOptions()
        self._render = render or (lambda: frames.render(env))
        self._infos = InfoLog(options.infos)
        self._recorder = ClipRecorder(options.fps or env.metadata.get("render_fps") or EnvInfo.fps)
        if not frames.renders(env.render_mode):
            self._recorder.failure = why_no_frames(env)

    def add(self, info: object) -> None:
        self._infos.add(info)
        self._recorder.record(self._render)

    def film(self, steps: int) -> Film:
        return Film(self._recorder.finish(), self._infos.finish(steps + 1), self._recorder.failure)

    def finish(self, episode: Episode) -> None:
        self.film(len(episode)).add_to(episode)


def film_again(env: Env, episode: Episode, options: FilmOptions, progress: Progress) -> Film:
    """Play a stored episode's actions, or raise ``Diverged``. This seeds the global generators."""
    try:
        games = whole_games(env)
        try:
            return _repeat(games, episode, options, progress)
        except Diverged:
            if games is env:
                raise
            # A run folder may hold evaluations of single lives, or of clipped rewards.
            return _repeat(env, episode, options, progress)
    except Diverged:
        raise
    except Exception as error:
        raise Diverged(f"it raised {error!r:.200}") from error


def _repeat(env: Env, episode: Episode, options: FilmOptions, progress: Progress) -> Film:
    filming, saved = Filming(env, options), internal(episode).normalization
    # An env without the normalising wrapper shows the same frames, but other observations.
    fitting = normalization.fits(normalization.read(env), saved)
    with normalization.frozen(env, saved if fitting else ()):
        infos = repeat(env, episode, episode.seed or 0, observations=fitting or not saved)
        for step, info in enumerate(infos):
            filming.add(info)
            progress(step / (len(episode) or 1))
    return filming.film(len(episode))


def why_no_frames(env: Env) -> str:
    if mode := drawing_mode(env):
        return f'This env gave no frames. Make it with render_mode="{mode}", or pass its id.'
    return "This env renders nothing."
