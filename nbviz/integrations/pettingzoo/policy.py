"""One policy for all agents, or one for each, as the policy of the whole team."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from nbviz.core.episode import Decision
from nbviz.core.numbers import to_numpy
from nbviz.envs.registry import library_of
from nbviz.integrations.pettingzoo.views import TeamView
from nbviz.policies.adapters import AgentPolicy, as_decision, as_policy, reset_policy
from nbviz.policies.isolation import is_module

_MASK_NAMES = ("action_mask", "action_masks", "mask")


class TeamPolicy:
    """Takes and gives dicts by agent."""

    def __init__(self, policy: Any, view: TeamView, *, deterministic: bool) -> None:
        self._given, self._view, self._deterministic = policy, view, deterministic
        self._players: dict[Hashable, _Player] = {}
        for agent in view.team:
            self._player(agent)

    def reset(self) -> None:
        for player in self._players.values():
            reset_policy(player.policy)

    def __call__(self, observations: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        infos = self._view.infos
        return {
            agent: self._player(agent).act(observation, infos.get(agent) or {})
            for agent, observation in observations.items()
        }

    def _player(self, agent: Hashable) -> _Player:
        if agent not in self._players:
            policy = self._given
            if isinstance(policy, Mapping) or type(policy).__name__ == "ModuleDict":
                if agent not in policy:
                    raise ValueError(
                        f"The agent {agent!r} has no policy: there are some for {list(policy)}. "
                        "Give one for each agent, or one policy for all."
                    )
                policy = policy[agent]
            self._players[agent] = _Player(agent, policy, self._view.env, self._deterministic)
        return self._players[agent]


class _Seat(gym.Env[Any, Any]):
    """One agent's spaces and mask, for a policy that expects a single-agent env."""

    def __init__(self, observation_space: gym.Space[Any], action_space: gym.Space[Any]) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.mask: Any = None

    def action_masks(self) -> Any:
        return None if self.mask is None else to_numpy(self.mask).astype(bool)


class _Player:
    """One agent's policy. A network gets the ``observation`` out of a dict that holds a mask."""

    def __init__(self, agent: Hashable, policy: Any, env: Any, deterministic: bool) -> None:
        self._agent, space = agent, env.observation_space(agent)
        masked = isinstance(space, spaces.Dict) and set(space) == {"observation", "action_mask"}
        is_model = library_of(policy).is_model(policy)
        is_network = is_module(policy) and not is_model
        own = getattr(policy, "observation_space", space) if is_model else space
        self._unpacks = masked and (is_network or not isinstance(own, spaces.Dict))
        self._seat = _Seat(
            space["observation"] if self._unpacks else space, env.action_space(agent)
        )
        self.policy = as_policy(policy, self._seat, deterministic=deterministic)
        self._call: Callable[..., Any] = self.policy
        if isinstance(self.policy, AgentPolicy):
            self._call = policy.act
        self._wanted = _further_parameters(self._call)

    def act(self, observation: Any, info: Mapping[str, Any]) -> Any:
        holder = observation if isinstance(observation, Mapping) else {}
        mask = self._seat.mask = holder.get("action_mask", info.get("action_mask"))
        known = {"agent": self._agent, "info": info} | dict.fromkeys(_MASK_NAMES, mask)
        answer = self._call(
            observation["observation"] if self._unpacks else observation,
            **{name: known[name] for name in self._wanted},
        )
        space = self._seat.action_space
        decision = as_decision(answer, space)
        if mask is None or not isinstance(space, spaces.Discrete):
            return decision.action
        return _best_allowed(decision, to_numpy(mask).astype(bool).ravel(), int(space.start))


def _best_allowed(decision: Decision, allowed: Any, first: int) -> int:
    """A forbidden action with no scores behind it is left for the env to punish."""
    given = (decision.q_values, decision.probabilities, decision.scores)
    scores = next((one for one in given if one is not None and len(one) == len(allowed)), None)
    if scores is None or allowed[decision.action - first] or not allowed.any():
        return int(decision.action)
    choices = np.flatnonzero(allowed)
    return first + int(choices[scores[choices].argmax()])


def _further_parameters(function: Callable[..., Any]) -> list[str]:
    """Those after the observation that nbviz can fill. One with a value of its own keeps that."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # A built-in function may have no signature.
        return []
    if len(parameters) > 1 and parameters[0].name == "agent":
        raise TypeError("A policy takes the observation first. Write (observation, agent).")
    unset = (one.name for one in parameters[1:] if one.default is one.empty or one.default is None)
    return [name for name in unset if name in ("agent", "info", *_MASK_NAMES)]
