"""Plumbing that the agents share, kept out of the algorithms' way."""

from __future__ import annotations

from typing import Any

import gymnasium as gym

from nbviz.adapters import envs
from nbviz.loops.run import Run


def single_env(env: envs.EnvSource) -> gym.Env[Any, Any]:
    """The env that an id, a factory or an env stands for."""
    made, _ = envs.resolve(env)
    if not isinstance(made, gym.Env):
        raise TypeError("The teaching agents step one env, not a vector env. Pass its id.")
    return made


def progress(run: Run) -> float:
    """From 0 to 1 over the run. Schedules follow this, so a resumed run carries them on."""
    return min(run.step / run.total_steps, 1.0) if run.total_steps else 0.0
