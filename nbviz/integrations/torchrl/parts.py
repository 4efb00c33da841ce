"""Taking a TorchRL env apart, and reading the tensordicts that it gives."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import NDArray
from torchrl.envs import Compose, ParallelEnv, SerialEnv, Transform, TransformedEnv

from nbviz.core.numbers import to_numpy
from nbviz.envs.registry import library_of

BATCHED = (SerialEnv, ParallelEnv)


class Tap(Transform):  # type: ignore[misc]
    """Comes before all other transforms, and so sees the env's own rewards and observations.

    TorchRL clones transforms freely, and the clones share ``seen``.
    """

    def __init__(self, base: Any) -> None:
        super().__init__()
        self.seen = Seen(base)

    def _step(self, tensordict: Any, next_tensordict: Any) -> Any:
        self.seen.add(next_tensordict)
        return next_tensordict

    def _reset(self, tensordict: Any, tensordict_reset: Any) -> Any:
        self.seen.observe(tensordict_reset)
        return tensordict_reset

    def forward(self, tensordict: Any) -> Any:
        return tensordict


class Seen:
    """What a ``Tap`` has seen. A transform that skips frames steps it several times in a row."""

    def __init__(self, base: Any) -> None:
        self._reward_keys = list(base.reward_keys)
        self._observation_keys = list(base.observation_spec.keys(True, True))
        self._rewards: Any = 0.0
        self.observes = True
        self.observation: Any = None

    def add(self, data: Any) -> None:
        for key in self._reward_keys:  # Those of several agents add up to the team's.
            reward = to_numpy(data.get(key)).reshape(data.numel(), -1)
            self._rewards = self._rewards + reward.sum(axis=1, dtype=np.float64)
        self.observe(data)

    def observe(self, data: Any) -> None:
        """Keeps the first env's observation: an array, or a dict where there are several."""
        if not self.observes:
            return
        first = (0,) * data.batch_dims
        parts = {k: to_numpy(v[first]).copy() for k, v in self.observations_in(data).items()}
        self.observation = next(iter(parts.values())) if len(parts) == 1 else parts

    def observations_in(self, data: Any) -> dict[str, Any]:
        """The tensors under the keys of the env's own observations."""
        found = {}
        for key in self._observation_keys:
            with suppress(RuntimeError):  # A stack of envs or agents whose shapes differ.
                found[name(key)] = data.get(key, None)
        return {key: tensor for key, tensor in found.items() if hasattr(tensor, "dtype")}

    def take_rewards(self) -> Any:
        """Each env's since the last call."""
        rewards, self._rewards = self._rewards, 0.0
        return rewards


def name(key: str | tuple[str, ...]) -> str:
    return key if isinstance(key, str) else "/".join(key)


def flags(data: Any, keys: Iterable[Any], last: str) -> NDArray[np.bool_] | None:
    """For each env, the flag of this name at the root, or else whether all agents' are set."""
    found = data.get(last, None)
    tensors = [found]
    if found is None:
        tensors = [data.get(key, None) for key in keys if name(key).endswith(f"/{last}")]
    rows = [
        to_numpy(one).reshape(data.numel(), -1).all(axis=1) for one in tensors if one is not None
    ]
    return np.logical_and.reduce(rows) if rows else None


def split(env: Any) -> tuple[Any, list[Any]]:
    """The env without transforms, and the transforms from the inside out."""
    if not isinstance(env, TransformedEnv):
        return env, []
    base, inside = split(env.base_env)
    return base, inside + _flat(env.transform)


def _flat(transform: Any) -> list[Any]:
    if not isinstance(transform, Compose):
        return [transform]
    return [part for one in transform.transforms for part in _flat(one)]


def inner(env: Any) -> Any:
    if isinstance(env, TransformedEnv):
        return env.base_env
    wrapped = vars(env).get("_env")
    return (
        wrapped if isinstance(wrapped, gym.Env) or library_of(wrapped).has_view(wrapped) else None
    )


def first_member(batch: Any) -> Any:
    """The first env of a ``SerialEnv`` that has started; otherwise one made as that will be."""
    if started := vars(batch).get("_envs"):
        return started[0]
    return batch.create_env_fn[0](**batch.create_env_kwargs[0])


def writers(transforms: Iterable[Any], keys: Iterable[Any]) -> tuple[str, ...]:
    """The names of the transforms that write to any of these keys."""
    wanted = set(map(name, keys))
    return tuple(
        type(transform).__name__
        for transform in transforms
        if wanted.intersection(map(name, vars(transform).get("_out_keys") or ()))
    )


def single_numbers(data: Any) -> dict[str, Any]:
    """The entries with one number for each env, which stand for Gymnasium's ``info``."""
    return {
        name(key): tensor
        for key, tensor in data.items(True, True)
        if isinstance(tensor, torch.Tensor) and tensor.numel() == data.numel()
    }
