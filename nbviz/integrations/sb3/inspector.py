"""What a Stable-Baselines3 model is given, and its network's outputs with their gradients."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from stable_baselines3.common.preprocessing import is_image_space, maybe_transpose
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from nbviz.envs import batches
from nbviz.integrations.sb3 import envs
from nbviz.integrations.sb3.observations import Preprocessor
from nbviz.policies.inspection import Inspector, parts, rebuilt


class SB3Inspector(Inspector):
    def __init__(self, model: Any, venv: Any) -> None:
        super().__init__(model.observation_space)
        self._model, self._chain = model, envs.applied(venv)
        stacks = [layer for layer in self._chain if isinstance(layer, VecFrameStack)]
        self.frame_stack = math.prod(layer.stacked_obs.n_stack for layer in stacks)
        if any(isinstance(layer, VecNormalize) and layer.norm_obs for layer in self._chain):
            self.normalizer = "VecNormalize"

    def preprocessor(self) -> Callable[[Any], Any]:
        preprocess = Preprocessor(self._chain)
        images = {path: space for path, space in parts(self.space) if is_image_space(space)}

        def given(observation: object) -> Any:
            one = batches.item(preprocess(batches.as_arrays(batches.stack([observation]))), 0)
            own = dict(parts(one))
            return rebuilt(one, {at: maybe_transpose(own[at], images[at]) for at in images})

        return given

    def network(self) -> Callable[[Any], Any] | None:
        policy = self._model.policy
        if hasattr(policy, "lstm_actor"):
            return None
        if hasattr(policy, "mlp_extractor"):
            return partial(_on_device, policy, partial(_actor_output, policy))
        if hasattr(policy, "quantile_net"):
            return partial(_on_device, policy, lambda batch: policy.quantile_net(batch).mean(1))
        actor = getattr(policy, "q_net", getattr(policy, "actor", None))
        if hasattr(actor, "get_action_dist_params"):
            return partial(_on_device, policy, partial(_squashed_mean, actor))
        return None if actor is None else partial(_on_device, policy, actor)


def _on_device(policy: Any, forward: Callable[[Any], Any], batch: Any) -> Any:
    return forward(rebuilt(batch, {path: part.to(policy.device) for path, part in parts(batch)}))


def _actor_output(policy: Any, batch: Any) -> Any:
    """Not through ``get_distribution``, which would leave a graph in the model."""
    features = policy.extract_features(batch)
    own = features if policy.share_features_extractor else features[0]
    return policy.action_net(policy.mlp_extractor.forward_actor(own))


def _squashed_mean(actor: Any, batch: Any) -> Any:
    return torch.tanh(actor.get_action_dist_params(batch)[0])
