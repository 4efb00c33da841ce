"""A Stable-Baselines3 model as a policy that gives its reasons."""

from __future__ import annotations

import inspect
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy, ContinuousCritic

from nbviz.adapters.sb3_observations import Observations
from nbviz.core.episode import Decision
from nbviz.core.numbers import to_numpy


class SB3Policy:
    """Takes a raw env's observations. Normalisation, frame stack and recurrent state live here."""

    def __init__(self, model: Any, env: Any, *, deterministic: bool = True) -> None:
        self.model = model
        self.deterministic = deterministic
        self.gamma = getattr(model, "gamma", None)
        self._observations = Observations(model, env)
        takes_masks = "action_masks" in inspect.signature(model.predict).parameters
        self._masks = env.get_wrapper_attr("action_masks") if takes_masks else None
        self._state: Any = None

    def reset(self) -> None:
        self._observations.reset()
        self._state = None

    @torch.no_grad()
    def __call__(self, observation: Any) -> Decision:
        batch, network = self._observations(observation), self.model.policy
        if isinstance(network, ActorCriticPolicy):
            return self._actor_critic(network, network.obs_to_tensor(batch)[0])
        if hasattr(network, "q_net"):
            q_values = to_numpy(network.q_net(network.obs_to_tensor(batch)[0]))[0] * self._unit()
            action = q_values.argmax() if self.deterministic else self._predict(batch)
            return Decision(action, q_values=q_values, value=q_values.max())
        action = self._predict(batch)
        if not isinstance(getattr(network, "critic", None), ContinuousCritic):
            return Decision(action)
        scaled = torch.as_tensor(network.scale_action(action[None]), device=network.device)
        opinions = network.critic(network.obs_to_tensor(batch)[0], scaled.reshape(1, -1).float())
        return Decision(action, value=min(map(float, opinions)) * self._unit())

    def _actor_critic(self, network: Any, inputs: Any) -> Decision:
        """One pass gives action, probabilities and value, where ``predict`` and more take three."""
        if shape := getattr(network, "lstm_hidden_state_shape", None):
            blank = (torch.zeros(shape, device=network.device),) * 2
            state = self._state or SimpleNamespace(pi=blank, vf=blank)
            starts = torch.zeros(1, device=network.device)
            actions, value, _, self._state = network(inputs, state, starts, self.deterministic)
        else:
            actions, value, _ = network(inputs, deterministic=self.deterministic)
        space, probabilities = network.action_space, None
        action = to_numpy(actions).reshape(space.shape)
        if isinstance(space, spaces.Discrete):
            probabilities = network.action_dist.distribution.probs
        elif isinstance(space, spaces.Box) and network.squash_output:
            action = network.unscale_action(action)
        elif isinstance(space, spaces.Box):
            action = np.clip(action, space.low, space.high)
        return Decision(action, probabilities=probabilities, value=float(value) * self._unit())

    def _predict(self, batch: Any) -> Any:
        masks = {} if self._masks is None else {"action_masks": np.asarray(self._masks())[None]}
        starts = np.array([self._state is None])
        actions, self._state = self.model.predict(
            batch, self._state, starts, deterministic=self.deterministic, **masks
        )
        return actions[0]

    def _unit(self) -> float:
        """What a predicted value of 1 is in the env's own units, under ``VecNormalize``."""
        normalize = self.model.get_vec_normalize_env()
        if normalize is None or not normalize.norm_reward:
            return 1.0
        return float(np.sqrt(normalize.ret_rms.var + normalize.epsilon))
