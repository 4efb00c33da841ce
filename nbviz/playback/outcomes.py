"""What each branch's action led to, against what the policy predicted for it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Episode
from nbviz.playback.data import ReplayData

USUAL_GAMMA = 0.99


class Outcome(NamedTuple):
    """``predicted`` is NaN where the policy gave no value."""

    action: str
    predicted: float
    discounted_return: float
    episode_return: float
    length: int
    terminated: bool


@dataclass(frozen=True)
class Outcomes:
    """A row for the episode, and one for each branch.

    Attributes:
        gamma: ``None`` where nobody states one, and the usual one is assumed.
        prediction: What the predictions are.
        notes: What a reader must know to compare the rows.
    """

    step: int
    rows: list[Outcome]
    gamma: float | None
    prediction: str
    notes: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        episodes: Sequence[Episode],
        actions: Sequence[str],
        step: int,
        gamma: float | None,
        env: EnvInfo,
    ) -> Outcomes:
        """All rows have one discount and one kind of prediction: the branches', if they have."""
        newest_first = episodes[::-1]
        stated = next((one.gamma for one in newest_first if one.gamma is not None), None)
        discount = next(one for one in (gamma, stated, USUAL_GAMMA) if one is not None)
        kind = next(filter(None, (_kind(one, env) for one in newest_first)), "")
        rows = []
        for episode, action in zip(episodes, actions, strict=True):
            is_alike = _kind(episode, env) == kind and episode.gamma in (None, stated)
            predicted = _predicted(episode, step, discount, env) if kind and is_alike else math.nan
            rewards = episode.rewards[step:]
            followed = float(rewards @ discount ** np.arange(len(rewards)))
            total = episode.episode_return
            rows.append(
                Outcome(action, predicted, followed, total, len(episode), episode.terminated)
            )
        return cls(step, rows, None if gamma is None and stated is None else discount, kind)


@dataclass(kw_only=True)
class BranchData(ReplayData):
    """The replay of an episode and its branches."""

    outcomes: Outcomes


def _kind(episode: Episode, env: EnvInfo) -> str:
    """A critic of states predicts for an action through the state that it leads to."""
    undone = " and ".join(episode.views.undone)
    units = f", in the units of {undone}" if undone else ""
    if _has_q_values(episode, env):
        return f"Q-value{units}"
    if episode.values is None:
        return ""
    return f"the next state's value{units}" if undone else "reward + γ × the next state's value"


def _has_q_values(episode: Episode, env: EnvInfo) -> bool:
    q_values = episode.reasons.get("q_values")
    return q_values is not None and q_values.shape[1:] == (len(env.action_names or ()),)


def _predicted(episode: Episode, step: int, gamma: float, env: EnvInfo) -> float:
    if _has_q_values(episode, env):
        return float(episode.reasons["q_values"][step, episode.actions[step] - env.first_action])
    at_end = 0.0 if episode.terminated else math.nan
    following = float(np.append(episode.reasons["value"], at_end)[step + 1])
    return following if episode.views.undone else float(episode.rewards[step]) + gamma * following
