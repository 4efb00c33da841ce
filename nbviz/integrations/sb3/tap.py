"""The tap on a ``VecEnv``, fed with the variables that a model shows to its callbacks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common import vec_env
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from nbviz.envs import batches
from nbviz.envs.traits import traits_of
from nbviz.integrations.sb3 import envs
from nbviz.integrations.sb3.observations import Preprocessor
from nbviz.run.counter import Ended
from nbviz.run.reporter import Reporter
from nbviz.run.tap import BatchTap, End


class VecEnvTap(BatchTap):
    """Returns are the innermost monitor's where there is one. Lengths are always counted here."""

    watches_draws = False

    def __init__(self, reporter: Reporter, venv: VecEnv) -> None:
        traits = traits_of(venv)
        super().__init__(reporter, venv, traits, None, reporter.callbacks.needs, venv.num_envs)
        self.has_begun = False
        self._venv = venv
        self._everyone = np.ones(venv.num_envs, dtype=bool)
        self._indices = range(venv.num_envs)
        self._normalize = vec_env.unwrap_vec_normalize(venv)
        monitors = [one for one in envs.wrappers(venv) if isinstance(one, vec_env.VecMonitor)]
        # A VecMonitor outside a VecNormalize reports normalised returns, over any other Monitor's.
        normalised = any(vec_env.unwrap_vec_normalize(layer) for layer in monitors)
        monitored = bool(monitors) or _has_monitors(venv)
        self._scored_in_info = monitored and not (normalised or traits.shielded)
        self._infos: Sequence[Mapping[str, Any]] = ()
        self._buffer: object = None
        self._read_of_buffer = 0
        self.record()

    def begin(self, observations: object, *, made_before: bool) -> None:
        """``learn`` has reset the envs. ``made_before`` says that this tap is older than that."""
        self.has_begun = True
        self.unseen_start.clear()
        if made_before or self._games is None:
            self.restart(self._indices, observations)
        self.adopt()
        if self.checker is not None and envs.unknown(self._venv) is None:
            self.checker.after_unseen_reset(self.first_observation(observations), self._view)
        self.checker = self.recording_checker()

    def join(self, under_way: Iterable[int]) -> None:
        """``learn`` goes on from earlier, with these envs in mid-episode."""
        if not self.has_begun:
            self.has_begun = True
            self.unseen_start = set(self._indices if self._traits.life_wrappers else under_way)
        self.adopt()
        self.checker = None

    def step(self, model: BaseAlgorithm, found: Mapping[str, Any]) -> None:
        """``found`` holds the variables of the loop that collects a rollout."""
        self._infos = found["infos"]
        self.before_step(_actions(model, found))
        self.counter.infos.add_each(self._infos, self._indices)
        rewards = found["rewards"] if self._normalize is None else self._normalize.old_reward
        ends = [self._end_of(index) for index, done in enumerate(found["dones"].tolist()) if done]
        self.after_step(self._everyone, found["new_obs"], rewards, ends, was_reset=True)

    def step_unseen(self, steps: int, buffer: Sequence[Mapping[str, Any]]) -> None:
        """ARS shows a callback no variables, and starts a new list of episodes at each update."""
        if checker := self.recording_checker():
            checker.abandon()
        start = self._read_of_buffer if buffer is self._buffer else 0
        self._buffer = buffer
        self._read_of_buffer = len(buffer)
        self.reporter.report(steps, map(_monitors_episode, list(buffer)[start:]))

    def end(self, end: End, *, was_reset: bool) -> list[Ended]:
        """A monitor knows the whole of an episode whose start nbviz did not see."""
        is_unseen = end.env in self.unseen_start
        games = super().end(end, was_reset=was_reset)
        if is_unseen and end.own_score is not None:
            return [_monitors_episode(self._infos[end.env]["episode"])]
        return games

    def first_action(self, actions: Any) -> object:
        return actions[0]

    def first_observation(self, observations: object) -> object:
        """As it was before any ``VecNormalize``."""
        return batches.item(self._normalize.old_obs if self._normalize else observations, 0)

    def _end_of(self, index: int) -> End:
        info = self._infos[index]
        is_scored = self._scored_in_info and "episode" in info
        score = partial(float, info["episode"]["r"]) if is_scored else None
        return End(index, score, info.get("terminal_observation"))

    def _view(self) -> Callable[[object], object]:
        """From a single env's observation to that of ``first_observation``."""
        chain = envs.applied(self._venv)
        if self._normalize is not None:
            chain = chain[: chain.index(self._normalize)]
        preprocess = Preprocessor(chain)
        return lambda observation: batches.item(preprocess(batches.stack([observation])), 0)


def tap_on(reporter: Reporter, venv: VecEnv) -> VecEnvTap:
    """An episode may span two ``learn`` calls, each with a callback of its own."""
    tap = reporter.taps.get(id(venv))
    if not isinstance(tap, VecEnvTap):
        tap = VecEnvTap(reporter, venv)
        reporter.taps[id(venv)] = tap
    return tap


def _actions(model: BaseAlgorithm, found: Mapping[str, Any]) -> object:
    """As the envs got them. They may since have changed that array, so it is made again."""
    space = model.action_space
    if not isinstance(space, spaces.Box):
        return found["actions"]
    if "buffer_actions" in found:
        return model.policy.unscale_action(found["buffer_actions"])
    if model.policy.squash_output:
        return model.policy.unscale_action(found["actions"])
    return np.minimum(np.maximum(found["actions"], space.low), space.high)  # Quicker than clip.


def _monitors_episode(episode: Mapping[str, Any]) -> Ended:
    return Ended(float(episode["r"]), int(episode["l"]))


def _has_monitors(venv: VecEnv) -> bool:
    try:
        return all(venv.env_is_wrapped(Monitor))
    except NotImplementedError:  # Not every third-party VecEnv can say.
        return False
