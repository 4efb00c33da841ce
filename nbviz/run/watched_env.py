"""Gymnasium's envs and those of plain classes, with a tap on their resets and steps."""

from __future__ import annotations

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from nbviz.core.numbers import to_numpy
from nbviz.envs import batches, normalization
from nbviz.envs.adapters import all_layers
from nbviz.envs.api import Transparent, autoreset_mode, check_env
from nbviz.envs.library import Env
from nbviz.envs.traits import traits_of
from nbviz.envs.views import View, layers, view_of
from nbviz.rollout.returns import ReturnReader
from nbviz.run.proxy import Proxy, seed_and_options, unwatched
from nbviz.run.reporter import Reporter
from nbviz.run.tap import BatchTap, End, SingleTap

_WRAPPERS = (gym.Wrapper, VectorWrapper)
_SEQUENCES = (tuple, list)
_NO_INFO = "reset() returned no info, as in the old gym API. Gymnasium's returns observation, info."


def watch(given: object, reporter: Reporter, reader: ReturnReader | None) -> Any:
    """The watch of an earlier run is taken off first."""
    user_env = unwatched(given)
    check_env(user_env)
    env: Any = view_of(user_env) or user_env
    check_unwatched(env, "Call run.watch once, and use the env that it returns.")
    if isinstance(env, View) and (own := env.watched(reporter, reader)) is not None:
        return own
    if isinstance(env, VectorEnv):
        return WatchedVector(env, user_env, _VectorTap(reporter, env, reader))
    kind = WatchedPlain if isinstance(env, View) else Watched
    return kind(env, user_env, reporter, reader)


def check_unwatched(env: object, fix: str) -> None:
    if any(isinstance(layer, Transparent) for layer in all_layers(env)):
        raise ValueError(
            f"A part of this env is watched already, so its steps would count twice. {fix}"
        )


class Watched(Proxy, gym.Wrapper[Any, Any, Any, Any]):
    """A single env."""

    _nbviz_tap: SingleTap
    _nbviz_recorder: Any = None
    _nbviz_autoreset: gym.wrappers.Autoreset[Any, Any] | None = None

    def __init__(
        self, env: Env, user_env: object, reporter: Reporter, reader: ReturnReader | None
    ) -> None:
        tap = SingleTap(reporter, env, traits_of(env), reader, reporter.callbacks.needs, env)
        super().__init__(env, user_env, tap)
        self._nbviz_recorder = tap.record()
        tap.adopt()
        found = (layer for layer in layers(env) if isinstance(layer, gym.wrappers.Autoreset))
        self._nbviz_autoreset = next(found, None)
        if self._nbviz_autoreset is None:
            vars(self)["step"] = tap.step  # One call less at every step.

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        tap = self._nbviz_tap
        tap.adopt_wrappers_around(self, _WRAPPERS)
        seed, options = seed_and_options(args, kwargs) if args or kwargs else (None, None)
        if tap.checker:
            tap.before_reset(seed, options)
        recorder = self._nbviz_recorder
        recorder.before_reset(seed, options)
        result = self._nbviz_env.reset(*args, **kwargs)
        if not (isinstance(result, _SEQUENCES) and len(result) == 2):
            raise TypeError(_NO_INFO)
        recorder.after_reset(result[0])
        tap.after_reset(result[0])
        return result

    def step(self, action: object) -> Any:
        if self._nbviz_autoreset is None or not self._nbviz_autoreset.autoreset:
            return self._nbviz_tap.step(action)
        self._nbviz_recorder.before_reset(None, None)
        result = self.env.step(action)  # It resets, and is no step of any episode.
        self._nbviz_recorder.after_reset(result[0])
        self._nbviz_tap.after_reset(result[0])
        return result


class WatchedPlain(Watched):
    """An object of a plain class. Its view gives what Gymnasium's wrappers need and it lacks."""

    has_wrapper_attr = gym.Env.has_wrapper_attr
    get_wrapper_attr = gym.Env.get_wrapper_attr
    set_wrapper_attr = gym.Env.set_wrapper_attr

    def __getattr__(self, name: str) -> Any:
        is_lacking = hasattr(gym.Wrapper, name) and not hasattr(self._nbviz_env, name)
        return getattr(self.env if is_lacking else self._nbviz_env, name)


class _VectorTap(BatchTap):
    """In any of the three autoreset modes."""

    def __init__(
        self, reporter: Reporter, env: VectorEnv[Any, Any, Any], reader: ReturnReader | None
    ) -> None:
        needs = reporter.callbacks.needs
        super().__init__(reporter, env, traits_of(env), reader, needs, env.num_envs)
        self.env = env
        mode = autoreset_mode(env)
        self._same_step = mode is AutoresetMode.SAME_STEP
        self._next_step = mode is AutoresetMode.NEXT_STEP
        self.record()
        self.adopt()

    def first_action(self, actions: object) -> object:
        return batches.item(batches.as_arrays(actions), 0, self.env.single_action_space)

    def first_observation(self, observations: object) -> object:
        return batches.item(observations, 0, self.env.single_observation_space)

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        seed, given = seed_and_options(args, kwargs)
        options = dict(given or {})
        mask = options.pop("reset_mask", None)  # Read now: the env pops it.
        which = np.ones_like(self.playing) if mask is None else to_numpy(mask).astype(bool)
        if which[0]:
            first_seed = seed[0] if isinstance(seed, list | tuple) else seed
            self.before_reset(first_seed, options or None)
        result = self.env.reset(*args, **kwargs)
        self.abandon(which)
        self.after_reset(which.nonzero()[0].tolist(), result[0])
        return result

    def step(self, actions: object) -> Any:
        live = self.playing.copy()
        # In next-step mode, a sub-env that is not live spends this step on its reset.
        resets = (~live).nonzero()[0].tolist() if self._next_step else []
        if self.checker and 0 in resets:
            self.before_reset(None, None)
        self.before_step(actions)
        result = self.env.step(actions)
        observations, rewards, terminated, truncated, info = result
        done = np.logical_or(to_numpy(terminated), to_numpy(truncated)).reshape(-1) & live
        self.counter.infos.add(info, live, done if self._same_step else None)
        ends = [self._end_of(index, info) for index in done.nonzero()[0].tolist()]
        self.after_step(live, observations, rewards, ends, was_reset=self._same_step)
        if resets:
            self.after_reset(resets, observations)
        return result

    def _end_of(self, index: int, info: Any) -> End:
        final = info["final_obs"][index] if self._same_step and "final_obs" in info else None
        if self._reader is not None:
            last = info["final_info"] if self._same_step and "final_info" in info else info
            return End(index, self.own_score(batches.sub_info(last, index)), final)
        if (key := self._traits.scored_in_info) is not None:
            return End(index, partial(float, batches.sub_info(info, index)[key]["r"]), final)
        return End(index, None, final)


class WatchedVector(Proxy, VectorWrapper):
    """A vector env."""

    _nbviz_tap: _VectorTap

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        tap = self._nbviz_tap
        tap.adopt_wrappers_around(self, _WRAPPERS)
        return tap.reset(*args, **kwargs)

    def step(self, actions: object) -> Any:
        return self._nbviz_tap.step(actions)

    def close(self, **kwargs: Any) -> None:
        # For the last evaluation and checkpoint, while workers can still be asked.
        for kind in (normalization.OBSERVATIONS, normalization.REWARDS):
            normalization.read(self.env, kind)
        self.env.close(**kwargs)
