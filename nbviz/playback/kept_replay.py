"""A run's kept training episodes, to be watched from its training curve."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import numpy as np

from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Clip
from nbviz.core.history import HistoryData
from nbviz.core.kept import BEST, KeptEpisode
from nbviz.core.text import plural
from nbviz.envs import history_envs
from nbviz.envs.api import EnvSource
from nbviz.envs.recipe import EnvRecipe
from nbviz.playback.data import EpisodeKey, EvaluationCurve, Progress, ReplayData, TrainingCurve
from nbviz.playback.drawing import Drawer
from nbviz.playback.film_recorder import Film, FilmOptions
from nbviz.playback.kept_clips import request_of
from nbviz.playback.landmarks import Openings
from nbviz.playback.replay import Replay
from nbviz.playback.selection import Choice
from nbviz.playback.store import Request
from nbviz.playback.training_episodes import TrainingEpisodes
from nbviz.storage.kept import read_clip


class KeptReplay(Replay):
    """A replay under the training curve."""

    def __init__(self, data: ReplayData, keys: list[EpisodeKey]) -> None:
        self.data = data
        held = data.embedded | data.unfilmed
        self.episodes = [held[key] for key in keys if key in held]

    def __repr__(self) -> str:
        return f"<Replay: {plural(len(self.episodes), 'training episode')}>"


def kept_replay(
    source: KeptEpisodes, about: EnvInfo, at: list[int] | None, tag: str | None, seconds: float
) -> KeptReplay:
    """Those that are named or tagged are rendered first, and in any case."""
    sample = source.sample
    history = source.history
    keys = [EpisodeKey(place, 0) for place in _named(sample, at, tag)]
    tagged = [key for key in keys if sample[key.evaluation].tags]
    needed = keys if at or tag else tagged or keys[-1:]
    start = next((key for key in needed if BEST in sample[key.evaluation].reasons), needed[0])
    openings = Openings({place: kept.played for place, kept in enumerate(sample)}, 0, {})
    source.embed(Choice(start, needed, keys, openings, optional=keys, pairs=keys), seconds)
    returns = np.array([kept.episode_return for kept in sample])
    all_steps = np.array(history.episodes["step"])
    all_returns = np.array(history.episodes["episode_return"])
    curve = EvaluationCurve(
        steps=np.array([kept.played.step for kept in sample], dtype=np.float64),
        means=returns,
        lows=returns,
        highs=returns,
        playable=[True] * len(sample),
        tags={place: kept.tags for place, kept in enumerate(sample) if kept.tags},
        baselines={},
        openings=openings,
        why_some=source.limit,
        training=TrainingCurve(all_steps, all_returns, sample),
    )
    data = ReplayData(
        title=" · ".join(filter(None, [history.name, about.id, "training"])),
        env=about,
        embedded=source.embedded,
        source=source,
        curve=curve,
        start=start,
        unfilmed=source.unfilmed,
        listed=[key for key in keys if key in source.embedded],
    )
    return KeptReplay(data, keys)


def _sample_of(history: HistoryData) -> list[KeptEpisode]:
    """Those that can be read. Their places in this list are a replay's evaluations."""
    if sample := [kept for kept in history.kept if kept.played.episodes]:
        return sample
    if not len(history.episodes):
        raise ValueError(
            "No training episode of this run has ended. They come from nbviz.train, "
            "run.watch(env) or SB3Callback(run)."
        )
    raise ValueError(
        "This run has the returns of its training episodes, but kept none of them. They are kept "
        "of a watched Gymnasium env, of a vector env that is made of single envs, and of "
        "Stable-Baselines3's DummyVecEnv and SubprocVecEnv, unless they are too long."
    )


def _named(sample: Sequence[KeptEpisode], at: Sequence[int] | None, tag: str | None) -> list[int]:
    """The places of those that are nearest to some steps, or have a tag. By default of all."""
    if at is not None:
        steps = np.array([kept.played.step for kept in sample])
        return list(dict.fromkeys(int(np.abs(steps - step).argmin()) for step in at))
    if tag is not None:
        sign = 1 if tag == BEST else -1
        returns = np.array([sign * kept.episode_return for kept in sample])
        found = [place for place, kept in enumerate(sample) if tag in kept.reasons]
        return found or [int(np.nan_to_num(returns, nan=-np.inf).argmax())]
    return list(range(len(sample)))


class KeptEpisodes(TrainingEpisodes):
    """Each is played on a copy of its own sub-env, since those of a vector env may differ."""

    def __init__(
        self, history: HistoryData, env: EnvSource | None, options: FilmOptions, drawer: Drawer
    ) -> None:
        self.history = history
        self.sample = _sample_of(history)
        played = {place: kept.played for place, kept in enumerate(self.sample)}
        super().__init__(history, played, env, options, drawer)
        self._packed_envs = {}
        self._homes: dict[object, HistoryData] = {}
        self._live: dict[HistoryData, history_envs.TrainingEnv | None] = {}

    def prepare(self) -> None:
        if len(self.embedded) < len(self.sample):
            super().prepare()

    def _home_of(self, evaluation: int) -> HistoryData:
        """A history that has nothing but the episode's env."""
        kept = self.sample[evaluation]
        live = None if self._given is not None else history_envs.env_of(self._history, kept)
        name = live or repr(kept.env)
        if name not in self._homes:
            home = self._homes[name] = HistoryData()
            home.env_info = kept.env
            self._live[home] = live
        return self._homes[name]

    def home_with_env(self, evaluation: int) -> HistoryData:
        home = self._home_of(evaluation)
        self._copy_env(home)
        return home

    def _copy_env(self, home: HistoryData) -> None:
        live = self._live.pop(home, None)
        if live is not None and home.env_info is not None:
            with suppress(ValueError):  # The folder's description of it may do.
                history_envs.remember(home, home.env_info, EnvRecipe(live.copier()))

    @contextmanager
    def _open(self, home: HistoryData) -> Iterator[EnvRecipe | str]:
        """Where there is no env, the episode still has its numbers."""
        self._copy_env(home)
        with ExitStack() as stack:
            try:
                env = stack.enter_context(super()._open(home))
            except ValueError as error:
                if self._given is not None:
                    raise
                env = str(error)
            yield env

    def _request(self, key: EpisodeKey) -> Request:
        return request_of(self.sample[key.evaluation], self._options)._replace(env=self._given)

    def _render_here(
        self, request: Request, key: EpisodeKey, env: EnvRecipe | str, progress: Progress
    ) -> Film:
        """With no env, the clip in the run's folder is shown."""
        film = super()._render_here(request, key, env, progress)
        stored = read_clip(self.sample[key.evaluation]) if isinstance(env, str) else None
        return replace(film, clip=stored, why_no_frames=None) if isinstance(stored, Clip) else film
