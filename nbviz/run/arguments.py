"""Checking what a user hands to a run."""

from __future__ import annotations

import math
from collections.abc import Mapping

from nbviz.core import checks
from nbviz.core.numbers import to_scalar
from nbviz.evaluation.evaluator import Evaluator
from nbviz.run.counter import Ended


def check_evaluator(evaluator: object) -> None:
    checks.not_a_class("The evaluator", evaluator)
    if evaluator is not None and not isinstance(evaluator, Evaluator):
        raise TypeError(f"evaluator must be a nbviz.Evaluator(policy, env), not {evaluator!r}.")


def by_name(values: Mapping[str, object]) -> Mapping[str, object]:
    if not hasattr(values, "items"):
        raise TypeError(f"Values need names: write run.log(loss=...), not {values!r:.40}.")
    if not all(isinstance(name, str) and name for name in values.keys()):  # noqa: SIM118
        raise TypeError(f"Each metric's name must be text, but these are {list(values.keys())}.")
    return values


def one_episode(episode_return: object, length: object) -> Ended:
    for name, value in (("episode_return", episode_return), ("length", length)):
        if math.prod(getattr(value, "shape", ())) != 1 or isinstance(value, list | tuple):
            raise ValueError(f"{name} holds several values. Call log_episode once an episode.")
    steps = checks.count("length", to_scalar("length", length), least=0)
    return Ended(to_scalar("episode_return", episode_return), steps)
