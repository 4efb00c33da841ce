"""The user's names for an env's actions and for the numbers that it observes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from typing import Any, TypeAlias

from nbviz.core.envinfo import EnvInfo
from nbviz.core.text import plural

_Actions: TypeAlias = Iterable[str] | Mapping[int, str]
ActionNames: TypeAlias = _Actions | Mapping[str, _Actions]
ObservationNames: TypeAlias = Iterable[str] | Mapping[str, Iterable[str]]
_Names: TypeAlias = list[str] | dict[Any, Any]


class EnvNames:
    """Holds ``action_names=`` and ``observation_names=`` until the env is known.

    Attributes:
        earlier: The env of the folder that a run resumes. Its names hold where none are given.
    """

    def __init__(
        self, actions: ActionNames | None = None, observations: ObservationNames | None = None
    ) -> None:
        self.earlier: EnvInfo | None = None
        self._actions = None if actions is None else _read("action_names", actions)
        self._observations = (
            None if observations is None else _read("observation_names", observations)
        )

    def on(self, env: EnvInfo) -> EnvInfo:
        """``env`` with these names.

        >>> EnvNames({1: "hop"}).on(EnvInfo(action_names=["0", "1"])).action_names
        ['0', 'hop']
        """
        if (earlier := self.earlier) and _spaces(earlier) == _spaces(env):
            env = replace(
                env,
                action_names=earlier.action_names,
                part_action_names=earlier.part_action_names,
                observation_names=earlier.observation_names,
            )
        if self._actions is not None:
            env = _with_actions(env, self._actions)
        if self._observations is not None:
            env = replace(env, observation_names=_observation_names(env, self._observations))
        return env


def _read(argument: str, given: object) -> _Names:
    if isinstance(given, Mapping):
        return {
            key: _read(argument, value) if _is_several(value) else str(value)
            for key, value in given.items()
        }
    is_unordered = isinstance(given, Set) and not isinstance(given, type({}.keys()))
    if not _is_several(given) or is_unordered:
        raise TypeError(f'{argument} must be a list such as ["a", "b"], not {given!r:.60}.')
    assert isinstance(given, Iterable)
    return [str(name) for name in given]


def _is_several(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes)


def _spaces(env: EnvInfo) -> object:
    parts = {part: list(names) for part, names in (env.part_action_names or {}).items()}
    return env.id, len(env.action_names or ()), parts, env.observation_shapes


def _by_part(argument: str, given: Mapping[Any, Any], known: Iterable[str]) -> dict[str, _Names]:
    names = {str(part): own for part, own in given.items()}
    parts = list(filter(None, known))
    if not set(names) <= set(parts) or any(isinstance(own, str) for own in names.values()):
        choice = f"a list, or a dict of lists with the keys {parts}" if parts else "a list"
        raise ValueError(f"For this env, {argument} must be {choice}, not {given!r:.80}.")
    return names


def _with_actions(env: EnvInfo, given: _Names) -> EnvInfo:
    if env.part_action_names:
        return replace(env, part_action_names=_part_action_names(env.part_action_names, given))
    if env.action_names is None and env != EnvInfo():
        raise ValueError(
            "action_names is for a Discrete action space, or for agents that have one, and this "
            "env has another. Leave it out."
        )
    actions = range(env.first_action, env.first_action + len(env.action_names or given))
    own = dict(zip(map(str, actions), env.action_names or map(str, actions), strict=True))
    return replace(env, action_names=list(_renamed(own, given, "the env").values()))


def _part_action_names(own: dict[str, dict[str, str]], given: _Names) -> dict[str, dict[str, str]]:
    if isinstance(given, dict) and any(map(_is_several, given.values())):
        by_part = _by_part("action_names", given, own)
    elif isinstance(given, list) and len(set(map(len, own.values()))) > 1:
        counts = ", ".join(f"{part} has {len(names)}" for part, names in own.items())
        raise ValueError(
            f"action_names is one list, but the actions differ in number: {counts}. Give a dict "
            "with a list for each."
        )
    else:
        by_part = dict.fromkeys(own, given)
    return own | {part: _renamed(own[part], names, part) for part, names in by_part.items()}


def _renamed(own: dict[str, str], given: _Names, owner: str) -> dict[str, str]:
    """``own`` has the name of each action, by its number as text."""
    if isinstance(given, list):
        if len(given) != len(own):
            raise ValueError(
                f"action_names has {plural(len(given), 'name')}, and {owner} has "
                f"{plural(len(own), 'action')}. Give one for each."
            )
        return dict(zip(own, given, strict=True))
    if strays := [action for action in given if str(action) not in own]:
        first, *_, last = [*own] * 2
        raise ValueError(
            f"action_names has the keys {strays}, but the actions run from {first} to {last}."
        )
    return own | {str(action): str(name) for action, name in given.items()}


def _observation_names(env: EnvInfo, given: _Names) -> list[str]:
    shapes = env.observation_shapes
    if shapes is None and isinstance(given, list):
        return given
    if not shapes:
        raise ValueError(
            "observation_names is for observations that are a few numbers, and this env's are an "
            "image, or too many. Leave it out."
        )
    if isinstance(given, dict):
        by_part = _by_part("observation_names", given, shapes)
    elif len(given) == sum(map(math.prod, shapes.values())):
        return given
    elif len(set(map(tuple, shapes.values()))) == 1:
        by_part = dict.fromkeys(shapes, given)
    else:
        sizes = ", ".join(f"{part} has {math.prod(shape)}" for part, shape in shapes.items())
        raise ValueError(
            f"observation_names has {plural(len(given), 'name')}, which is not the observation's "
            f"count of numbers: {sizes}. Give one for each in that order, or a dict of lists."
        )
    return [
        name
        for part, shape in shapes.items()
        for name in _part_names(part, shape, by_part.get(part))
    ]


def _part_names(part: str, shape: list[int], given: Iterable[str] | None) -> list[str]:
    """Names for the last axis stand for each row, as of a window over a table.

    >>> _part_names("", [2, 2], ["bid", "ask"])
    ['bid[0]', 'ask[0]', 'bid[1]', 'ask[1]']
    """
    if given is None:
        return numbered(part, shape)
    names = list(given)
    size = math.prod(shape)
    if len(shape) > 1 and len(names) == shape[-1] != size:
        names = [f"{name}[{row}]" for row in range(size // shape[-1]) for name in names]
    if len(names) != size:
        columns = f", or for each of its {shape[-1]} columns" if len(shape) > 1 else ""
        raise ValueError(
            f"observation_names has {plural(len(names), 'name')}, and {part or 'an observation'} "
            f"has {plural(size, 'number')}. Give one for each{columns}."
        )
    return [f"{part}/{name}" if part else name for name in names]


def numbered(part: str, shape: list[int]) -> list[str]:
    """What the numbers of a part of an observation are called where nobody has named them."""
    size = math.prod(shape)
    if size == 1:
        return [part or "observation"]
    return [f"{part or 'obs'}[{index}]" for index in range(size)]
