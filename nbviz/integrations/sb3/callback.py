"""The callback that reports a ``model.learn`` to a run."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from nbviz.core import checks
from nbviz.core.internal import internal
from nbviz.envs.adapters import all_layers
from nbviz.envs.api import Transparent
from nbviz.integrations.sb3.episodes import VecEpisodes, VecStretch
from nbviz.integrations.sb3.logger import RunOutput
from nbviz.integrations.sb3.settings import settings_of
from nbviz.run.reporter import Reporter
from nbviz.run.run import Run

_episodes: WeakKeyDictionary[Reporter, VecEpisodes] = WeakKeyDictionary()
"""An episode may span two ``learn`` calls, each with a callback of its own."""


class SB3Callback(BaseCallback):
    """Reports steps, episodes and all that the model logs to ``run``, and ends ``learn`` at a stop.

    Use it as ``model.learn(..., callback=SB3Callback(run))`` inside ``with nbviz.Run() as run:``.
    """

    def __init__(self, run: Run) -> None:
        super().__init__()
        checks.not_a_class("The run", run)
        if not isinstance(run, Run):
            raise TypeError(f"Pass the run of `with nbviz.Run() as run:`, not {run!r:.60}.")
        self._run: Reporter = internal(run)
        self._updates = 0
        self._in_iteration = self._enough = False

    def _init_callback(self) -> None:
        """Before any callback's ``on_training_start``, which may dump the logger already."""
        self._run.check_open()
        self._run.count_real_steps()
        self._output = RunOutput.attach(self._run, self.model)

    def _on_training_start(self) -> None:
        run, model, venv = self._run, self.model, self.training_env
        if any(isinstance(layer, Transparent) for layer in all_layers(venv)):
            raise ValueError(
                "The model's env is watched already, so its steps would count twice. "
                "Give the model the plain env, without run.watch."
            )
        run.config.add(settings_of(model), as_defaults=True)
        self._updates, self._in_iteration = _updates_of(model), False
        self._on_policy = isinstance(model, OnPolicyAlgorithm)
        was_reset = self.locals.get("reset_num_timesteps", True) or not model.num_timesteps
        observations = model._last_obs  # noqa: SLF001
        known = run in _episodes and _episodes[run].venv is venv
        if not known:
            _episodes[run] = VecEpisodes(venv, run.needs, run.info)
        self._episodes = episodes = _episodes[run]
        was_reset = was_reset or (known and not episodes.has_begun)
        if was_reset:
            episodes.begin(observations, after_reading=known)
        elif not known:  # Only an on-policy model knows which of its envs are in mid-episode.
            starts: Any = model._last_episode_starts  # noqa: SLF001
            episodes.join(np.logical_not(starts) if self._on_policy else True)
        checker = run.adopt(venv, episodes.traits, obeys_stop=True)
        self._stretch = VecStretch.begin(checker, venv, observations) if was_reset else None

    def _on_rollout_start(self) -> None:
        self._finish_update()
        train = self._run.train
        # At total_steps the rollout is completed and learned from, as in a plain learn().
        self._enough = train.total_steps is not None and train.step >= train.total_steps
        # An off-policy model's rollouts are a step or so long, which is no iteration to a user.
        if self._on_policy and not self._enough and not self._run.context.stopped:
            self._in_iteration = True
            self._run.begin_iteration()

    def _on_step(self) -> bool:
        run, steps = self._run, self._episodes.venv.num_envs
        if self._stretch is not None and not self._stretch.step(self.locals):
            self._stretch = None
        if "new_obs" in self.locals:
            run.not_finite.check_batch(self.locals["new_obs"], self.locals["rewards"], steps)
            if ended := self._episodes.step(self.locals):
                # new_obs is already the next episode's, but a cut-off's value is of the last one.
                last = [info.get("terminal_observation", 0.0) for info in self.locals["infos"]]
                run.not_finite.check_observation(tuple(last), steps)
        else:
            ended = self._episodes.from_buffer(self.model.ep_info_buffer)
        if ended:
            run.report(steps, ended)
        else:
            run.advance(steps)
        return not (self._enough or run.context.stopped)

    def _on_rollout_end(self) -> None:
        if "new_obs" not in self.locals:
            self._run.report(0, self._episodes.from_buffer(self.model.ep_info_buffer))

    def _on_training_end(self) -> None:
        self._finish_update()
        self._output.flush(self.model)

    def _finish_update(self) -> None:
        model = self.model
        if _updates_of(model) != self._updates:
            self._updates = _updates_of(model)
            self._run.log(self._output.update_values(model))
        if self._in_iteration:
            self._in_iteration = False
            self._run.end_iteration()


def _updates_of(model: BaseAlgorithm) -> int:
    """The library has no public form of this, nor of the last observations and episode starts."""
    return model._n_updates  # noqa: SLF001


def expect_reset(run: Reporter, venv: VecEnv) -> None:
    """Called before ``learn``, this lets a game that goes on through its reset be told apart."""
    _episodes[run] = VecEpisodes(venv, run.needs, run.info)
