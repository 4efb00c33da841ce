"""From the ``action`` of ``what_if`` to the actions that its branches take."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from nbviz.core.envinfo import EnvInfo
from nbviz.core.numbers import to_numpy
from nbviz.envs.library import Env
from nbviz.envs.masks import mask_of, team_masks
from nbviz.playback import columns
from nbviz.policies.adapters import as_decision

MOST_BRANCHES = 32


class Options(NamedTuple):
    """What an env, or one part of a ``Dict`` action, allows at a step.

    Attributes:
        taken: The action that the episode took.
        mask: Of a discrete space; or a team's masks by agent; or ``None``.
    """

    space: gym.Space[Any]
    taken: Any
    mask: Any

    @classmethod
    def at(cls, env: Env, observation: object, taken: object) -> Options:
        mask = team_masks(env, observation) or mask_of(env, observation)
        if mask is not None and not isinstance(mask, dict | tuple):
            mask = to_numpy(mask).copy()  # The env may go on to change it.
        elif isinstance(mask, dict):
            mask = {key: one if one is None else to_numpy(one).copy() for key, one in mask.items()}
        return cls(env.action_space, taken, mask)


def to_take(given: object, options: Options, env: EnvInfo) -> list[Any]:
    """One action, or with ``None`` each discrete one that is allowed."""
    if isinstance(options.space, spaces.Dict):
        return _of_parts(given, options, env)
    names = dict(enumerate(env.action_names or (), env.first_action))
    return _of_whole(given, options, names)


def label(action: object, env: EnvInfo) -> str:
    if isinstance(action, int | np.integer) and env.action_names:
        name = env.action_names[action - env.first_action]
        return f"action {name}" if name == str(action) else name
    return columns.action_text(action, env)


def _of_parts(given: object, options: Options, env: EnvInfo) -> list[dict[Any, Any]]:
    """A part that is not given stays as it was. A lone one, as in a turn, needs no key."""
    space, taken, masks = options
    assert isinstance(space, spaces.Dict)
    if not isinstance(given, Mapping) and len(taken) == 1:
        given = dict.fromkeys(taken, given)
    if not (isinstance(given, Mapping) and given and set(given) <= set(taken)):
        raise ValueError(
            f"At this step, action must be a dict with some of the keys {list(taken)}, not "
            f"{given!r:.80}. The others stay as they were."
        )
    actions = [dict(taken)]
    for key, part in given.items():
        known = (env.part_action_names or {}).get(str(key), {})
        names = {int(number): name for number, name in known.items()}
        mask = masks.get(key) if isinstance(masks, dict) else None
        own = _of_whole(part, Options(space[key], taken[key], mask), names)
        actions = [action | {key: one} for action in actions for one in own]
        _check_count(len(actions))
    return actions


def _of_whole(given: object, options: Options, names: Mapping[int, str]) -> list[Any]:
    space = options.space
    if not isinstance(space, spaces.Discrete):
        if given is None:
            raise ValueError(
                f"The actions of {space} are not discrete, so they cannot all be tried. Pass "
                f"one as action=. At this step the episode took {options.taken!r:.200}."
            )
        return [_in_space(given, options)]
    allowed = _allowed(space, options)
    if given is None:
        _check_count(len(allowed))
        return allowed
    action = _named(given, names) if isinstance(given, str) else _in_space(given, options)
    if action not in allowed:
        raise ValueError(
            f"The env's mask forbids the action {given!r} at this step. Pass one of {allowed}."
        )
    return [action]


def _allowed(space: spaces.Discrete[Any], options: Options) -> list[int]:
    first = int(space.start)
    if options.mask is None:
        return list(range(first, first + int(space.n)))
    return sorted({int(options.taken), *(first + np.flatnonzero(options.mask)).tolist()})


def _check_count(branches: int) -> None:
    if branches > MOST_BRANCHES:
        raise ValueError(
            f"There are {branches:,} actions to try at this step, and the limit is "
            f"{MOST_BRANCHES}. Pass one as action=."
        )


def _named(given: str, names: Mapping[int, str]) -> int:
    found = [action for action, name in names.items() if name == given]
    if len(found) != 1:
        raise ValueError(
            f"{given!r} is the name of {len(found) or 'none'} of this env's actions. Pass a number "
            f"or a name of {dict(names)!r:.400}."
        )
    return found[0]


def _in_space(given: object, options: Options) -> Any:
    """In the type of the episode's own actions, so that the branch can be played again."""
    space = options.space
    refusal = ValueError(
        f"{given!r:.80} is no action of {space}. At this step the episode took "
        f"{options.taken!r:.200}."
    )
    try:
        action = as_decision(given, space).action
    except (ValueError, TypeError, KeyError):
        raise refusal from None
    if not isinstance(action, np.ndarray) or space.dtype is None:
        if not space.contains(action):
            raise refusal
        return action
    with np.errstate(all="ignore"):
        typed = action.astype(space.dtype)
    is_rounded = typed.dtype.kind != "f" and not np.array_equal(typed, action)
    if is_rounded or not (np.isfinite(typed).all() and space.contains(typed)):
        raise refusal
    taken = np.asarray(options.taken).dtype
    return action.astype(taken) if taken.kind == "f" else typed
