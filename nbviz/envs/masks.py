"""The actions that an env allows in its present state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gymnasium import spaces

from nbviz.envs.library import Env


def team_masks(env: Env, observation: Any) -> dict[Any, Any] | None:
    """The mask of each agent that is to move; ``None`` for an env of one agent."""
    infos = getattr(env, "infos", None)
    if not (isinstance(env.action_space, spaces.Dict) and isinstance(infos, Mapping)):
        return None
    return {agent: _mask_in(seen, infos.get(agent)) for agent, seen in observation.items()}


def mask_of(env: Env, observation: object) -> Any:
    """A single agent's mask in ``info`` is not used: Taxi has one, which most agents never see."""
    if (mask := _mask_in(observation)) is not None:
        return mask
    try:
        return env.get_wrapper_attr("action_masks")()  # As for sb3-contrib's MaskablePPO.
    except AttributeError:
        return None


def _mask_in(*holders: object) -> object:
    masks = (one.get("action_mask") for one in holders if isinstance(one, Mapping))
    return next((mask for mask in masks if mask is not None), None)
