"""Plumbing that the agents share, kept out of the algorithms' way."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

import gymnasium as gym
import numpy as np

from nbviz.core import checks
from nbviz.envs.api import EnvSource
from nbviz.envs.sources import make, playable
from nbviz.run.run import Run

_OPEN_ENDED = 100_000
"""The length that exploration assumes for a run with no ``total_steps``."""


def single_env(env: EnvSource) -> gym.Env[Any, Any]:
    """The env that an id, a factory or an env stands for."""
    made = playable(make(env))
    if not isinstance(made, gym.Env):
        raise TypeError("The teaching agents step one env, not a vector env. Pass its id.")
    return made


def generator(seed: int | None) -> np.random.Generator:
    """An agent's own random numbers, which nothing else draws from."""
    return np.random.default_rng(checks.optional_count("seed", seed, least=0))


def amount(name: str, value: object, *, most: float = math.inf) -> float:
    """``value`` as a finite number from 0 to ``most``."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not (0 <= float(value) <= most and math.isfinite(value)):
        allowed = "finite, and 0 or more" if most == math.inf else f"from 0 to {most:g}"
        raise ValueError(f"{name} must be {allowed}, not {value!r}.")
    return float(value)


def finite(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def fraction(name: str, value: object) -> float:
    return amount(name, value, most=1)


def switch(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


# Both schedules follow the run's step, so a resumed run carries them on.


def remaining(run: Run) -> float:
    """The share of the run that is still to come."""
    return max(1 - run.step / run.total_steps, 0.0) if run.total_steps else 1.0


def falling(start: float, end: float, run: Run, *, over: float) -> float:
    """A straight line from ``start`` down to ``end``, ``over`` this share of the run."""
    left = 1 - run.step / (over * (run.total_steps or _OPEN_ENDED))
    return min(start, end + (start - end) * max(left, 0.0))
