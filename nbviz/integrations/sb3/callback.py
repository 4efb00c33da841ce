"""The callback that reports a ``model.learn`` to a run."""

from __future__ import annotations

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from nbviz.core import checks
from nbviz.core.internal import internal
from nbviz.integrations.sb3.logger import RunOutput
from nbviz.integrations.sb3.settings import settings_of
from nbviz.integrations.sb3.tap import tap_on
from nbviz.run.run import Run
from nbviz.run.watched_env import check_unwatched


class SB3Callback(BaseCallback):
    """Reports steps, episodes and all that the model logs to ``run``, and ends ``learn`` at a stop.

    Use it as ``model.learn(..., callback=SB3Callback(run))`` inside ``with nbviz.Run() as run:``.
    """

    def __init__(self, run: Run) -> None:
        super().__init__()
        checks.not_a_class("The run", run)
        if not isinstance(run, Run):
            raise TypeError(f"Pass the run of `with nbviz.Run() as run:`, not {run!r:.60}.")
        self._reporter = internal(run).reporter
        self._updates = 0
        self._in_iteration = False
        self._enough = False

    def _init_callback(self) -> None:
        """Before any callback's ``on_training_start``, which may dump the logger already."""
        self._reporter.phase.check_open()
        self._reporter.steps.make_real()
        self._output = RunOutput.attach(self._reporter, self.model)

    def _on_training_start(self) -> None:
        reporter, model, venv = self._reporter, self.model, self.training_env
        check_unwatched(venv, "Give the model the plain env, without run.watch.")
        reporter.config.add(settings_of(model), as_defaults=True)
        reporter.knows_of_stop = False  # The loop ends by itself after a stop.
        self._updates = _updates_of(model)
        self._in_iteration = False
        self._on_policy = isinstance(model, OnPolicyAlgorithm)
        made_before = id(venv) in reporter.taps
        self._tap = tap_on(reporter, venv)
        was_reset = self.locals.get("reset_num_timesteps", True) or not model.num_timesteps
        if was_reset or (made_before and not self._tap.has_begun):
            self._tap.begin(model._last_obs, made_before=made_before)  # noqa: SLF001
        elif self._on_policy:  # Only such a model knows which of its envs are in mid-episode.
            starts = np.asarray(model._last_episode_starts)  # noqa: SLF001
            self._tap.join(np.flatnonzero(starts == 0).tolist())
        else:
            self._tap.join(range(venv.num_envs))

    def _on_rollout_start(self) -> None:
        self._finish_update()
        train = self._reporter.train
        # At total_steps the rollout is completed and learned from, as in a plain learn().
        self._enough = train.total_steps is not None and train.step >= train.total_steps
        # An off-policy model's rollouts are a step or so long, which is no iteration to a user.
        if self._on_policy and not self._enough and not self._reporter.context.stopped:
            self._in_iteration = True
            self._reporter.begin_iteration()

    def _on_step(self) -> bool:
        if "new_obs" in self.locals:
            self._tap.step(self.model, self.locals)
        else:
            self._tap.step_unseen(self.training_env.num_envs, self.model.ep_info_buffer or ())
        return not (self._enough or self._reporter.context.stopped)

    def _on_rollout_end(self) -> None:
        if "new_obs" not in self.locals:
            self._tap.step_unseen(0, self.model.ep_info_buffer or ())

    def _on_training_end(self) -> None:
        self._finish_update()
        self._output.flush(self.model)

    def _finish_update(self) -> None:
        model = self.model
        if _updates_of(model) != self._updates:
            self._updates = _updates_of(model)
            self._reporter.log(self._output.update_values(model))
        if self._in_iteration:
            self._in_iteration = False
            self._reporter.end_iteration()


def _updates_of(model: BaseAlgorithm) -> int:
    """The library has no public form of this, nor of the last observations and episode starts."""
    return model._n_updates  # noqa: SLF001
