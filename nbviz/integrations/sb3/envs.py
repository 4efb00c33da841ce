"""From a Stable-Baselines3 ``VecEnv`` to the single Gymnasium env that episodes are played on."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, TypeVar

import gymnasium as gym
from stable_baselines3.common import vec_env
from stable_baselines3.common.vec_env import VecEnv

from nbviz.envs import workers
from nbviz.envs.library import Env, EnvCopier
from nbviz.envs.sandbox import Sandbox
from nbviz.envs.snapshot import Snapshot

T = TypeVar("T")

APPLIED = (vec_env.VecNormalize, vec_env.VecFrameStack, vec_env.VecTransposeImage)
"""The wrappers whose work on observations ``SB3Policy`` does itself."""
_HARMLESS = (vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder)


def wrappers(venv: Any) -> list[Any]:
    """From the outside in."""
    found = []
    while isinstance(venv, vec_env.VecEnvWrapper):
        found.append(venv)
        venv = venv.venv
    return found


def unknown(venv: VecEnv) -> Any:
    """The outermost wrapper that nbviz can neither apply nor leave out. Subclasses count."""
    known = (*APPLIED, *_HARMLESS)
    return next((layer for layer in wrappers(venv) if type(layer) not in known), None)


def applied(venv: VecEnv) -> list[Any]:
    """From the inside out, those that lie outside any unknown wrapper."""
    chain, strange = wrappers(venv), unknown(venv)
    outside = chain if strange is None else chain[: chain.index(strange)]
    return [layer for layer in reversed(outside) if isinstance(layer, APPLIED)]


def has_effect(layer: object) -> bool:
    """Whether leaving this wrapper out changes an observation's values."""
    return isinstance(layer, vec_env.VecFrameStack) or vars(layer).get("norm_obs", False)


class VecEnvAdapter:
    def __init__(self, venv: Any) -> None:
        self._venv, self._base = venv, venv.unwrapped
        self.wrappers = wrappers(venv)
        is_local = isinstance(self._base, vec_env.DummyVecEnv)
        self.members: Sequence[Env] = self._base.envs if is_local else ()
        self.size = (
            venv.num_envs if is_local or isinstance(self._base, vec_env.SubprocVecEnv) else 0
        )

    def ask(self, function: Callable[[Env], T], index: int = 0) -> T:
        if self.members:
            return function(self.members[index])
        base = self._base
        if base.closed:
            raise ValueError("its SubprocVecEnv is closed")
        base.set_attr(workers.ATTRIBUTE, workers.request(function), [index])
        [reply] = base.env_method(workers.ATTRIBUTE, indices=[index])
        base.env_method("__delattr__", workers.ATTRIBUTE, indices=[index])
        result: T = workers.answer(reply)
        return result

    def copier(self, index: int = 0) -> EnvCopier:
        if (wrapper := unknown(self._venv)) is not None:
            raise ValueError(f"nbviz does not know what its {type(wrapper).__name__} does")
        if not self.size:
            raise ValueError(f"a {type(self._base).__name__} has no single env to copy")
        return self.ask(Snapshot, index)

    def next_reset(self) -> tuple[int | None, dict[str, Any] | None]:
        waiting = vars(self._base)  # What seed() and set_options() left has no public reader.
        return waiting["_seeds"][0], waiting["_options"][0] or None


def playable(venv: VecEnv) -> Env:
    """The Gymnasium env to play on in place of a user's ``VecEnv``."""
    if (wrapper := unknown(venv)) is not None:
        return FromVecEnv(wrapper)
    adapter = VecEnvAdapter(venv)
    if adapter.members:
        return adapter.members[0]
    try:
        with closing(Sandbox()) as sandbox, sandbox:
            return adapter.copier()()
    except ValueError as error:
        raise ValueError(f"Pass a Gymnasium env in place of this VecEnv: {error}.") from error


class FromVecEnv(gym.Env[Any, Any]):
    """A ``VecEnv`` of one env, whose own wrappers must run. It renders nothing."""

    def __init__(self, venv: Any) -> None:
        if venv.num_envs != 1:
            raise ValueError(
                f"This VecEnv has {venv.num_envs} envs under its {type(venv).__name__}, and "
                "episodes are played one at a time. Make it with one env."
            )
        self.venv = venv
        self.observation_space, self.action_space = venv.observation_space, venv.action_space
        self._normalize = vec_env.unwrap_vec_normalize(venv)
        self.leader: Any = None
        """The training env's ``VecNormalize``, whose statistics each episode takes over."""

    def __deepcopy__(self, memo: dict[int, object]) -> FromVecEnv:
        """It follows no ``leader``, so it is no exact copy."""
        return FromVecEnv(copy.deepcopy(self.venv, memo))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if self._normalize is not None and self.leader is not None and self.leader.norm_obs:
            self._normalize.obs_rms = copy.deepcopy(self.leader.obs_rms)
            self._normalize.training = False
        self.venv.seed(seed)
        self.venv.set_options(options)
        return _first(self.venv.reset()), {}

    def step(self, action: Any) -> Any:
        observations, rewards, dones, [info] = self.venv.step([action])
        if self._normalize is not None:
            rewards = self._normalize.get_original_reward()
        truncated = bool(dones[0] and info.get("TimeLimit.truncated"))
        observation = info.get("terminal_observation", _first(observations))
        return observation, rewards[0], bool(dones[0]) and not truncated, truncated, info


def _first(batch: Any) -> Any:
    return {key: part[0] for key, part in batch.items()} if isinstance(batch, dict) else batch[0]
