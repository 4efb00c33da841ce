"""Checking what a user hands to a run."""

from __future__ import annotations

import math
from typing import Any

from nbviz.adapters import envs
from nbviz.core import checks
from nbviz.core.numbers import to_scalar
from nbviz.loops.rollout import ReturnReader, check_return_reader
from nbviz.loops.tally import Ended


def env_to_watch(env: Any, episode_return: ReturnReader | None) -> Any:
    """The env without the wrapper of an earlier ``watch``."""
    envs.check_env(env)
    check_return_reader(episode_return)
    inner, _ = envs.resolve(env)
    if any(isinstance(layer, envs.Transparent) for layer in envs.members(inner)):
        raise ValueError(
            "A part of this env is watched already, so its steps would count twice. "
            "Call run.watch once, and use the env that it returns."
        )
    if episode_return is None and (wrapper := envs.reward_changer(inner)):
        checks.warn(
            f"This env's rewards pass through {wrapper}, so the returns shown are not in the "
            f"env's own units. Watch the env first, and put {wrapper} around the result."
        )
    return inner


def one_episode(episode_return: Any, length: Any) -> Ended:
    for name, value in (("episode_return", episode_return), ("length", length)):
        if math.prod(getattr(value, "shape", ())) != 1 or isinstance(value, list | tuple):
            raise ValueError(f"{name} holds several values. Call log_episode once an episode.")
    steps = checks.count("length", to_scalar("length", length), least=0)
    return to_scalar("episode_return", episode_return), steps, (), ()
