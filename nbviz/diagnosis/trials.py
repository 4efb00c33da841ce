"""Episodes that the diagnosis plays itself, on an env that nothing else uses."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.episode import Episode, Normalization
from nbviz.core.numbers import to_scalar
from nbviz.diagnosis import random_actions
from nbviz.envs import normalization
from nbviz.envs.games import whole_games
from nbviz.envs.library import Env
from nbviz.envs.observations import leaves
from nbviz.envs.sandbox import uncontained
from nbviz.rollout.loop import Start, Track, follow
from nbviz.rollout.repeat import script

MOST_FEATURES = 200_000
FEWEST_EPISODES = 5
_ENOUGH = ((1_000, 0), (50, 3_000), (0, 20_000))
"""Pairs of episodes and steps. No further round of the seeds begins once a pair is reached."""
_SECONDS = 15.0
_MOST_ROWS, _MOST_NUMBERS = 2_000, 4_000_000
"""Of the observations that are kept."""


@dataclass
class Trial:
    """One episode. ``base_rewards`` are those inside all wrappers, summed over each step."""

    start: Start
    rewards: list[float] = field(default_factory=list)
    base_rewards: list[float] = field(default_factory=list)
    observations: list[Floats] = field(default_factory=list)
    agent_returns: list[float] = field(default_factory=list)

    @property
    def episode_return(self) -> float:
        return float(sum(self.rewards))


def play_at_random(
    env: Env, starts: Sequence[Start], cap: int, statistics: Normalization
) -> list[Trial]:
    """Whole rounds of the starts; on a slow env, only the first few."""
    space, deadline = copy.deepcopy(env.action_space), perf_counter() + _SECONDS
    trials: list[Trial] = []
    steps = 0

    def act(track: Track) -> Any:
        return random_actions.sample(uncontained(env), space, track.observation)

    while not any(len(trials) >= episodes and steps >= least for episodes, least in _ENOUGH):
        for start in starts:
            if perf_counter() > deadline and len(trials) >= min(FEWEST_EPISODES, len(starts)):
                return trials[: len(trials) // len(starts) * len(starts)] or trials
            # Not the env's seed: an env that draws from a space would draw these very actions.
            space.seed(1_000_003 + len(trials))
            share = 1 / len(starts) if len(trials) < len(starts) else 0
            trials.append(_play(env, start, act, cap, statistics, share))
            steps += len(trials[-1].rewards)
    return trials


def play_again(env: Env, episode: Episode) -> Trial:
    act = script(env, episode)
    return _play(env, Start.of(episode), act, len(episode), episode.normalization, 0)


def _play(
    env: Env,
    start: Start,
    act: Callable[[Track], Any],
    cap: int,
    statistics: Normalization,
    share: float,
) -> Trial:
    """It keeps its first observations, up to this ``share`` of the room for them."""
    trial, games, rows = Trial(start), whole_games(env), _MOST_ROWS * share
    fitting = normalization.fits(normalization.read(env), statistics)
    with normalization.frozen(env, statistics if fitting else ()), _base_rewards(env) as inner:
        steps = follow(games, act, start, cap)
        track = next(steps)
        inner.clear()
        for _ in steps:
            trial.rewards.append(track.reward)
            trial.base_rewards.append(sum(inner))
            inner.clear()
            if track.length <= rows and (features := _features(track.observation)) is not None:
                trial.observations.append(features)
                rows = min(rows, _MOST_NUMBERS * share / features.size)
    if isinstance(by_agent := track.info.get("return"), Mapping):
        trial.agent_returns = list(by_agent.values())
    return trial


@contextmanager
def _base_rewards(env: Env) -> Iterator[list[float]]:
    """A list that gets each reward of the env inside the wrappers."""
    base: Any = env.unwrapped
    step, own = base.step, vars(base).get("step")
    rewards: list[float] = []

    def noting(action: object) -> Any:
        result = step(action)
        rewards.append(to_scalar("The reward", result[1]))
        return result

    base.step = noting
    try:
        yield rewards
    finally:
        del base.step
        if own is not None:
            base.step = own


def _features(observation: object) -> Floats | None:
    parts = [part for part in leaves(observation) if part.dtype.kind in "biuf"]
    if not 0 < sum(part.size for part in parts) <= MOST_FEATURES:
        return None
    return np.concatenate(parts, axis=None, dtype=np.float64)
