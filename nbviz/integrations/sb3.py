"""Stable-Baselines3: report a ``model.learn`` to a run."""

from __future__ import annotations

from numbers import Real
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from nbviz.core import checks

checks.require("stable_baselines3", "sb3")

from stable_baselines3.common import vec_env  # noqa: E402
from stable_baselines3.common.callbacks import BaseCallback  # noqa: E402
from stable_baselines3.common.monitor import Monitor  # noqa: E402
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm  # noqa: E402

from nbviz.adapters import envs, sb3_envs  # noqa: E402
from nbviz.loops.run import Run  # noqa: E402
from nbviz.loops.tally import Ended, Tally  # noqa: E402

__all__ = ["SB3Callback"]


class _Episodes:
    """The episodes of a ``VecEnv``: its ``Monitor``'s where it has one, else counted here."""

    def __init__(self, venv: Any, run: Run, *, under_way: Any) -> None:
        self.venv = venv
        self._tally = Tally(venv.num_envs, run._stage.needs)
        self._everyone = np.ones(venv.num_envs, dtype=bool)
        self._unseen_start = self._everyone & under_way
        self._normalize = vec_env.unwrap_vec_normalize(venv)
        layers = sb3_envs.wrappers(venv)
        monitors = [layer for layer in layers if isinstance(layer, vec_env.VecMonitor)]
        # A VecMonitor outside a VecNormalize reports normalised returns, over any other Monitor's.
        normalised = any(vec_env.unwrap_vec_normalize(layer) for layer in monitors)
        self._monitored = not normalised and (bool(monitors) or _has_monitors(venv))

    def step(self, found: dict[str, Any]) -> list[Ended]:
        """``found`` holds the variables of the loop that collects a rollout."""
        actions = found.get("clipped_actions", found["actions"])
        self._tally.trace(self._everyone, actions, found["new_obs"])
        if not self._monitored:
            rewards = found["rewards"] if self._normalize is None else self._normalize.old_reward
            self._tally.count(self._everyone, rewards)
        if True not in found["dones"].tolist():
            return []
        ended, over = [], np.array(found["dones"], dtype=bool)
        for index in over.nonzero()[0].tolist():
            info = found["infos"][index]
            episode = self._tally.end(index, None, info.get("terminal_observation"))
            if not self._monitored:
                ended += [] if self._unseen_start[index] else [episode]
            elif "episode" in info:
                ended.append((float(info["episode"]["r"]), int(info["episode"]["l"]), *episode[2:]))
            else:  # A wrapper outside the Monitor ended it, as at each life of an Atari game.
                over[index] = False
        self._unseen_start &= ~over
        self._tally.restart(over, found["new_obs"])
        return ended


_episodes: WeakKeyDictionary[Run, _Episodes] = WeakKeyDictionary()
"""An episode may span two ``learn`` calls, each with a callback of its own."""


class SB3Callback(BaseCallback):
    """Reports steps, episodes and each update's losses to ``run``, and ends ``learn`` at a stop.

    Use it as ``model.learn(..., callback=SB3Callback(run))`` inside ``with nbviz.Run() as run:``.
    """

    def __init__(self, run: Run) -> None:
        super().__init__()
        checks.not_a_class("The run", run)
        if not isinstance(run, Run):
            raise TypeError(f"Pass the run of `with nbviz.Run() as run:`, not {run!r:.60}.")
        self._run = run
        self._updates = 0
        self._in_iteration = self._enough = False

    def _on_training_start(self) -> None:
        run, model, venv = self._run, self.model, self.training_env
        run._check_open()
        if any(isinstance(layer, envs.Transparent) for layer in envs.members(venv)):
            raise ValueError(
                "The model's env is watched already, so its steps would count twice. "
                "Give the model the plain env, without run.watch."
            )
        run._adopt(venv)
        run._knows_of_stop = False
        _warn_of_changed_rewards(venv)
        self._updates, self._in_iteration = model._n_updates, False
        self._on_policy = isinstance(model, OnPolicyAlgorithm)
        goes_on = not self.locals.get("reset_num_timesteps", True) and model.num_timesteps > 0
        if not (goes_on and run in _episodes and _episodes[run].venv is venv):
            # Only an on-policy model knows which of its envs are in mid-episode.
            starts: Any = model._last_episode_starts
            begun = np.logical_not(starts) if self._on_policy else True
            _episodes[run] = _Episodes(venv, run, under_way=goes_on & begun)
        self._episodes = _episodes[run]

    def _on_rollout_start(self) -> None:
        self._finish_update()
        train = self._run._train
        # At total_steps the rollout is completed and learned from, as in a plain learn().
        self._enough = train.total_steps is not None and train.step >= train.total_steps
        # An off-policy model's rollouts are a step or so long, which is no iteration to a user.
        if self._on_policy and not self._enough and not self._run._context._stopped:
            self._in_iteration = True
            self._run._begin_iteration(train.iteration + train._iterating)

    def _on_step(self) -> bool:
        run, steps = self._run, self._episodes.venv.num_envs
        if ended := self._episodes.step(self.locals):
            run._report(steps, ended)
        else:
            run._advance(steps)
        return not (self._enough or run._context._stopped)

    def _on_training_end(self) -> None:
        self._finish_update()

    def _finish_update(self) -> None:
        """The logger holds an update's values only until the next dump, and old ones linger."""
        model = self.model
        if model._n_updates != self._updates:
            self._updates = model._n_updates
            values = {
                name: value
                for name, value in model.logger.name_to_value.items()
                if name.startswith("train/") and isinstance(value, Real) and "n_updates" not in name
            }
            if hasattr(model, "exploration_rate"):
                values["rollout/exploration_rate"] = model.exploration_rate
            self._run.log(values)
        if self._in_iteration:
            self._in_iteration = False
            self._run._end_iteration()


class _Refill(BaseCallback):
    """Holds updates back until a resumed model's replay buffer has ``learning_starts`` steps.

    The buffer is not in a checkpoint, and fitting its first few steps would undo the training.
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
            self._held, model.gradient_steps = model.gradient_steps, 0

    def _on_rollout_start(self) -> None:
        if self._held is not None:
            vars(self.model)["gradient_steps"], self._held = self._held, None


def _learn(model: Any, run: Run) -> None:
    """Train up to the run's ``total_steps``. A resumed run's schedules go on where they were."""
    resumed = run.step > 0
    if resumed:
        model.num_timesteps, model._last_obs = run.step, None
    refill = _Refill()
    callbacks: list[BaseCallback] = [SB3Callback(run)]
    if resumed and getattr(model, "replay_buffer", None) is not None:
        callbacks.insert(0, refill)
    try:
        if (left := (run.total_steps or 0) - run.step) > 0:
            model.learn(left, callback=callbacks, reset_num_timesteps=not resumed)
    finally:
        refill._on_rollout_start()


def _has_monitors(venv: Any) -> bool:
    try:
        return all(venv.env_is_wrapped(Monitor))
    except NotImplementedError:  # Not every third-party VecEnv can say.
        return False


def _warn_of_changed_rewards(venv: Any) -> None:
    for env in getattr(venv.unwrapped, "envs", [])[:1]:
        measured = next((part for part in envs.layers(env) if isinstance(part, Monitor)), env)
        if wrapper := envs.reward_changer(measured):
            checks.warn(
                f"This env's rewards pass through {wrapper}, so the returns shown are not in the "
                f"env's own units. Wrap the env in Monitor first, and put {wrapper} around that."
            )
