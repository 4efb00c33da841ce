"""A Stable-Baselines3 model as a policy that gives its reasons."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.distributions import CategoricalDistribution, DiagGaussianDistribution
from stable_baselines3.common.policies import ActorCriticPolicy, ContinuousCritic
from stable_baselines3.common.vec_env import unwrap_vec_normalize

from nbviz.core.episode import Decision
from nbviz.core.numbers import to_numpy
from nbviz.envs import batches
from nbviz.integrations.sb3.inspector import SB3Inspector
from nbviz.integrations.sb3.observations import preprocessor_for, source_of_wrappers


class SB3Policy:
    """Takes a raw env's observations. Normalisation, frame stack and recurrent state live here."""

    def __init__(self, model: Any, env: Any, given: Any, *, deterministic: bool = True) -> None:
        self.model, self._env = model, env
        self.deterministic = deterministic
        self.gamma = getattr(model, "gamma", None)
        venv = source_of_wrappers(model, given)
        self._preprocess = preprocessor_for(model, env, venv)
        self._normalize = unwrap_vec_normalize(venv)
        self._takes_masks = "action_masks" in inspect.signature(model.predict).parameters
        self._is_plain = _is_plain(model.policy)
        self.inspector = SB3Inspector(model, venv)
        self.reset()

    @property
    def takes_batches(self) -> bool:
        """Episodes that sample together would each get other draws than their seed gives."""
        return self.deterministic

    def reset(self) -> None:
        self.begin_batch(1, lambda name: [self._env.get_wrapper_attr(name)()])

    def __call__(self, observation: object) -> Decision:
        return batches.decision_at(self.decide_batch(batches.stack([observation]), [0]), 0)

    def begin_batch(self, size: int, call: Callable[[str], Sequence[Any]]) -> None:
        self._preprocess.begin(size)
        self._call, self._live = call, list(range(size))
        self._state: Any = None

    @torch.no_grad()
    def decide_batch(self, observations: Any, live: Sequence[int]) -> Decision:
        batch, network = self._preprocess(batches.as_arrays(observations), live), self.model.policy
        if self._state is not None and len(live) != len(self._live):
            self._state = _of_rows(self._state, [self._live.index(episode) for episode in live])
        self._live = list(live)
        if isinstance(network, ActorCriticPolicy):
            return self._actor_critic(network, network.obs_to_tensor(batch)[0])
        if hasattr(network, "q_net"):
            q_values = to_numpy(network.q_net(network.obs_to_tensor(batch)[0])) * self._unit()
            actions = q_values.argmax(axis=1) if self.deterministic else self._predict(batch)
            return Decision(actions, q_values=q_values, value=q_values.max(axis=1))
        actions = self._predict(batch)
        if not isinstance(getattr(network, "critic", None), ContinuousCritic):
            return Decision(actions)
        scaled = torch.as_tensor(network.scale_action(actions), device=network.device)
        inputs = network.obs_to_tensor(batch)[0], scaled.reshape(len(live), -1).float()
        opinions = to_numpy(torch.cat(network.critic(*inputs), dim=1))
        return Decision(actions, value=opinions.min(axis=1) * self._unit())

    def _actor_critic(self, network: Any, inputs: Any) -> Decision:
        """One pass gives action, probabilities and value, where ``predict`` and more take three."""
        size, chances = len(self._live), None
        if shape := getattr(network, "lstm_hidden_state_shape", None):
            blank = (torch.zeros((shape[0], size, shape[2]), device=network.device),) * 2
            state = self._state or (blank, blank)
            starts = torch.zeros(size, device=network.device)
            given = SimpleNamespace(pi=state[0], vf=state[1])
            output, values, _, self._state = network(inputs, given, starts, self.deterministic)
        elif self.deterministic and self._is_plain:
            output, values, chances = _most_likely(network, inputs)
        else:
            output, values, _ = network(inputs, deterministic=self.deterministic)
        space, probabilities = network.action_space, None
        actions = to_numpy(output).reshape(size, *space.shape)
        if isinstance(space, spaces.Discrete):
            chances = network.action_dist.distribution.probs if chances is None else chances
            probabilities = to_numpy(chances)
        elif isinstance(space, spaces.Box) and network.squash_output:
            actions = network.unscale_action(actions)
        elif isinstance(space, spaces.Box):
            actions = np.clip(actions, space.low, space.high)
        value = to_numpy(values).reshape(size) * self._unit()
        return Decision(actions, probabilities=probabilities, value=value)

    def _predict(self, batch: Any) -> Any:
        masks = {}
        if self._takes_masks:
            each = self._call("action_masks")
            masks["action_masks"] = np.array([each[episode] for episode in self._live])
        starts = np.full(len(self._live), self._state is None)
        actions, self._state = self.model.predict(
            batch, self._state, starts, deterministic=self.deterministic, **masks
        )
        return actions

    def _unit(self) -> float:
        """What a predicted value of 1 is in the env's own units, under ``VecNormalize``."""
        normalize = self._normalize
        if normalize is None or not normalize.norm_reward:
            return 1.0
        return float(np.sqrt(normalize.ret_rms.var + normalize.epsilon))


def _is_plain(network: object) -> bool:
    """Whether it is one of the library's own actor-critics, with the usual distributions."""
    own = type(network).__module__ == ActorCriticPolicy.__module__ and "forward" not in vars(
        network
    )
    usual = (CategoricalDistribution, DiagGaussianDistribution)
    return own and type(getattr(network, "action_dist", None)) in usual


def _most_likely(network: Any, inputs: Any) -> tuple[Any, Any, Any]:
    """``forward``'s actions and values, and the probabilities, at half of its cost.

    The rest of it goes into building a distribution and the log-probabilities of the actions.
    """
    features = network.extract_features(inputs)
    actor, critic = (features,) * 2 if network.share_features_extractor else features
    output = network.action_net(network.mlp_extractor.forward_actor(actor))
    values = network.value_net(network.mlp_extractor.forward_critic(critic))
    if not isinstance(network.action_space, spaces.Discrete):
        return output, values, None
    chances = (output - output.logsumexp(dim=1, keepdim=True)).softmax(dim=1)
    return chances.argmax(dim=1), values, chances


def _of_rows(state: Any, rows: list[int]) -> Any:
    """A recurrent state is tuples of (layers, episodes, units)."""
    if isinstance(state, tuple):
        return tuple(_of_rows(part, rows) for part in state)
    return state[:, rows]
