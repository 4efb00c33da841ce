"""A random action, among those that the env allows."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium import spaces

from nbviz.core.numbers import to_numpy
from nbviz.envs.library import Env
from nbviz.envs.masks import mask_of, team_masks


def sample(env: Env, space: spaces.Space[Any], observation: Any) -> Any:
    action = space.sample()
    if isinstance(space, spaces.Dict) and (masks := team_masks(env, observation)) is not None:
        return {agent: _allowed(space[agent], action[agent], masks[agent]) for agent in masks}
    return _allowed(space, action, mask_of(env, observation))


def _allowed(space: spaces.Space[Any], action: object, mask: object) -> object:
    if mask is None or not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return action
    parts = mask if isinstance(mask, tuple) else [mask]
    allowed = np.concatenate([to_numpy(part) != 0 for part in parts], axis=None).astype(np.int8)
    if isinstance(space, spaces.Discrete):
        return space.sample(allowed)
    return space.sample(tuple(np.split(allowed, np.cumsum(space.nvec)[:-1])))
