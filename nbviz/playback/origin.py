"""What an episode was played with, so that it can be rendered or branched later."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Episode
from nbviz.core.history import HistoryData
from nbviz.core.links import Held, Link, SavedModel, strongly
from nbviz.envs.api import EnvSource
from nbviz.envs.recipe import EnvRecipe
from nbviz.rollout.returns import ReturnReader

_NOTHING = strongly(None)


@dataclass(frozen=True, eq=False, repr=False)
class Origin(Link):
    """The user's own objects, which may have changed since.

    Attributes:
        home: Where there is no ``env``, the history that describes it.
        batch: How many observations the policy takes at once; 0 for a single one.
        training_env: Where the policy's normalisation statistics come from.
        step: Of the training, if the episode belongs to one.
        previous: The episode that the env played just before.
        forced: How many of the first actions were not the policy's choice.
        was_passed: Whether the policy is one that was passed to ``what_if``.
    """

    env: EnvRecipe | EnvSource | None = None
    home: HistoryData | None = None
    env_info: EnvInfo | None = None
    policy: Held = _NOTHING
    deterministic: bool = True
    batch: int = 0
    training_env: Held = _NOTHING
    episode_return: ReturnReader | None = None
    step: int | None = None
    saved_models: Sequence[SavedModel] = field(default_factory=tuple)
    previous: Episode | None = None
    forced: int = 0
    was_passed: bool = False

    def mark(self, episodes: Iterable[Episode]) -> None:
        """Make it the origin of these, which were played in turn."""
        previous = None
        for episode in episodes:
            episode.origin = replace(self, previous=previous)
            previous = episode

    def earlier(self) -> list[Episode]:
        """All that the env played before, in order."""
        found = []
        origin = self
        while origin.previous is not None:
            found.append(origin.previous)
            origin = origin_of(origin.previous)
        return found[::-1]


def origin_of(episode: Episode) -> Origin:
    """A blank one for an episode that comes from a folder or a pickle."""
    return episode.origin if isinstance(episode.origin, Origin) else Origin()
