"""A TorchRL env as a single Gymnasium env, for evaluations, plays and replays."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torchrl import data as specs
from torchrl.envs import Compose, TransformedEnv, step_mdp

from nbviz.core import checks
from nbviz.core.episode import Decision
from nbviz.core.numbers import to_numpy
from nbviz.core.protocols import Policy
from nbviz.core.random_state import isolated
from nbviz.envs.deep_copy import deep_copy
from nbviz.envs.describe import describe
from nbviz.envs.views import UnknownSpace, View
from nbviz.integrations.torchrl import parts, watched_env
from nbviz.integrations.torchrl.policy import explain, run_module
from nbviz.policies.adapters import as_policy, reset_policy

_LEFT_OUT = {"Tap", "Watch", "VideoRecorder", "TensorDictRecorder", "TrajCounter"}


class _Originals:
    """The user's own objects. Every copy of a view in this process shares them."""

    def __init__(self, env: Any = None, normalizers: dict[int, Any] | None = None) -> None:
        self.env, self.normalizers = env, normalizers or {}

    def __deepcopy__(self, memo: object) -> _Originals:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Originals, ()


class TorchRLView(View):
    """Its observations and rewards are those before any transform. Policies get ``data``.

    So an episode repeats from its seed and actions, whatever a ``VecNorm`` has learned since. Of a
    ``SerialEnv`` or ``ParallelEnv`` it plays the first env; of another batch it follows the first.

    Attributes:
        data: The tensordict that the next action will be written into.
    """

    def __init__(self, env: Any) -> None:
        base, transforms = parts.split(env)
        self._scaled_inside: list[str] = []
        take: Callable[[Any], Any] = lambda transform: transform.clone()  # noqa: E731
        while isinstance(base, parts.BATCHED):
            with isolated():
                base, inside = parts.split(parts.first_member(base))
            self._scaled_inside += parts.writers(inside, base.reward_keys)
            transforms, take = inside + transforms, _for_one_env
        kept = [one for one in transforms if type(one).__name__ not in _LEFT_OUT]
        learning = {place: one for place, one in enumerate(kept, 1) if hasattr(one, "frozen_copy")}
        self._changers = parts.writers(kept, base.observation_spec.keys(True, True))
        tap = parts.Tap(base)
        super().__init__(TransformedEnv(base, Compose(tap, *map(take, kept))))
        self._seen, self._originals = tap.seen, _Originals(env, learning)
        self._first = (0,) * len(self.env.batch_size)
        self._actions = {
            parts.name(key): (key, self.env.full_action_spec[key][self._first or ...])
            for key in self.env.action_keys
        }
        self.action_space = _one_or_dict(
            {k: _space(spec) for k, (_, spec) in self._actions.items()}
        )
        observed = base.observation_spec[self._first or ...].items(True, True)
        self.observation_space = _one_or_dict({parts.name(k): _box(spec) for k, spec in observed})
        own = (*self.env.done_keys, *base.reward_keys, "is_init", "step_count")
        self._not_info = set(map(parts.name, own))
        self.data: Any = None

    @property
    def observation(self) -> Any:
        return self._seen.observation

    def watched(self, run: Any, reader: Any) -> Any:
        if self._scaled_inside and reader is None:
            checks.warn(
                f"Each env of this batch passes its rewards through {self._scaled_inside[0]}, so "
                "the training returns shown are not in the env's own units, as evaluations are. "
                "Put that transform around the batch, or pass episode_return= with a key."
            )
        return watched_env.watch(self._originals.env, self, run, reader)

    def policy(self, policy: Any, *, deterministic: bool) -> Policy:
        return _OnView(policy, self, deterministic=deterministic)

    def observation_wrappers(self) -> tuple[str, ...]:
        return self._changers

    def get_action_meanings(self) -> list[str] | None:
        base = self.innermost
        return describe(base).action_names if isinstance(base, gym.Env) else None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._take_statistics()
        given: dict[str, Any] = {} if options is None else {"options": options}
        with watched_env.uncounted():
            if seed is not None and isinstance(self.innermost, gym.Env):
                given["seed"] = seed  # Its set_seed would reset once more.
            elif seed is not None:
                self.env.set_seed(seed)
            self.data = self.env.reset(**given)
        self._seen.take_rewards()
        return self.observation, {}

    def step(self, action: Any) -> Any:
        env, data = self.env, self.data
        for name, (key, spec) in self._actions.items():
            tensor = _encoded(spec, action[name] if len(self._actions) > 1 else action)
            data.set(key, tensor.expand((*data.batch_size, *tensor.shape)).clone())
        with watched_env.uncounted():
            after = env.step(data).get("next")
            done, terminated = (self._flag(after, name) for name in ("done", "terminated"))
            reward = float(self._seen.take_rewards()[0])
            observation, info = self.observation, self._info(after)
            self.data = step_mdp(
                data,
                reward_keys=env.reward_keys,
                action_keys=env.action_keys,
                done_keys=env.done_keys,
            )
            if self._first and not done:  # Others of the batch may have ended.
                self.data, self._seen.observation = env.maybe_reset(self.data), observation
        return observation, reward, terminated, done and not terminated, info

    def render(self) -> Any:
        frame = self.innermost.render()
        return frame[0] if self._first and isinstance(frame, tuple | list) else frame

    def close(self) -> None:
        self.env.close(raise_if_closed=False)

    def action_in(self, data: Any) -> Any:
        """The first env's action as ``step`` takes it; ``None`` if the tensordict has none."""
        found = {name: data.get(key, None) for name, (key, _) in self._actions.items()}
        if any(tensor is None for tensor in found.values()):
            return None
        first = (0,) * data.batch_dims
        actions = {name: self.decoded(tensor[first], name) for name, tensor in found.items()}
        return actions if len(actions) > 1 else next(iter(actions.values()))

    def decoded(self, action: Any, name: str | None = None) -> Any:
        _, spec = self._actions[name or next(iter(self._actions))]
        array = to_numpy(action).copy()
        return int(array.argmax()) if _is_one_hot(spec) and array.size > 1 else array

    def data_for(self, observation: Any) -> Any:
        """The tensordict of this observation, which a value map may have made up."""
        if observation is self.observation:
            return self.data
        self._take_statistics()
        [key] = parts.split(self.env)[0].observation_spec.keys(True, True)
        data = self.env.base_env.observation_spec.zero()
        data[key][...] = torch.as_tensor(observation)
        for transform in self.env.transform:
            with suppress(NotImplementedError):  # One that counts steps or rewards.
                data = transform(data)
        return data

    def _flag(self, data: Any, name: str) -> bool:
        found = parts.flags(data, self.env.done_keys, name)
        return found is not None and bool(found[0])

    def _info(self, data: Any) -> dict[str, float]:
        """The single numbers that transforms add, such as ``episode_reward``."""
        found = parts.single_numbers(data).items()
        return {name: float(one[self._first]) for name, one in found if name not in self._not_info}

    def _take_statistics(self) -> None:
        """Each ``VecNorm`` is replaced by a frozen copy of the user's, as that is now."""
        chain = self.env.transform
        for place, original in self._originals.normalizers.items():
            if _has_statistics(original):
                chain.transforms[place] = frozen = original.frozen_copy()
                frozen.set_container(chain)


class _OnView:
    """A function gets the tensordict, and a plain module the transformed ``observation``."""

    def __init__(self, policy: Any, view: TorchRLView, *, deterministic: bool) -> None:
        self._view, self._module, self._mode = view, policy, deterministic
        self._plain: Any = None
        is_module = isinstance(policy, torch.nn.Module)
        keyed = isinstance(policy, TensorDictModuleBase) or hasattr(policy, "in_keys")
        self.deterministic = deterministic if keyed else None
        if not keyed and (is_module or not callable(policy)):
            stated = view.env.observation_spec
            self._key = "observation" if "observation" in stated else next(iter(stated.keys()))
            seat: Any = gym.Env()
            seat.observation_space = _box(stated[self._key][(0,) * stated.ndim or ...])
            seat.action_space = view.action_space
            self._plain = as_policy(policy, seat, deterministic=deterministic)

    def reset(self) -> None:
        reset_policy(self._plain)

    def __call__(self, observation: Any) -> Any:
        view = self._view
        data = view.data_for(observation)
        first = (0,) * data.batch_dims
        if self._plain is not None:
            return self._plain(to_numpy(data[self._key][first]))
        answer = run_module(self._module, data, deterministic=self._mode)
        if not isinstance(answer, TensorDictBase):
            bare = not isinstance(answer, Decision | dict)
            return view.decoded(answer) if bare else answer
        if (action := view.action_in(data)) is None:
            raise ValueError(
                f"The env takes its action from {view.env.action_keys}, and the policy wrote none "
                f"there: the tensordict has {list(data.keys(True, True))}. Check its out_keys."
            )
        return explain(action, data[first] if first else data, view.action_space)


def _has_statistics(normalizer: Any) -> bool:
    with warnings.catch_warnings(action="ignore"):  # It warns where it has none.
        state = normalizer.get_extra_state() or {}
    return any("count" in key and bool(value.any()) for key, value in state.items())


def _for_one_env(transform: Any) -> Any:
    """A transform from around a batch, with nothing in common with the original."""
    own = deep_copy(transform.clone())
    for name in [name for name, _ in own.named_buffers() if name.startswith("_cat_buffers_")]:
        own.register_buffer(name, torch.nn.parameter.UninitializedBuffer(), persistent=False)
    return own


def _is_one_hot(spec: Any) -> bool:
    return type(spec) is specs.OneHot and spec.ndim == 1


def _space(spec: Any) -> spaces.Space[Any]:
    if _is_one_hot(spec) or (type(spec) is specs.Categorical and spec.shape.numel() == 1):
        return spaces.Discrete(spec.space.n)
    return _box(spec)


def _box(spec: Any) -> spaces.Space[Any]:
    if isinstance(spec, specs.NonTensor) or min(spec.shape, default=1) < 0:
        return UnknownSpace()
    shape, dtype = tuple(spec.shape), to_numpy(torch.zeros(1, dtype=spec.dtype)).dtype
    if isinstance(spec, specs.Bounded):
        low, high = (to_numpy(end).reshape(shape) for end in (spec.space.low, spec.space.high))
        return spaces.Box(low, high, shape, dtype.type)
    if dtype.kind == "b":
        return spaces.Box(0, 1, shape, dtype.type)
    if dtype.kind == "f":
        return spaces.Box(-np.inf, np.inf, shape, dtype.type)
    return spaces.Box(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype.type)


def _one_or_dict(named: dict[str, spaces.Space[Any]]) -> spaces.Space[Any]:
    return next(iter(named.values())) if len(named) == 1 else spaces.Dict(named)


def _encoded(spec: Any, action: Any) -> Any:
    tensor = torch.as_tensor(np.array(action))
    if _is_one_hot(spec):
        tensor = torch.nn.functional.one_hot(tensor.long().reshape(()), spec.space.n)
    return tensor.reshape(spec.shape).to(spec.device, spec.dtype)
