"""From a Stable-Baselines3 ``VecEnv`` to the single Gymnasium env that episodes are played on."""

from __future__ import annotations

import copy
import pickle
import sys
from collections.abc import Callable
from typing import Any

import cloudpickle
import gymnasium as gym
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor

from nbviz.adapters import envs, twins

APPLIED = (vec_env.VecNormalize, vec_env.VecFrameStack, vec_env.VecTransposeImage)
"""The wrappers whose work on observations ``SB3Policy`` does itself."""
_HARMLESS = (vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder)


def wrappers(venv: Any) -> list[Any]:
    """From the outside in."""
    return [layer for layer in envs.layers(venv) if isinstance(layer, vec_env.VecEnvWrapper)]


def unknown(venv: Any) -> Any:
    """The outermost wrapper that nbviz can neither apply nor leave out. Subclasses count."""
    known = (*APPLIED, *_HARMLESS)
    return next((layer for layer in wrappers(venv) if type(layer) not in known), None)


def twin(venv: Any) -> Callable[[], envs.Env]:
    """A factory of envs like the first sub-env."""
    if (wrapper := unknown(venv)) is not None:
        raise ValueError(f"nbviz does not know what its {type(wrapper).__name__} does")
    base = venv.unwrapped
    if isinstance(base, vec_env.DummyVecEnv):
        return _twin_of_member(base.envs[0])
    if not isinstance(base, vec_env.SubprocVecEnv):
        raise ValueError(f"a {type(base).__name__} has no single env to copy")
    if base.closed:
        raise ValueError("its SubprocVecEnv is closed")
    # A worker dies if its answer cannot be pickled, as is common in a notebook. So the work is
    # done there, by a function that catches its own errors.
    base.set_attr("_nbviz_twin", _twin_in_worker, [0])
    [answer] = base.env_method("_nbviz_twin", indices=[0])
    base.env_method("__delattr__", "_nbviz_twin", indices=[0])
    if isinstance(answer, str):
        raise ValueError(answer)
    factory: Callable[[], envs.Env] = pickle.loads(answer)
    return factory


def single(venv: Any) -> envs.Env:
    """The Gymnasium env to play on, when a user hands over a ``VecEnv``."""
    if (wrapper := unknown(venv)) is not None:
        return FromVecEnv(wrapper)
    if isinstance(venv.unwrapped, vec_env.DummyVecEnv):
        return _in_own_units(venv.unwrapped.envs[0])
    try:
        return twin(venv)()
    except ValueError as error:
        raise ValueError(f"Pass a Gymnasium env in place of this VecEnv: {error}.") from error


def _twin_in_worker() -> bytes | str:
    try:
        caller = sys._getframe(1).f_locals  # The worker has no other way to hand over its env.
        env = next(thing for thing in caller.values() if isinstance(thing, gym.Env))
        return bytes(cloudpickle.dumps(_twin_of_member(env)))
    except Exception as error:
        return str(error)


def _twin_of_member(env: envs.Env) -> Callable[[], envs.Env]:
    if _in_own_units(env) is env:
        return twins.twin(env)
    make = twins.copier(env)
    return lambda: _in_own_units(make())


def _in_own_units(env: envs.Env) -> envs.Env:
    inner = [layer for layer in list(envs.layers(env))[1:] if isinstance(layer, Monitor)]
    return AsMonitored(env, inner[-1]) if inner and not isinstance(env, Monitor) else env


class AsMonitored(gym.Wrapper[Any, Any, Any, Any]):
    """Rewards and ends as a ``Monitor`` further in sees them, so that the two curves agree.

    Wrappers outside it, such as ``AtariWrapper``, clip rewards and end an episode at each life.
    """

    def __init__(self, env: envs.Env, monitor: Monitor[Any, Any]) -> None:
        super().__init__(env)
        self._monitor = monitor
        self._counted = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._counted = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        observation, _, terminated, truncated, info = self.env.step(action)
        rewards = self._monitor.rewards
        if terminated and not self._monitor.needs_reset:
            after_reset, _ = self.env.reset()
            if self._monitor.rewards is rewards:  # Only a life was lost, and the game goes on.
                observation, terminated = after_reset, False
        reward, self._counted = sum(rewards[self._counted :]), len(rewards)
        return observation, reward, terminated, truncated, info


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

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if self._normalize is not None and self.leader is not None and self.leader.norm_obs:
            self._normalize.obs_rms = copy.deepcopy(self.leader.obs_rms)
            self._normalize.training = False
        self.venv.seed(seed)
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
