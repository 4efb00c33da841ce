"""``model.learn``, as ``nbviz.train`` calls it."""

from __future__ import annotations

from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from nbviz.core.internal import internal
from nbviz.integrations.sb3 import replay_buffer
from nbviz.integrations.sb3.callback import SB3Callback
from nbviz.integrations.sb3.tap import tap_on
from nbviz.run.run import Run


class _Resume(BaseCallback):
    """Puts the model at the run's step, once ``learn`` has taken the whole training for its length.

    If it were given only the steps that are left, ARS would run its schedules over those.
    """

    def __init__(self, step: int) -> None:
        super().__init__()
        self._step = step

    def _init_callback(self) -> None:
        vars(self.model).update(num_timesteps=self._step, _num_timesteps_at_start=self._step)

    def _on_step(self) -> bool:
        return True


class _Refill(BaseCallback):
    """Holds updates back until a resumed model's replay buffer has ``learning_starts`` steps.

    A killed run has saved no buffer, and fitting a few first steps would undo the training.
    """

    def __init__(self) -> None:
        super().__init__()
        self._held: int | None = None

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        model: Any = self.model
        buffer = model.replay_buffer
        if not buffer.full and buffer.size() * model.n_envs < model.learning_starts:
            self._held = model.gradient_steps
            model.gradient_steps = 0

    def _on_rollout_start(self) -> None:
        if self._held is not None:
            vars(self.model)["gradient_steps"] = self._held
            self._held = None


def learn(model: Any, run: Run) -> None:
    """Train up to the run's ``total_steps``. A resumed run's schedules go on where they were."""
    resumed = run.step > 0
    refill = _Refill()
    callbacks: list[BaseCallback] = [SB3Callback(run)]
    if resumed:
        model.num_timesteps = 0
        model._last_obs = None  # noqa: SLF001 (has learn reset the env)
        callbacks.insert(0, _Resume(run.step))
    if resumed and getattr(model, "replay_buffer", None) is not None:
        replay_buffer.end_episodes(model.replay_buffer)
        callbacks.insert(0, refill)
    try:
        # Before learn's reset, so that a game that goes on through it can be told apart.
        tap_on(internal(run).reporter, model.env)
        model.learn(run.total_steps, callback=callbacks, reset_num_timesteps=not resumed)
    finally:
        refill.on_rollout_start()
        model.num_timesteps = model.num_timesteps or run.step  # If learn failed before it began.
