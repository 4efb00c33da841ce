"""The tap, which takes a training's resets and steps, reports its episodes and feeds the check.

It is told of resets through ``before_reset`` and ``after_reset``. One env is stepped through a
``SingleTap``. A ``BatchTap`` is told of several envs' step through ``before_step`` and
``after_step``.
"""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from nbviz.core.events import Need
from nbviz.core.info import InfoTally
from nbviz.core.numbers import to_numpy, to_scalar
from nbviz.envs.adapters import adapter_for
from nbviz.envs.api import checked_step
from nbviz.envs.observations import small_values
from nbviz.envs.traits import Traits, under_way
from nbviz.envs.views import layers, view_of
from nbviz.evaluation.env_check import EnvChecker
from nbviz.rollout.returns import ReturnReader, read_return
from nbviz.run.counter import BatchCounter, Ended, Mask
from nbviz.run.episode_recorder import EpisodeRecorder, recorder_for
from nbviz.run.games import GameTracker, OwnScore
from nbviz.run.recorded_envs import RecordedEnv, record_sub_envs
from nbviz.run.reporter import Reporter
from nbviz.run.sample import MOST, Sample
from nbviz.run.training_env import adopt, adopt_outer, callers

_NUMBERS = (float, int, np.floating, np.integer)


class Tap:
    """Decides which of the episodes that an env ends are whole, and what their return is.

    Attributes:
        checker: Is told of the first env, and is ``None`` once it has its verdict.
        unseen_start: The envs whose episode began before the tap, so that it has no return.
    """

    def __init__(
        self, reporter: Reporter, env: Any, traits: Traits, reader: ReturnReader | None
    ) -> None:
        self.reporter = reporter
        self.checker: EnvChecker | None = None
        self.unseen_start: set[int] = set()
        self._env = env
        self._traits = traits
        self._reader = reader
        self._has_looked_outwards = False
        self._recorded: Sequence[RecordedEnv] = ()
        self._games: GameTracker | None = None
        if traits.shielded:
            self._games = GameTracker(adapter_for(env), traits)
            reporter.at_end.append(self._report_leftovers)
        else:
            self.unseen_start = under_way(env)

    def adopt(self) -> None:
        """Make the env the run's training env. The first evaluation may be played now."""
        own_score = self._reader is not None
        self.checker = adopt(self.reporter, self._env, self._traits, own_score=own_score)
        self.reporter.keeper.adopt(self._recorded)

    def adopt_wrappers_around(self, watched: object, kinds: tuple[type, ...]) -> None:
        """In a reset of the watched env. Only the first looks for them."""
        if self._has_looked_outwards:
            return
        self._has_looked_outwards = True
        outermost = watched
        for caller in callers():
            if isinstance(caller, kinds) and any(layer is watched for layer in layers(caller)):
                outermost = caller
        if outermost is not watched:
            adopt_outer(self.reporter, view_of(outermost) or outermost)

    def before_reset(self, seed: int | None, options: dict[str, Any] | None) -> None:
        """Of the first env."""
        if self.checker is not None:
            self.checker.before_reset(seed, options)

    def recording_checker(self) -> EnvChecker | None:
        """The checker, if it wants this step."""
        if self.checker is None or self.checker.recording:
            return self.checker
        if not self.checker.waiting:
            self.checker = None
        return None

    def own_score(self, info: Mapping[Any, Any]) -> OwnScore:
        """Given one env's last ``info``."""
        return None if self._reader is None else partial(read_return, self._reader, info)

    def _game_at_end(
        self, index: int, counted: Ended, own: OwnScore, *, was_reset: bool
    ) -> Ended | None:
        """``None`` until the game is known to be over."""
        if self._games is not None:
            return self._games.end(index, counted, own, was_reset=was_reset)
        return counted if own is None else counted._replace(episode_return=own())

    def _whole(self, index: int, game: Ended | None) -> list[Ended]:
        """The game, unless its start was not seen."""
        if game is None:
            return []
        if index in self.unseen_start:
            self.unseen_start.remove(index)
            return []
        return [game]

    def _report_leftovers(self) -> None:
        if self._games is not None and (games := self._games.leftovers()):
            self.reporter.report(0, games)


class Stepper(Protocol):
    def step(self, action: Any, /) -> Any:
        """Returns Gymnasium's five values."""


class SingleTap(Tap):
    """Counts in plain numbers. ``step`` is nbviz's hottest path: measure any change to it."""

    def __init__(
        self,
        reporter: Reporter,
        env: object,
        traits: Traits,
        reader: ReturnReader | None,
        needs: Need,
        stepper: Stepper,
    ) -> None:
        super().__init__(reporter, env, traits, reader)
        self.stepper = stepper
        self.limits = reporter.context.limits
        self._rules = reporter.context.info
        self._ignores = self._rules.ignores
        self._keeps_actions = Need.ACTIONS in needs
        self._keeps_observations = Need.OBSERVATIONS in needs
        self._actions = Sample()
        self._observations = Sample()
        self._infos: InfoTally | None
        """Made when an ``info`` first has something of interest."""
        self._restart()

    def record(self) -> EpisodeRecorder:
        """Note each episode, so that some can be kept. The recorder is to be told of resets."""
        recorder = recorder_for(self._env, self.stepper)
        self.stepper = recorder
        self._recorded = [RecordedEnv(self._env, 0, recorder.take)]
        return recorder

    def after_reset(self, observation: object) -> None:
        if self.checker and (checker := self.recording_checker()):
            checker.after_reset(observation)
        game = None
        if self._games is not None:
            goes_on, game = self._games.begin(0, self._length)
            if goes_on:
                return
        if self._length:
            self.reporter.abandoned.add(game is None)
            self._restart()
        self._pause = self.limits.episode_steps or MOST  # The run may have begun only by now.
        self.unseen_start.clear()
        if self._keeps_observations:
            self._observations = Sample([small_values(observation)])
        if game is not None:
            self.reporter.report(0, [game])

    def step(self, action: object) -> Any:
        """Step the env. A dry run's episode is cut off here."""
        if self._keeps_actions:  # Copied first, since the env may change it in place.
            kept = action if type(action) is int else _copy_of(action)
        checker = self.checker and self.recording_checker()
        if checker:
            checker.before_step(action)
        result = self.stepper.step(action)
        try:
            observation, reward, terminated, truncated, info = result
        except ValueError:
            checked_step(result)
            raise
        if type(reward) is float:
            self._return += reward
        elif isinstance(reward, _NUMBERS):
            self._return += float(reward)
        else:
            self._return += to_scalar("The reward", reward)
        self._length += 1
        if self._return - self._return:  # Only for NaN or infinity.
            self.reporter.not_finite.check_rewards(reward)
        if info and (type(info) is not dict or not self._ignores(info)):
            self.add_info(info)
        if checker:
            checker.after_step(observation, reward, bool(terminated or truncated))
        if self._keeps_actions:
            self._actions.append(kept)
        if self._keeps_observations:
            self._observations.append(small_values(observation))
        if terminated or truncated:
            self._end(observation, info)
        elif self._length < self._pause:
            self.reporter.advance(1)
        elif self._is_at_limit():
            self._end(observation, info)
            return observation, reward, terminated, True, info
        else:
            self._actions.thin()
            self._observations.thin()
            self._pause = self.limits.episode_steps or self._length + MOST
            self.reporter.advance(1)
        return result

    def add_info(self, info: object) -> None:
        if self._infos is None:
            self._infos = InfoTally(self._rules)
        self._infos.add(info)

    def _restart(self) -> None:
        self._return = 0.0
        self._length = 0
        self._pause = self.limits.episode_steps or MOST
        """The length at which the episode is next cut off or its samples thinned."""
        if self._actions:
            self._actions = Sample()
        if self._observations:
            self._observations = Sample()
        self._infos = None

    def _is_at_limit(self) -> bool:
        return self._length >= (self.limits.episode_steps or sys.maxsize)

    def _end(self, observation: object, info: Mapping[Any, Any]) -> None:
        self.reporter.not_finite.check_observation(observation)
        counted = Ended(
            self._return,
            self._length,
            self._actions.even() if self._actions else (),
            self._observations.whole() if self._observations else (),
            self._infos.summaries() if self._infos else {},
            self._recorded[0] if self._recorded else None,
        )
        if self._games is None and self._reader is None and not self.unseen_start:
            self._restart()
            self.reporter.report(1, (counted,))  # The usual case, with fewer calls.
            return
        own = None if self._reader is None else self.own_score(info)
        game = self._game_at_end(0, counted, own, was_reset=False)
        if game is not None or self._is_at_limit():
            self._restart()
        self.reporter.report(1, self._whole(0, game))


class End(NamedTuple):
    """One env of a batch has ended its episode."""

    env: int
    own_score: OwnScore = None
    final_observation: object = None
    """Where a reset within the step has replaced it."""


class BatchTap(Tap):
    """A subclass says how to find the first env's part of a batch, for the check.

    Attributes:
        playing: The envs that have not ended their episode since they were last reset.
    """

    watches_draws = True
    """Whether ``before_step`` comes before the step, when the env's generator is still unused."""

    def __init__(
        self,
        reporter: Reporter,
        env: object,
        traits: Traits,
        reader: ReturnReader | None,
        needs: Need,
        size: int,
    ) -> None:
        super().__init__(reporter, env, traits, reader)
        self._needs = needs
        self.resize(size)

    def resize(self, size: int) -> None:
        self.counter = BatchCounter(size, self._needs, self.reporter.context.info)
        self.playing = np.ones(size, dtype=bool)

    def record(self) -> None:
        """Have the vector env's single envs note their episodes, so that some can be kept."""
        self.counter.envs = self._recorded = record_sub_envs(self._env, self.reporter.keeper.hooked)

    def first_action(self, actions: Any) -> object:
        raise NotImplementedError

    def first_observation(self, observations: Any) -> object:
        raise NotImplementedError

    def abandon(self, which: Mask) -> None:
        """The loop resets these envs, whether or not they have ended their episodes."""
        cut_short = which & self.playing & (self.counter.lengths > 0)
        self.reporter.abandoned.add(int(np.count_nonzero(cut_short)))

    def after_reset(self, indices: Sequence[int], observations: object) -> None:
        if self.checker and 0 in indices and (checker := self.recording_checker()):
            checker.after_reset(self.first_observation(observations))
        self.unseen_start.difference_update(indices)
        if games := self.restart(indices, observations):
            self.reporter.report(0, games)

    def before_step(self, actions: object) -> None:
        self.counter.keep_actions(actions)
        if self.checker and self.playing[0] and (checker := self.recording_checker()):
            checker.before_step(self.first_action(actions), watch_draws=self.watches_draws)

    def after_step(
        self,
        live: Mask,
        observations: object,
        rewards: object,
        ends: Sequence[End],
        *,
        was_reset: bool,
    ) -> None:
        """The ``live`` envs have stepped, and their ``info`` has been added to ``counter.infos``.

        ``was_reset`` says that those which ended were reset within the step.
        """
        steps = self.counter.count(live, observations, rewards)
        self.reporter.not_finite.check_batch(observations, rewards, steps)
        if self.checker and live[0] and (checker := self.recording_checker()):
            ended = bool(ends) and ends[0].env == 0
            seen = None if ended and was_reset else self.first_observation(observations)
            checker.after_step(seen, to_numpy(rewards).reshape(-1)[0], ended)
        if not ends:
            self.reporter.advance(steps)
            return
        finals = [end.final_observation for end in ends if end.final_observation is not None]
        self.reporter.not_finite.check_observation(finals or observations, steps)
        games = [game for end in ends for game in self.end(end, was_reset=was_reset)]
        if was_reset:
            games += self.restart((end.env for end in ends), observations)
        self.reporter.report(steps, games)

    def end(self, end: End, *, was_reset: bool) -> list[Ended]:
        """The episode to report, if there is one."""
        self.playing[end.env] = False
        counted = self.counter.episode(end.env, end.final_observation)
        game = self._game_at_end(end.env, counted, end.own_score, was_reset=was_reset)
        return self._whole(end.env, game)

    def restart(self, indices: Iterable[int], observations: object) -> list[Ended]:
        """These envs have been reset. Returns the games that only now prove to be over."""
        games = []
        for index in indices:
            self.playing[index] = True
            if self._games is not None:
                goes_on, game = self._games.begin(index, int(self.counter.lengths[index]))
                if goes_on:
                    continue
                games += self._whole(index, game)
            self.counter.restart(index, observations)
        return games


def _copy_of(action: object) -> object:
    if isinstance(action, np.generic | str):
        return action
    return copy.deepcopy(action) if isinstance(action, dict | tuple) else to_numpy(action).copy()
