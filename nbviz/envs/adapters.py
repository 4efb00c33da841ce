"""Gymnasium's envs and vector envs as an ``EnvAdapter``, and finding the adapter for any env."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import gymnasium as gym
from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv, VectorEnv, VectorRewardWrapper
from gymnasium.vector.utils import iterate
from gymnasium.wrappers import vector

from nbviz.envs import batches, views, workers
from nbviz.envs.api import RECORDING, Transparent, check_env, spaces_of
from nbviz.envs.copier import Copier, Memo
from nbviz.envs.library import Env, EnvAdapter, EnvCopier
from nbviz.envs.making import make_env
from nbviz.envs.registry import library_of
from nbviz.envs.snapshot import Snapshot
from nbviz.envs.views import layers

T = TypeVar("T")

_LEFT_OUT = (Transparent, VectorRewardWrapper, vector.NormalizeReward, vector.DictInfoToList)
_VECTOR_ONLY = {"num_envs", "vectorization_mode", "vector_kwargs", "max_episode_steps"}


def adapter_for(env: object) -> EnvAdapter:
    if isinstance(env, gym.Env):
        return SingleEnvAdapter(env)
    if isinstance(env, VectorEnv):
        return VectorEnvAdapter(env)
    if (view := views.view_of(env)) is not None:
        return SingleEnvAdapter(view)
    if (adapter := library_of(env).env_adapter(env)) is None:
        check_env(env)
        raise AssertionError("check_env refuses all else.")
    return adapter


def is_env(thing: object) -> bool:
    """Whether this is an env of Gymnasium's, of a library in the registry, or a plain one."""
    gymnasiums = isinstance(thing, gym.Env | VectorEnv)
    return gymnasiums or views.needs_view(thing) or bool(library_of(thing).env_adapter(thing))


def all_layers(env: Any) -> Iterator[Any]:
    """Every wrapper and env in this process that stepping this env would step."""
    adapter = adapter_for(env)
    yield from adapter.wrappers
    if not views.needs_view(env):
        yield env.unwrapped
    for member in adapter.members:
        yield from layers(member)


def overlap(first: object, second: object) -> bool:
    """Whether stepping one env would step the other, or a part of it."""
    return not set(map(id, all_layers(first))).isdisjoint(map(id, all_layers(second)))


class SingleEnvAdapter:
    wrappers = ()
    size = 1

    def __init__(self, env: Env) -> None:
        self.members = [env]

    def ask(self, function: Callable[[Env], T], index: int = 0) -> T:
        return function(self.members[index])

    def copier(self, index: int = 0) -> EnvCopier:
        return Snapshot(self.members[index])

    def next_reset(self) -> None:
        return None


class VectorEnvAdapter:
    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        *self.wrappers, self._base = layers(env)
        self.members: Sequence[Env] = vars(self._base).get("envs", ())
        self.size = env.num_envs if isinstance(self._base, AsyncVectorEnv) else len(self.members)

    def ask(self, function: Callable[[Env], T], index: int = 0) -> T:
        if self.members:
            return function(self.members[index])
        base = self._base
        if base.closed:
            raise ValueError("its AsyncVectorEnv is closed")
        requests = [workers.request(function) if i == index else None for i in range(self.size)]
        base.set_attr(workers.ATTRIBUTE, requests)
        reply = base.call(workers.ATTRIBUTE)[index]
        base.call("__delattr__", workers.ATTRIBUTE)
        result: T = workers.answer(reply)
        return result

    def copier(self, index: int = 0) -> EnvCopier:
        """Vector wrappers of observations and actions become their single forms."""
        singles = [_single_form(layer) for layer in reversed(self.wrappers) if _matters(layer)]
        bare: EnvCopier = self.ask(Snapshot, index) if self.size else self._native_copier()
        return _Wrapped(bare, singles) if singles else bare

    def next_reset(self) -> None:
        return None

    def _native_copier(self) -> EnvCopier:
        """The single env of the same id, with the vector env's plain settings."""
        spec, own = self._base.spec, vars(self._base)
        if spec is None or spec.entry_point is None:
            raise ValueError("it is a vector env with no single form")
        kwargs = {key: value for key, value in spec.kwargs.items() if key not in _VECTOR_ONLY}
        limit = own.get("max_episode_steps")
        single = make_env(dataclasses.replace(spec, kwargs=kwargs, max_episode_steps=limit))
        settings = vars(single.unwrapped)
        for name in settings.keys() & own.keys():
            if all(isinstance(value, int | float) for value in (settings[name], own[name])):
                settings[name] = own[name]
        return Snapshot(single)


def _matters(layer: object) -> bool:
    return not isinstance(layer, _LEFT_OUT) and type(layer).__name__ not in RECORDING


def _single_form(layer: Any) -> Callable[[Env], Env]:
    observations, actions = spaces_of(layer)
    inner_observations, _ = spaces_of(layer.env)
    if isinstance(layer, vector.NormalizeObservation):
        return partial(_normalized, layer.epsilon, copy.deepcopy(layer.obs_rms))
    if isinstance(layer, vector.VectorizeTransformObservation):
        function = layer.wrapper.func
    elif type(layer) is vector.TransformObservation:
        function = partial(_on_one, layer.func, inner_observations, layer.observation_space)
    elif isinstance(layer, vector.VectorizeTransformAction):
        return partial(wrappers.TransformAction, func=layer.wrapper.func, action_space=actions)
    elif type(layer) is vector.TransformAction:
        function = partial(_on_one, layer.func, actions, layer.env.action_space)
        return partial(wrappers.TransformAction, func=function, action_space=actions)
    else:
        raise ValueError(f"its vector wrapper {type(layer).__name__} cannot be put on a single env")
    return partial(wrappers.TransformObservation, func=function, observation_space=observations)


def _normalized(epsilon: float, statistics: object, env: Env) -> Env:
    wrapper: Any = wrappers.NormalizeObservation(env, epsilon)
    wrapper.obs_rms = copy.deepcopy(statistics)
    normalized: Env = wrapper
    return normalized


def _on_one(function: Callable[[Any], Any], single: Any, batched: Any, value: Any) -> Any:
    return next(iterate(batched, function(batches.for_vector_env(single, [value]))))


class _Wrapped:
    """Copies of a sub-env, inside the single forms of its vector env's wrappers."""

    is_stock = False

    def __init__(self, copier: EnvCopier, singles: Sequence[Callable[[Env], Env]]) -> None:
        self.is_exact = copier.is_exact
        self.bytes = copier.bytes
        self._copier = copier
        self._singles = singles

    def __call__(self, links: Memo | None = None) -> Env:
        env = self._copier(links)
        for wrap in Copier().copy(self._singles):
            env = wrap(env)
        return env
