"""What an env's wrappers do to its rewards, its ends and its observations."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium import wrappers
from gymnasium.vector import VectorObservationWrapper, VectorRewardWrapper

from nbviz.core.numbers import to_scalar
from nbviz.envs import views
from nbviz.envs.adapters import adapter_for
from nbviz.envs.api import RECORDING, Transparent
from nbviz.envs.library import Env, Score
from nbviz.envs.registry import library_of
from nbviz.envs.views import layers, own_attribute

DEFAULT_STEP_CAP = 1_000
"""Where an episode is cut off if neither the env nor the caller sets a limit."""

_REWARD_CHANGING = (
    gym.RewardWrapper,
    wrappers.NormalizeReward,
    VectorRewardWrapper,
    wrappers.vector.NormalizeReward,
)
_PASSIVE = (gym.ObservationWrapper, gym.ActionWrapper, wrappers.FrameStackObservation)
_LIVES = re.compile("EpisodicLife")


@dataclass(frozen=True)
class Traits:
    """Wrappers go by their names, so that this can come from a worker process.

    A monitor is a ``RecordEpisodeStatistics`` or the like. The innermost one defines a game, and
    the env's own units.

    Attributes:
        monitored: Whether a single env has one.
        shielded: Whether wrappers that may change rewards or ends lie outside it.
        scored_in_info: The key of ``info`` to read returns from, where the only monitor lies around
            the vector env and inside a reward wrapper.
        unmeasured: A wrapper that changes rewards and has no monitor inside it.
        split: A wrapper that ends an episode at each lost life, where no monitor mends that.
        built_in: What a vector env with no wrappers does to rewards or ends, and the fix.
        step_limit: The env's own cap on an episode's length.
    """

    monitored: bool = False
    shielded: bool = False
    scored_in_info: str | None = None
    unmeasured: str | None = None
    split: str | None = None
    built_in: str | None = None
    reward_wrappers: tuple[str, ...] = ()
    life_wrappers: tuple[str, ...] = ()
    observation_wrappers: tuple[str, ...] = ()
    step_limit: int | None = None

    @property
    def problem(self) -> str | None:
        """A warning, where returns are not those of whole games in the env's own units."""
        if self.unmeasured:
            return (
                f"This env's rewards pass through {self.unmeasured}, so the returns shown are not "
                "in the env's own units. Wrap the env in RecordEpisodeStatistics or Monitor first, "
                f"and put {self.unmeasured} around that."
            )
        if self.split:
            return (
                f"This env's {self.split} ends an episode at each lost life, so the returns shown "
                "are not those of whole games. Wrap the env in RecordEpisodeStatistics or Monitor "
                "first, and put an EpisodicLifeEnv around that."
            )
        return self.built_in


def traits_of(env: Any) -> Traits:
    """Of a vector env, those of its first sub-env with its own wrappers added."""
    adapter = adapter_for(env)
    if adapter.size:
        traits = adapter.ask(_of_single)
    else:
        base = env.unwrapped
        limit = getattr(base, "max_episode_steps", None)
        traits = Traits(step_limit=limit, built_in=library_of(base).built_in_changes(base))
    outer = list(reversed(adapter.wrappers))
    changing = _names(outer, _changes_rewards)
    kind = wrappers.vector.RecordEpisodeStatistics
    place = next((index for index, layer in enumerate(outer) if isinstance(layer, kind)), None)
    unmeasured = () if traits.monitored else _names(outer[:place], _changes_rewards)
    key = None
    if place is not None and changing and not traits.monitored:
        key = vars(outer[place])["_stats_key"]
    return replace(
        traits,
        shielded=traits.shielded or (traits.monitored and bool(changing)),
        scored_in_info=key,
        unmeasured=traits.unmeasured or next(iter(unmeasured), None),
        reward_wrappers=traits.reward_wrappers + changing,
        observation_wrappers=traits.observation_wrappers + _names(outer, changes_observations),
    )


def under_way(env: Any) -> set[int]:
    """The single envs that have had steps since their last reset, as far as a time limit shows."""
    adapter = adapter_for(env)
    return {index for index in range(adapter.size) if adapter.ask(_has_stepped, index)}


def monitor_of(env: Env) -> Callable[[], Score] | None:
    """How to read the innermost monitor."""
    return next(filter(None, map(_reader, reversed(list(layers(env))))), None)


def read_score(env: Env) -> Score:
    if (read := monitor_of(env)) is None:
        raise ValueError("Only some of this vector env's sub-envs have a monitor. Give each one.")
    return read()


def changes_observations(layer: object) -> bool:
    if isinstance(layer, gym.ObservationWrapper | VectorObservationWrapper):
        return True
    if not isinstance(layer, gym.Wrapper):
        return False
    outer, inner = layer.observation_space, layer.env.observation_space
    return outer is not inner and outer != inner


def _of_single(env: Env) -> Traits:
    base, *stack = reversed(list(layers(env)))
    place = next((index for index, layer in enumerate(stack) if _reader(layer)), len(stack))
    inside, outside = stack[:place], stack[place + 1 :]
    # AtariPreprocessing starts a new game after each life, so no monitor sees one end.
    split = _names(inside, _ends_at_lives) + _names(outside, _restarts_at_lives)
    return Traits(
        monitored=place < len(stack),
        shielded=not all(map(_is_passive, outside)),
        unmeasured=next(iter(_names(inside, _changes_rewards)), None),
        split=next(iter(split), None),
        reward_wrappers=_names(stack, _changes_rewards),
        life_wrappers=_names(stack, _ends_at_lives),
        observation_wrappers=_names(stack, changes_observations) + views.changers_in(env),
        step_limit=_step_limit(base, stack),
    )


def _has_stepped(env: Env) -> bool:
    limits = (layer for layer in layers(env) if isinstance(layer, wrappers.TimeLimit))
    return any(own_attribute(limit, "_elapsed_steps") for limit in limits)


def _step_limit(base: object, stack: Sequence[Any]) -> int | None:
    if limits := [one for one in stack if isinstance(one, wrappers.TimeLimit)]:
        return int(own_attribute(limits[-1], "_max_episode_steps"))
    if own := library_of(base).step_limit(base):
        return own
    # An attribute of such a name is likely a limit, but too low a cap would cut episodes off.
    stated = (getattr(base, name, None) for name in ("max_steps", "max_episode_steps"))
    return next((n for n in stated if isinstance(n, int) and n > DEFAULT_STEP_CAP), None)


def _reader(layer: object) -> Callable[[], Score] | None:
    if isinstance(layer, wrappers.RecordEpisodeStatistics):
        return partial(_statistics_score, layer)
    return library_of(layer).monitor(layer)


def _statistics_score(layer: wrappers.RecordEpisodeStatistics[Any, Any]) -> Score:
    last = _number(layer.return_queue[-1]) if layer.return_queue else 0.0
    total = _number(layer.episode_returns)
    return Score(layer.episode_start_time, layer.episode_lengths, total, layer.episode_count, last)


def _number(value: object) -> float:
    return value if type(value) is float else to_scalar("The return", value)


def _names(stack: Sequence[object], test: Callable[[Any], bool]) -> tuple[str, ...]:
    return tuple(type(layer).__name__ for layer in stack if test(layer))


def _changes_rewards(layer: object) -> bool:
    return isinstance(layer, _REWARD_CHANGING)


def _ends_at_lives(layer: object) -> bool:
    counts_lives = own_attribute(layer, "was_real_done") is not None
    return counts_lives or bool(_LIVES.search(type(layer).__name__)) or _restarts_at_lives(layer)


def _restarts_at_lives(layer: object) -> bool:
    return isinstance(layer, wrappers.AtariPreprocessing) and layer.terminal_on_life_loss


def _is_passive(layer: object) -> bool:
    """Whether it passes each step, reward and end on as they are."""
    kind = type(layer)
    if isinstance(layer, Transparent) or kind.__name__ in RECORDING:
        return True
    return kind.step is gym.Wrapper.step or any(kind.step is one.step for one in _PASSIVE)  # type: ignore[attr-defined]
