"""Checks of the arguments that ``play``, ``replay`` and ``Replay`` share."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from numbers import Real

from nbviz.core import checks
from nbviz.core.envinfo import EnvInfo
from nbviz.playback.film_recorder import FilmOptions

_VIEWS = ("observation", "saliency")
_LEAST_SIZE = 16


def film_options(
    infos: list[str] | None,
    views: Iterable[str] | str | None,
    frame_skip: int | None,
    frame_size: int | None,
) -> FilmOptions:
    several = isinstance(views, Iterable) and not isinstance(views, str)
    names = [] if views is None else list(views) if several else [views]
    for name in names:
        checks.choice("Each of views", name, _VIEWS)
    return FilmOptions(
        infos=tuple(infos or ()),
        stride=checks.optional_count("frame_skip", frame_skip),
        side=checks.optional_count("frame_size", frame_size, least=_LEAST_SIZE),
        observation="observation" in names,
        saliency="saliency" in names,
    )


def named(env: EnvInfo, action_names: Iterable[object] | Mapping[int, object] | None) -> EnvInfo:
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


def discount(gamma: object) -> float | None:
    if gamma is None:
        return None
    if isinstance(gamma, bool) or not isinstance(gamma, Real) or not 0 <= float(gamma) <= 1:
        raise ValueError(f"gamma must be a number from 0 to 1, not {gamma!r}.")
    return float(gamma)
