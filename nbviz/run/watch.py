"""Wrappers that report an env's steps and episodes to a run, and change nothing else."""

from __future__ import annotations

import copy
import inspect
import sys
from functools import partial
from operator import getitem
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorWrapper

from nbviz.core.events import Need
from nbviz.core.info import InfoTally
from nbviz.core.numbers import to_numpy, to_scalar
from nbviz.envs import batches, normalization
from nbviz.envs.adapters import adapter_for
from nbviz.envs.api import AnyEnv, Transparent, autoreset_mode, checked_step
from nbviz.envs.library import Env
from nbviz.envs.observations import small_values
from nbviz.envs.traits import traits_of, under_way
from nbviz.envs.views import layers
from nbviz.evaluation.env_check import EnvChecker
from nbviz.rollout.returns import ReturnReader, read_return
from nbviz.run.counting import Ended, EpisodeCounter, GameTracker, OwnScore
from nbviz.run.open_runs import warn_if_spawning
from nbviz.run.reporter import Reporter
from nbviz.run.sample import MOST, Sample


class _Watcher(Transparent):
    def __init__(self, run: Reporter, reader: ReturnReader | None) -> None:
        self._run, self._reader, self._traits = run, reader, traits_of(self.env)
        self._checker = run.adopt(self.env, self._traits, own_score=reader is not None)
        self._games = GameTracker.where_needed(adapter_for(self.env), self._traits)
        if self._games is not None:
            run.report_at_end(self._games.leftovers)
        self._was_reset = False
        self._unseen_start = set() if self._games else under_way(self.env)
        """The envs whose episode began before the watch, so that its return is not known."""

    @property
    def spec(self) -> Any:
        """The env's own, so that ``gym.make(env.spec)`` still works."""
        return self.env.spec

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        """A copy, such as a planner steps, is the plain env."""
        return copy.deepcopy(self.env, memo)

    def __reduce__(self) -> tuple[Any, ...]:
        warn_if_spawning()
        return getitem, ([self.env], 0)

    def _look_outwards(self) -> None:
        """Wrappers that were put around this one are on the call stack during its first reset."""
        self._was_reset, frame = True, inspect.currentframe()
        outermost: object = self
        while frame is not None:
            if frame.f_code.co_name == "reset":
                caller = frame.f_locals.get("self")
                if isinstance(caller, gym.Wrapper | VectorWrapper) and caller.env is outermost:
                    outermost = caller
            frame = frame.f_back
        if outermost is not self:
            self._run.adopt_outer(outermost)

    def _checking(self) -> EnvChecker | None:
        """The checker if it wants this step."""
        checker = self._checker
        if checker is not None and not (checker.recording or checker.waiting):
            self._checker = None
        return checker if checker is not None and checker.recording else None


class Watched(_Watcher, gym.Wrapper[Any, Any, Any, Any]):  # type: ignore[override]
    """A single env. ``step`` is nbviz's hottest path: measure any change to it."""

    _pause: int
    """The length at which the episode is next cut off or its sample thinned."""

    def __init__(self, env: Env, run: Reporter, reader: ReturnReader | None) -> None:
        gym.Wrapper.__init__(self, env)
        _Watcher.__init__(self, run, reader)
        self._ignores = run.info.ignores
        self._keeps_actions = Need.ACTIONS in run.needs
        self._keeps_observations = Need.OBSERVATIONS in run.needs
        stack = layers(env)
        self._autoreset = next((w for w in stack if isinstance(w, gym.wrappers.Autoreset)), None)
        self._begin()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if not self._was_reset:
            self._look_outwards()
        if self._checker is not None:
            self._checker.before_reset(seed, options)
        observation, info = self.env.reset(seed=seed, options=options)
        self._after_reset(observation)
        return observation, info

    def step(self, action: object) -> Any:
        if self._autoreset is not None and self._autoreset.autoreset:
            result = self.env.step(action)  # It resets, and is no step of any episode.
            self._after_reset(result[0])
            return result
        if checker := self._checker and self._checking():
            checker.before_step(action)
        result = self.env.step(action)
        try:
            observation, reward, terminated, truncated, info = result
            self._return += float(reward)
        except (TypeError, ValueError):
            observation, reward, terminated, truncated, info = checked_step(result)
            self._return += to_scalar("The reward", reward)
        self._length += 1
        if self._return - self._return:  # Only for NaN or infinity.
            self._run.not_finite.check_rewards(reward)
        if info and (type(info) is not dict or not self._ignores(info)):
            self._infos.add(info)
        if checker:
            checker.after_step(observation, reward, bool(terminated or truncated))
        if self._keeps_actions:
            self._actions.append(action if type(action) is int else _kept(action))
        if self._keeps_observations:
            self._observations.append(small_values(observation))
        if terminated or truncated:
            self._end(observation, info)
        elif self._length < self._pause:
            self._run.advance(1)
        elif self._length >= self._cap:
            self._end(observation, info)
            return observation, reward, terminated, True, info
        else:
            self._actions.thin()
            self._observations.thin()
            self._pause = min(self._length + MOST, self._cap)
            self._run.advance(1)
        return result

    def _after_reset(self, observation: object) -> None:
        if checker := self._checking():
            checker.after_reset(observation)
        goes_on, game = self._games.begin(0, self._length) if self._games else (False, None)
        if goes_on:
            return
        if self._length and game is None:
            self._run.abandoned.add(1)
        self._unseen_start.clear()
        self._begin()
        if self._keeps_observations:
            self._observations.append(small_values(observation))
        if game is not None:
            self._run.report(0, [game])

    def _begin(self) -> None:
        self._return, self._length, self._infos = 0.0, 0, InfoTally(self._run.info)
        self._actions, self._observations = Sample(), Sample()
        self._cap = self._run.context.limits.episode_steps or sys.maxsize
        self._pause = min(MOST, self._cap)

    def _end(self, observation: object, info: dict[str, Any]) -> None:
        self._run.not_finite.check_observation(observation)
        own = None if self._reader is None else partial(read_return, self._reader, info)
        counted = Ended(
            self._return,
            self._length,
            self._actions.even(),
            self._observations.whole(),
            self._infos.summaries(),
        )
        game: Ended | None = counted
        if self._games is not None:
            game = self._games.end(0, counted, own, was_reset=False)
        elif own is not None:
            game = counted._replace(episode_return=own())
        if game is not None or self._length >= self._cap:
            self._begin()
        self._run.report(1, [] if game is None or self._unseen_start else [game])


class WatchedVector(_Watcher, VectorWrapper):  # type: ignore[override]
    """A vector env, in any of the three autoreset modes."""

    def __init__(self, env: Any, run: Reporter, reader: ReturnReader | None) -> None:
        VectorWrapper.__init__(self, env)
        _Watcher.__init__(self, run, reader)
        self._mode = autoreset_mode(env)
        self._counter = EpisodeCounter(env.num_envs, run.needs, self._games, run.info)
        self._live = np.ones(env.num_envs, dtype=bool)
        self._statistics = self._traits.scored_in_info

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        if not self._was_reset:
            self._look_outwards()
        given = dict(options or {})
        mask = given.pop("reset_mask", None)  # Read now: the env pops it.
        which = np.ones_like(self._live) if mask is None else to_numpy(mask).astype(bool)
        if self._checker is not None and which[0]:
            first = seed[0] if isinstance(seed, list | tuple) else seed
            self._checker.before_reset(first, given or None)
        observations, info = self.env.reset(seed=seed, options=options)
        if which[0] and (checker := self._checking()):
            checker.after_reset(self._first_observation(observations))
        self._run.abandoned.add(int(np.count_nonzero(which & self._live & self._counter.begun)))
        self._unseen_start.difference_update(which.nonzero()[0].tolist())
        self._live |= which
        if games := self._counter.restart(which, observations):
            self._run.report(0, games)
        return observations, info

    def step(self, actions: object) -> Any:
        result = self.env.step(actions) if self._checker is None else self._checked_step(actions)
        observations, rewards, terminated, truncated, info = result
        counter, live = self._counter, self._live
        done = np.logical_or(to_numpy(terminated), to_numpy(truncated)).reshape(-1) & live
        same_step = self._mode is AutoresetMode.SAME_STEP
        # In next-step mode, a sub-env that is not live spends this step on its reset.
        counter.count(live, rewards)
        counter.infos.add(info, live, done if same_step else None)
        counter.trace(live, actions, observations)
        steps, ended = int(np.count_nonzero(live)), []
        self._run.not_finite.check_batch(observations, rewards, steps)
        for index in done.nonzero()[0].tolist():
            final = info["final_obs"][index] if same_step and "final_obs" in info else None
            seen = observations if final is None else final
            self._run.not_finite.check_observation(seen, steps)
            game = counter.end(index, self._own_score(info, index), final, was_reset=same_step)
            ended += [] if game is None or index in self._unseen_start else [game]
            self._unseen_start.discard(index)
        if self._mode is AutoresetMode.NEXT_STEP:
            ended += counter.restart(~live, observations)
            self._live = ~done
        elif same_step:
            ended += counter.restart(done, observations)
        else:
            self._live = live & ~done
        self._run.report(steps, ended)
        return result

    def close(self, **kwargs: Any) -> None:
        normalization.read(self.env)  # For the last evaluation, while workers can still be asked.
        self.env.close(**kwargs)

    def _own_score(self, info: Any, index: int) -> OwnScore:
        if self._reader is not None:
            same_step = self._mode is AutoresetMode.SAME_STEP and "final_info" in info
            own = batches.sub_info(info["final_info"] if same_step else info, index)
            return partial(read_return, self._reader, own)
        if self._statistics is not None:
            return partial(float, batches.sub_info(info, index)[self._statistics]["r"])
        return None

    def _checked_step(self, actions: object) -> Any:
        resets = self._mode is AutoresetMode.NEXT_STEP and not self._live[0]
        if resets and self._checker is not None:
            self._checker.before_reset(None, None)
        if (checker := self._checking()) is None:
            return self.env.step(actions)
        if not resets:
            checker.before_step(
                batches.item(batches.as_arrays(actions), 0, self.single_action_space)
            )
        result = self.env.step(actions)
        seen = self._first_observation(result[0])
        reward, terminated, truncated = (to_numpy(part).reshape(-1)[0] for part in result[1:4])
        if resets:
            checker.after_reset(seen)
        else:
            ended = bool(terminated or truncated)
            replaced = ended and self._mode is AutoresetMode.SAME_STEP
            checker.after_step(None if replaced else seen, reward, ended)
        return result

    def _first_observation(self, observations: object) -> Any:
        return batches.item(observations, 0, self.single_observation_space)


def watched(env: AnyEnv, run: Reporter, reader: ReturnReader | None) -> Any:
    return (
        Watched(env, run, reader) if isinstance(env, gym.Env) else WatchedVector(env, run, reader)
    )


def _kept(action: object) -> Any:
    if isinstance(action, np.generic | str):
        return action
    return copy.deepcopy(action) if isinstance(action, dict | tuple) else to_numpy(action).copy()
