"""What a replay has to show, apart from how it is shown."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Episode
from nbviz.core.internal import internal

Progress: TypeAlias = Callable[[float], None]
"""Told what share of an episode has been rendered."""


class Key(NamedTuple):
    """Which episode. Those of a play all belong to evaluation 0."""

    evaluation: int
    episode: int

    def __str__(self) -> str:
        return f"{self.evaluation}/{self.episode}"


@dataclass
class Curve:
    """A training's evaluations, as the player draws them."""

    steps: Floats
    means: Floats
    lows: Floats
    highs: Floats
    playable: list[bool]
    tags: dict[int, str]
    """Words such as "best", by evaluation."""


@dataclass
class Reel:
    title: str
    env: EnvInfo
    embedded: dict[Key, Episode]
    """The episodes that a page holds, with their frames."""
    episodes_of: Callable[[int], list[Episode]]
    """All of an evaluation's episodes, which may lack frames."""
    film: Callable[[Key, Progress], Episode]
    """Any one of those, with its frames."""
    curve: Curve | None = None
    start: Key = Key(0, 0)  # noqa: RUF009 (a tuple)
    pinned: Key | None = None
    labels: list[str] | None = None
    info: list[str] | None = None
    gamma: float | None = None
    notes: list[str] = field(default_factory=list)

    def label(self, key: Key) -> str:
        if self.curve is not None:
            return f"After {self.curve.steps[key.evaluation]:,.0f} steps"
        return self.labels[key.episode] if self.labels else f"Episode {key.episode + 1:,}"

    def warn_of_unknown_info(self) -> None:
        seen = dict.fromkeys(
            name for episode in self.embedded.values() for name in internal(episode).infos
        )
        if self.embedded and (missing := [name for name in self.info or () if name not in seen]):
            found = f"Its numbers are {list(seen)}" if seen else "It held no numbers"
            checks.warn(f"info= names {missing}, for which the env's info gave no number. {found}.")


def named(env: EnvInfo, action_names: Iterable[Any] | Mapping[int, Any] | None) -> EnvInfo:
    """``env`` with the user's names for its actions."""
    if action_names is None:
        return env
    if isinstance(action_names, str) or not isinstance(action_names, Iterable):
        raise TypeError(
            f'action_names must be a list such as ["left", "right"], not {action_names!r:.60}.'
        )
    own = env.action_names
    if own is None and env != EnvInfo():
        raise ValueError("action_names is for a Discrete action space, and this env has another.")
    if isinstance(action_names, Mapping):
        actions = range(env.first_action, env.first_action + len(own or action_names))
        if strays := [action for action in action_names if action not in actions]:
            raise ValueError(
                f"action_names has the keys {strays}, but the actions run from {actions.start} to "
                f"{actions.stop - 1}."
            )
        usual = own or actions
        action_names = [action_names.get(a, name) for a, name in zip(actions, usual, strict=True)]
    names = [str(name) for name in action_names]
    if own is not None and len(names) != len(own):
        raise ValueError(
            f"action_names has {len(names)} names, and the env has {len(own)} actions. "
            "Give one for each."
        )
    return dataclasses.replace(env, action_names=names)


def info_names(info: Iterable[str] | str | None) -> list[str] | None:
    if info is None:
        return None
    names = list(info) if isinstance(info, Iterable) and not isinstance(info, str) else [info]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f'info must list keys of the env\'s info, such as ["lives"], not {info!r}.')
    return list(dict.fromkeys(names))


def discount(gamma: Any) -> float | None:
    if gamma is None:
        return None
    if isinstance(gamma, bool) or not isinstance(gamma, Real) or not 0 <= float(gamma) <= 1:
        raise ValueError(f"gamma must be a number from 0 to 1, not {gamma!r}.")
    return float(gamma)
