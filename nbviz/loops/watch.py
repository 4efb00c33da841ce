"""Wrappers that report an env's steps and episodes to a run, and change nothing else."""

from __future__ import annotations

import copy
import sys
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from nbviz.adapters import envs
from nbviz.adapters.observations import small_values
from nbviz.core.events import Need
from nbviz.core.numbers import to_numpy, to_scalar
from nbviz.loops.rollout import ReturnReader, read_return
from nbviz.loops.tally import Tally

if TYPE_CHECKING:
    from nbviz.loops.run import Run


class _Watcher(envs.Transparent):
    @property
    def spec(self) -> Any:
        """The env's own, so that ``gym.make(env.spec)`` still works."""
        return self.env.spec


class Watched(_Watcher, gym.Wrapper[Any, Any, Any, Any]):  # type: ignore[override]
    """A single env. ``step`` is nbviz's hottest path: measure any change to it."""

    def __init__(self, env: envs.Env, run: Run, episode_return: ReturnReader | None) -> None:
        gym.Wrapper.__init__(self, env)
        self._run = run
        self._reader = episode_return
        self._keeps_actions = Need.ACTIONS in run._stage.needs
        self._keeps_observations = Need.OBSERVATIONS in run._stage.needs
        self._begin()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        self._begin()  # An episode that was abandoned has no return, and is not reported.
        if self._keeps_observations:
            self._observations.append(small_values(observation))
        return observation, info

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        try:
            observation, reward, terminated, truncated, info = result
            self._return += float(reward)
        except (TypeError, ValueError):
            observation, reward, terminated, truncated, info = envs.five(result)
            self._return += to_scalar("The reward", reward)
        self._length += 1
        if self._keeps_actions:
            self._actions.append(action if type(action) is int else _kept(action))
        if self._keeps_observations:
            self._observations.append(small_values(observation))
        if terminated or truncated or self._length >= self._cap:
            self._end(info)
            if not (terminated or truncated):
                return observation, reward, terminated, True, info
        else:
            self._run._advance(1)
        return result

    def _begin(self) -> None:
        self._return, self._length = 0.0, 0
        self._actions: list[Any] = []
        self._observations: list[Any] = []
        self._cap = self._run._context._limits.episode_steps or sys.maxsize

    def _end(self, info: dict[str, Any]) -> None:
        score = self._return if self._reader is None else read_return(self._reader, info)
        ended = (score, self._length, self._actions, self._observations)
        self._begin()
        self._run._report(1, [ended])


class WatchedVector(_Watcher, VectorWrapper):  # type: ignore[override]
    """A vector env, in any of the three autoreset modes."""

    def __init__(self, env: Any, run: Run, episode_return: ReturnReader | None) -> None:
        VectorWrapper.__init__(self, env)
        self._run = run
        self._reader = episode_return
        self._mode = envs.autoreset_mode(env)
        self._tally = Tally(env.num_envs, run._stage.needs)
        self._live = np.ones(env.num_envs, dtype=bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        mask = (options or {}).get("reset_mask")  # Read now: the env pops it.
        observations, info = self.env.reset(seed=seed, options=options)
        which = np.ones_like(self._live) if mask is None else to_numpy(mask).astype(bool)
        self._live |= which
        self._tally.restart(which, observations)
        return observations, info

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        observations, rewards, terminated, truncated, info = result
        tally, live = self._tally, self._live
        done = np.logical_or(to_numpy(terminated), to_numpy(truncated)).reshape(-1) & live
        same_step = self._mode is AutoresetMode.SAME_STEP
        # In next-step mode, a sub-env that is not live spends this step on its reset.
        tally.count(live, rewards)
        tally.trace(live, actions, observations)
        ended = []
        for index in done.nonzero()[0]:
            score = None
            if self._reader is not None:
                last = info.get("final_info", info) if same_step else info
                score = read_return(self._reader, sub_info(last, index))
            final = info["final_obs"][index] if same_step and "final_obs" in info else None
            ended.append(tally.end(index, score, final))
        if self._mode is AutoresetMode.NEXT_STEP:
            tally.restart(~live, observations)
            self._live = ~done
        elif same_step:
            tally.restart(done, observations)
        else:
            self._live = live & ~done
        self._run._report(int(np.count_nonzero(live)), ended)
        return result


def watched(env: Any, run: Run, episode_return: ReturnReader | None) -> Any:
    return (WatchedVector if isinstance(env, VectorEnv) else Watched)(env, run, episode_return)


def sub_info(info: dict[str, Any], index: int) -> dict[str, Any]:
    """One sub-env's part of a vector env's ``info``."""
    own = {}
    for key, value in info.items():
        is_mask = isinstance(key, str) and key.startswith("_") and key[1:] in info
        if is_mask or (f"_{key}" in info and not info[f"_{key}"][index]):
            continue
        if isinstance(value, dict):
            own[key] = sub_info(value, index)
        else:
            own[key] = value[index] if hasattr(value, "__len__") else value
    return own


def _kept(action: Any) -> Any:
    if isinstance(action, np.generic):
        return action
    return copy.deepcopy(action) if isinstance(action, dict | tuple) else to_numpy(action).copy()
