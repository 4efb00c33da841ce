"""The episodes behind a training's replay: those that it embeds, and those that are clicked."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from functools import partial
from time import perf_counter

from nbviz.core import checks
from nbviz.core.episode import Episode, Evaluation, Views
from nbviz.core.history import HistoryData
from nbviz.display.clips import CELL_BUDGET
from nbviz.envs.api import EnvSource
from nbviz.envs.recipe import EnvRecipe
from nbviz.playback import payload, scenarios
from nbviz.playback.data import EpisodeKey, Progress
from nbviz.playback.drawing import Drawer
from nbviz.playback.env_pickle import NotSendable
from nbviz.playback.film_recorder import Film, FilmOptions
from nbviz.playback.progress_bar import progress_bar
from nbviz.playback.render_env import open_recipe, pack_env
from nbviz.playback.selection import Choice
from nbviz.playback.store import Request, not_repeated, store_of
from nbviz.rollout.repeat import Diverged

_ROOM = 0.9 * CELL_BUDGET
"""The rest is for the script and the poster."""
_UNFILMED_ROOM = _ROOM / 3
_ONLY_NUMBERS = (
    "This page has only the numbers of this episode, for lack of time or room. To get its "
    "pictures, raise max_seconds=, name it in episodes=, or use widget()."
)


class TrainingEpisodes:
    """An ``EpisodeSource`` that gets frames from the history's store, and changes no episode.

    Attributes:
        embedded: What ``embed`` chose, with frames. The most important come first.
        unfilmed: Those of its pairs that it did not get to render.
        limit: What left others out, as the end of a sentence.
    """

    def __init__(
        self,
        history: HistoryData,
        played: Mapping[int, Evaluation],
        env: EnvSource | None,
        options: FilmOptions,
        drawer: Drawer,
    ) -> None:
        self.embedded: dict[EpisodeKey, Episode] = {}
        self.unfilmed: dict[EpisodeKey, Episode] = {}
        self.limit: str | None = None
        self._history = history
        self._played = played
        self._given = env
        self._options = options
        self._drawer = drawer
        self._store = store_of(history)
        packed = self._store.packed_env if env is None else None
        self._packed_envs: dict[HistoryData, bytes | None] = {history: packed}
        self._divergences: list[str] = []

    def episodes_of(self, evaluation: int) -> list[Episode]:
        return self._played[evaluation].episodes if evaluation in self._played else []

    def embed(self, choice: Choice, seconds: float) -> None:
        """Render within the time and a cell's size. Films that exist cost no time."""
        further = scenarios.in_turn(choice.pairs, choice.optional)
        keys = list(dict.fromkeys([*choice.needed, *further]))
        deadline = perf_counter() + seconds
        envs: dict[HistoryData, EnvRecipe | str] = {}
        size = self._hold_numbers(choice.pairs)
        with ExitStack() as stack:
            for index, key in enumerate(keys):
                is_optional = index >= len(choice.needed)
                request = self._request(key)
                episode = self._stored(key)
                film = self._store.ready(request, episode)
                takes_time = film is None or self._drawer.draw is not None
                if is_optional and takes_time and perf_counter() > deadline:
                    self.limit = f"since rendering stops after max_seconds={seconds:g}"
                    continue
                if film is None:
                    if not envs:
                        report = stack.enter_context(progress_bar())
                    if (home := self._home_of(key.evaluation)) not in envs:
                        envs[home] = stack.enter_context(self._open(home))
                    film = self._render_here(
                        request, key, envs[home], partial(report, index, len(keys))
                    )
                filmed = self._filmed(episode, film)
                size += payload.cost(filmed)
                size -= payload.cost(self.unfilmed[key]) if key in self.unfilmed else 0
                if is_optional and size > _ROOM:
                    self.limit = f"to stay within {CELL_BUDGET / 1e6:g} MB"
                    break
                self.embedded[key] = filmed
                self.unfilmed.pop(key, None)
        self.warn_of_divergences(len(self.embedded))

    def warn_of_divergences(self, rendered: int) -> None:
        if self._divergences:
            share = f"{len(self._divergences)} of {rendered}"
            checks.warn(f"In {share} episodes: {self._divergences[0]}")

    def _hold_numbers(self, keys: list[EpisodeKey]) -> int:
        """Returns the bytes that they take."""
        size = 0
        for key in keys:
            bare = Film(None, {}, Views(), _ONLY_NUMBERS).added_to(self._stored(key))
            if size + payload.cost(bare) > _UNFILMED_ROOM:
                break
            size += payload.cost(bare)
            self.unfilmed[key] = bare
        return size

    def prepare(self) -> None:
        """Pack the env now: making or copying one touches the global random state."""
        for home in set(map(self._home_of, self._played)):
            if self._packed_envs.get(home) is None:
                self._packed_envs[home] = pack_env(self._open(home))

    def render(self, key: EpisodeKey, progress: Progress) -> Episode:
        if key in self.embedded:
            return self.embedded[key]
        episode = self._stored(key)
        request = self._request(key)
        film = self._store.ready(request, episode)
        home = self._home_of(key.evaluation)
        if film is None and (packed := self._packed_envs.get(home)) is not None:
            # The worker lacks what this process has set up outside the env, such as a global.
            with suppress(Diverged, NotSendable):
                film = self._store.render_apart(request, self._up_to(key), packed, progress)
        if film is None:
            with self._open(home) as env:
                film = self._render_here(request, key, env, progress)
        return self._filmed(episode, film)

    def _home_of(self, evaluation: int) -> HistoryData:
        """The history whose env plays that evaluation."""
        return self._history

    def _open(self, home: HistoryData) -> AbstractContextManager[EnvRecipe | str]:
        return open_recipe(home, self._given, self._options)

    def _filmed(self, episode: Episode, film: Film) -> Episode:
        filmed = film.added_to(episode)
        self._drawer.add_to(filmed)
        return filmed

    def _request(self, key: EpisodeKey) -> Request:
        return Request(key, self._played[key.evaluation].time, self._options, self._given)

    def _up_to(self, key: EpisodeKey) -> list[Episode]:
        return self.episodes_of(key.evaluation)[: key.episode + 1]

    def _stored(self, key: EpisodeKey) -> Episode:
        episodes = self.episodes_of(key.evaluation)
        if key.episode >= len(episodes):
            raise ValueError("This episode of this evaluation was not stored.")
        return episodes[key.episode]

    def _render_here(
        self, request: Request, key: EpisodeKey, env: EnvRecipe | str, progress: Progress
    ) -> Film:
        episode = self._stored(key)
        if isinstance(env, str):
            return replace(Film.of(episode), why_no_frames=env)
        try:
            return self._store.render(request, self._up_to(key), env, progress)
        except Diverged as error:
            self._divergences.append(not_repeated(error, episode))
            return replace(Film.of(episode), why_no_frames=self._divergences[-1])
