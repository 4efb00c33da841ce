"""A random action, among those that the env allows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from nbviz.core.numbers import to_numpy
from nbviz.envs.library import Env


def sample(env: Env, space: spaces.Space[Any], observation: Any) -> Any:
    """A single agent's mask in ``info`` is not used: Taxi has one, which most agents never see."""
    action = space.sample()
    infos = getattr(env, "infos", None)  # Of a team, whose observation has those who are to move.
    if isinstance(space, spaces.Dict) and isinstance(infos, Mapping):
        return {
            agent: _allowed(space[agent], action[agent], _mask_in(seen, infos.get(agent)))
            for agent, seen in observation.items()
        }
    if (mask := _mask_in(observation)) is None:
        try:
            mask = env.get_wrapper_attr("action_masks")()  # As for sb3-contrib's MaskablePPO.
        except AttributeError:
            return action
    return _allowed(space, action, mask)


def _mask_in(*holders: object) -> object:
    masks = (one.get("action_mask") for one in holders if isinstance(one, Mapping))
    return next((mask for mask in masks if mask is not None), None)


def _allowed(space: spaces.Space[Any], action: object, mask: object) -> object:
    if mask is None or not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return action
    parts = mask if isinstance(mask, tuple) else [mask]
    allowed = np.concatenate([to_numpy(part) != 0 for part in parts], axis=None).astype(np.int8)
    if isinstance(space, spaces.Discrete):
        return space.sample(allowed)
    return space.sample(tuple(np.split(allowed, np.cumsum(space.nvec)[:-1])))
