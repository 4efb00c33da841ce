"""What a replay has to show, apart from how it is shown."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import NamedTuple, ParamSpec, Protocol, TypeAlias

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Episode
from nbviz.core.kept import KeptEpisode
from nbviz.playback.landmarks import Openings

Progress: TypeAlias = Callable[[float], None]
"""Told what share of an episode has been rendered."""


_P = ParamSpec("_P")


def throttled(report: Callable[_P, None], seconds: float = 0.1) -> Callable[_P, None]:
    """Calls that follow another within ``seconds`` are dropped."""
    due = 0.0

    def sometimes(*args: _P.args, **kwargs: _P.kwargs) -> None:
        nonlocal due
        if perf_counter() >= due:
            due = perf_counter() + seconds
            report(*args, **kwargs)

    return sometimes


class EpisodeKey(NamedTuple):
    """Which episode. Those of a play all belong to evaluation 0, and baselines' to -1, -2, …"""

    evaluation: int
    episode: int

    def __str__(self) -> str:
        return f"{self.evaluation}/{self.episode}"


class EpisodeSource(Protocol):
    """All episodes that a replay can show, of which its page may hold only some."""

    def episodes_of(self, evaluation: int) -> list[Episode]:
        """They may lack frames."""

    def prepare(self) -> None:
        """Call this from a cell, before ``render`` is called from a widget's handler."""

    def render(self, key: EpisodeKey, progress: Progress) -> Episode:
        """Any one episode, with its frames."""


@dataclass
class PlayedEpisodes:
    """The ``EpisodeSource`` of a play, whose episodes have their frames already."""

    episodes: list[Episode]

    def episodes_of(self, evaluation: int) -> list[Episode]:
        return self.episodes

    def prepare(self) -> None:
        pass

    def render(self, key: EpisodeKey, progress: Progress) -> Episode:
        return self.episodes[key.episode]


class TrainingCurve(NamedTuple):
    """Of every training episode, and those among them that were kept."""

    steps: Floats
    returns: Floats
    kept: list[KeptEpisode]


@dataclass
class EvaluationCurve:
    """A training's evaluations, as the player draws them."""

    steps: Floats
    means: Floats
    lows: Floats
    highs: Floats
    playable: list[bool]
    tags: dict[int, str]
    """Words such as "best", by evaluation."""
    baselines: dict[str, float]
    """The score of each."""
    openings: Openings
    why_some: str | None = None
    """The limit that kept evaluations from being embedded, as the end of a sentence."""
    training: TrainingCurve | None = None
    """Where each "evaluation" is a kept training episode."""


@dataclass
class ReplayData:
    title: str
    env: EnvInfo
    embedded: dict[EpisodeKey, Episode]
    """The episodes that a page holds, with their frames. The most important come first."""
    source: EpisodeSource
    curve: EvaluationCurve | None = None
    start: EpisodeKey = EpisodeKey(0, 0)  # noqa: RUF009 (a tuple)
    pinned: EpisodeKey | None = None
    labels: list[str] | None = None
    info: list[str] | None = None
    gamma: float | None = None
    notes: list[str] = field(default_factory=list)
    normalizer: str | None = None
    """What the policy's observations went through, and those that are shown did not."""
    listed: list[EpisodeKey] | None = None
    """Those of ``Replay.episodes`` and of a movie, in order. By default all that are embedded."""
    baselines: list[str] = field(default_factory=list)
    """The names of those that have episodes."""
    unfilmed: dict[EpisodeKey, Episode] = field(default_factory=dict)
    """Further episodes for a page that has no kernel, which it holds as their numbers alone."""
    make_way: Callable[[], bool] = lambda: True
    """Removes the play's live picture, and says whether the player is still to be shown."""

    def listed_episodes(self) -> dict[EpisodeKey, Episode]:
        return {key: self.embedded[key] for key in self.listed or self.embedded}

    def baseline_rows(self) -> range:
        return range(-1, -1 - len(self.baselines), -1)

    def scenarios(self) -> list[Episode]:
        """The episodes whose starts those of a training are expected to share."""
        if self.curve is None:
            return []
        return self.source.episodes_of(-1 if self.baselines else self.start.evaluation)

    def label(self, key: EpisodeKey) -> str:
        if key.evaluation < 0:
            return self.baselines[-1 - key.evaluation]
        if self.curve is not None and self.curve.training is not None:
            kept = self.curve.training.kept[key.evaluation]
            return f"{kept.label}, at step {kept.played.step:,}"
        if self.curve is not None:
            return f"After {self.curve.steps[key.evaluation]:,.0f} steps"
        return self.labels[key.episode] if self.labels else f"Episode {key.episode + 1:,}"

    def warn_of_unknown_info(self) -> None:
        seen = dict.fromkeys(
            name for episode in self.embedded.values() for name in episode.info_columns
        )
        missing = [name for name in self.info or () if name not in seen]
        if self.embedded and missing:
            found = f"Its numbers are {list(seen)}" if seen else "It held no numbers"
            checks.warn(f"info= names {missing}, for which the env's info gave no number. {found}.")
