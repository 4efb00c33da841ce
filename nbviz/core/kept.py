"""A training episode that a run has kept."""

from __future__ import annotations

from dataclasses import dataclass

from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Evaluation

BEST, WORST, FIRST_SUCCESS = TAGS = ("best", "worst", "first success")
SPREAD = "spread"
REPLAY = "Use nbviz.replay(run, training=True)."


@dataclass(frozen=True, eq=False)
class KeptEpisode:
    """
    Attributes:
        row: Its row of ``history.episodes``.
        reasons: Why it is kept: any of ``TAGS``, and ``SPREAD``.
        env_index: Its sub-env's place in the vector env.
        played: Holds the episode alone, with the step and the time at which it ended.
    """

    row: int
    episode_return: float
    reasons: frozenset[str]
    env_index: int
    env: EnvInfo
    played: Evaluation

    @property
    def tags(self) -> str:
        return ", ".join(tag for tag in TAGS if tag in self.reasons)

    @property
    def label(self) -> str:
        return f"Training episode {self.row + 1:,}"
