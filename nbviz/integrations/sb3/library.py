"""Stable-Baselines3's entry in the registry."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from nbviz.core.protocols import CheckpointStore, Policy
from nbviz.envs.library import Env, EnvAdapter, Library, Score
from nbviz.integrations.sb3 import envs
from nbviz.integrations.sb3.learner import learn
from nbviz.integrations.sb3.policy import SB3Policy
from nbviz.integrations.sb3.settings import settings_of
from nbviz.integrations.sb3.store import SB3Store


class _StableBaselines3(Library):
    def is_model(self, thing: object) -> bool:
        return isinstance(thing, BaseAlgorithm)

    def policy(
        self, model: BaseAlgorithm, env: object, *, given: object, deterministic: bool
    ) -> Policy:
        return SB3Policy(model, env, given, deterministic=deterministic)

    def store(self, model: BaseAlgorithm) -> CheckpointStore:
        return SB3Store(model)

    def learner(self, model: BaseAlgorithm) -> Callable[[Any], None]:
        if model.env is None:
            raise ValueError("This model has no env to train on. Load it with load(path, env=...).")
        return partial(learn, model)

    def settings(self, model: BaseAlgorithm) -> dict[str, Any]:
        return settings_of(model)

    def env_adapter(self, env: object) -> EnvAdapter | None:
        return envs.VecEnvAdapter(env) if isinstance(env, VecEnv) else None

    def playable(self, env: Any) -> Env:
        return envs.playable(env)

    def skipped_wrappers(self, env: Any) -> list[str]:
        return [type(layer).__name__ for layer in envs.applied(env) if envs.has_effect(layer)]

    def monitor(self, wrapper: object) -> Callable[[], Score] | None:
        return _MonitorReader(wrapper) if isinstance(wrapper, Monitor) else None

    def left_out_of_copies(self, wrapper: object) -> dict[str, Any]:
        if not isinstance(wrapper, Monitor):
            return {}
        logs: dict[str, Any] = {f"episode_{name}": [] for name in ("returns", "lengths", "times")}
        return logs | {"results_writer": None, "allow_early_resets": True}

    def advice(self, thing: object) -> str | None:
        if isinstance(thing, VecEnv):
            return (
                f"{type(thing).__name__} is a Stable-Baselines3 VecEnv, and this needs a Gymnasium "
                "env or its id. To watch training, use nbviz.train(model, ...) or SB3Callback(run)."
            )
        if isinstance(thing, BaseCallback):
            return (
                "Inside `with nbviz.Run() as run:`, pass it to model.learn beside SB3Callback(run)."
            )
        return None


class _MonitorReader:
    """Adds only the rewards that are new, since an evaluation reads it at every step."""

    def __init__(self, monitor: Monitor[Any, Any]) -> None:
        self._monitor = monitor
        self._rewards: list[float] | None = None
        self._counted, self._total = 0, 0.0

    def __call__(self) -> Score:
        monitor = self._monitor
        rewards, returns = monitor.rewards, monitor.episode_returns
        if rewards is not self._rewards:
            self._rewards, self._counted, self._total = rewards, 0, 0.0
        self._total, self._counted = sum(rewards[self._counted :], self._total), len(rewards)
        game = monitor.total_steps - len(rewards)
        return Score(game, len(rewards), self._total, len(returns), returns[-1] if returns else 0.0)


LIBRARY = _StableBaselines3()
