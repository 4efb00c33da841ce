"""An env's id, frame rate and the names of its actions and observations."""

from __future__ import annotations

import json
import math
from enum import IntEnum
from typing import Any

import numpy as np
from gymnasium import Env, Wrapper, spaces
from gymnasium.vector import VectorEnv

from nbviz.core.envinfo import EnvInfo
from nbviz.core.redaction import redacted
from nbviz.envs.adapters import adapter_for
from nbviz.envs.api import RECORDING, AnyEnv, spaces_of
from nbviz.envs.observations import SMALL, size_of
from nbviz.envs.views import View

_MOST_NAMED = 2_048
"""An array of two or more axes that holds more numbers is taken for an image."""
# Gymnasium's own envs state these in their documentation only.
_ACTIONS = {
    "AcrobotEnv": ["torque −1", "no torque", "torque +1"],
    "BlackjackEnv": ["stick", "hit"],
    "CartPoleEnv": ["left", "right"],
    "CliffWalkingEnv": ["up", "right", "down", "left"],
    "FrozenLakeEnv": ["left", "down", "right", "up"],
    "LunarLander": ["idle", "left engine", "main engine", "right engine"],
    "MountainCarEnv": ["left", "coast", "right"],
    "TaxiEnv": ["south", "north", "east", "west", "pick up", "drop off"],
}
_OBSERVATIONS = {
    "AcrobotEnv": ["cos θ1", "sin θ1", "cos θ2", "sin θ2", "θ1 velocity", "θ2 velocity"],
    "BlackjackEnv": ["player's sum", "dealer's card", "usable ace"],
    "CartPoleEnv": ["position", "velocity", "angle", "angular velocity"],
    "Continuous_MountainCarEnv": ["position", "velocity"],
    "MountainCarEnv": ["position", "velocity"],
    "PendulumEnv": ["cos θ", "sin θ", "angular velocity"],
}


def describe(env: Any) -> EnvInfo:
    """What plots, replays and run folders need to know of an env or vector env."""
    if not isinstance(env, Env | VectorEnv):
        singles = adapter_for(env).members
        if singles and singles[0].action_space == env.action_space:
            return describe(singles[0])
        bare: Any = Env()
        bare.observation_space, bare.action_space = env.observation_space, env.action_space
        return describe(bare)
    observation_space, action_space = spaces_of(env)
    own_observations, _ = spaces_of(env.unwrapped)
    spec = env.spec
    kwargs = {k: v for k, v in spec.kwargs.items() if k != "render_mode"} if spec else {}
    storable = _survives_json(kwargs)
    stored = redacted(kwargs) if storable else {}  # These go into the run's folder.
    is_whole = storable and stored == kwargs
    wrappers = spec.additional_wrappers if spec else ()
    changing = any(wrapper.name not in RECORDING for wrapper in wrappers)
    # Another bare env may lack the time limit that its id would add.
    is_as_made = isinstance(env, Wrapper) or (spec is not None and spec.namespace == "nbviz")
    bounded = isinstance(action_space, spaces.Box) and action_space.is_bounded()
    box: Any = action_space
    known = _OBSERVATIONS.get(_kind(env)) if observation_space is own_observations else None
    if isinstance(base := env.unwrapped, View) and observation_space is own_observations:
        observation_space = base.space_of_a_step
    return EnvInfo(
        id=spec.id if spec else None,
        kwargs=stored,
        max_episode_steps=spec.max_episode_steps if spec else None,
        plain=bool(spec) and is_whole and is_as_made and not changing,
        render_mode=env.render_mode,
        fps=float(env.metadata.get("render_fps") or EnvInfo.fps),
        action_names=_action_names(env, action_space),
        first_action=int(getattr(action_space, "start", 0)) if _discrete(action_space) else 0,
        part_action_names=_part_action_names(action_space),
        action_range=[float(np.min(box.low)), float(np.max(box.high))] if bounded else None,
        observation_names=known or _key_names(observation_space),
        observation_shapes=_shapes(observation_space),
    )


def _shapes(space: spaces.Space[Any]) -> dict[str, list[int]] | None:
    """In the order in which values are recorded. ``None`` where the space states no size."""
    parts = {"": space}
    if isinstance(space, spaces.Dict):
        parts = {str(key): space[key] for key in sorted(space, key=str)}
    shapes = {
        name: [size_of(part)] if part.shape is None else [int(side) for side in part.shape]
        for name, part in parts.items()
        if part.shape is not None or isinstance(part, spaces.Dict | spaces.Tuple)
    }
    if not shapes:
        return None
    return {
        name: shape
        for name, shape in shapes.items()
        if len(shape) < 2 or math.prod(shape) <= _MOST_NAMED
    }


def _part_action_names(space: object) -> dict[str, dict[str, str]] | None:
    parts = space.items() if isinstance(space, spaces.Dict) else ()
    return {
        str(key): {str(action): str(action) for action in range(part.start, part.start + part.n)}
        for key, part in parts
        if isinstance(part, spaces.Discrete)
    } or None


def _key_names(space: object) -> list[str] | None:
    """For a small Dict, in the order in which its values are recorded."""
    if not isinstance(space, spaces.Dict):
        return None
    names: list[str] = []
    for key in sorted(space, key=str):
        if (shape := space[key].shape) is None:
            if (inner := _key_names(space[key])) is None:
                return None
            names += [f"{key}/{name}" for name in inner]
        elif (size := int(np.prod(shape))) > SMALL:
            return None
        else:
            names += [str(key)] if size == 1 else [f"{key}[{index}]" for index in range(size)]
    return names if len(names) <= SMALL else None


def _discrete(space: object) -> bool:
    return isinstance(space, spaces.Discrete)


def _action_names(env: AnyEnv, space: Any) -> list[str] | None:
    if not _discrete(space):
        return None
    base = env.unwrapped
    stated = base.get_action_meanings() if hasattr(base, "get_action_meanings") else None
    names = stated or _ACTIONS.get(_kind(env)) or _enum_names(base, space)
    if names and len(names) == space.n and space is spaces_of(base)[1]:
        return [str(name) for name in names]
    return [str(action) for action in range(space.start, space.start + space.n)]


def _enum_names(base: object, space: Any) -> list[str] | None:
    """MiniGrid's envs keep an ``IntEnum`` in ``actions``."""
    kind = getattr(base, "__dict__", {}).get("actions")
    if not (isinstance(kind, type) and issubclass(kind, IntEnum)):
        return None
    names = {int(member): member.name for member in kind}
    actions = range(space.start, space.start + space.n)
    return [names[action] for action in actions] if set(names) == set(actions) else None


def _kind(env: AnyEnv) -> str:
    """The name of Gymnasium's class behind this env; empty for anyone else's."""
    base = env.unwrapped
    if hasattr(base, "envs"):
        base = base.envs[0].unwrapped
    homes = (kind for kind in type(base).__mro__ if kind.__module__.startswith("gymnasium.envs."))
    return next((kind.__name__.replace("Vector", "") for kind in homes), "")


def _survives_json(value: object) -> bool:
    try:
        return bool(json.loads(json.dumps(value, allow_nan=False)) == value)
    except (TypeError, ValueError):
        return False
