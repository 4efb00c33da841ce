"""Checking what a user hands to a run."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple, TypeVar

from nbviz.core import checks
from nbviz.core.numbers import is_container, to_scalar
from nbviz.envs.registry import library_of
from nbviz.evaluation.evaluator import Evaluator
from nbviz.evaluation.runner import EvaluationRunner
from nbviz.policies.adapters import check_policy
from nbviz.run.counter import Ended

T = TypeVar("T")
MOST_SETS = 32


class Baselines(NamedTuple):
    """A run's ``baseline``, sorted by kind."""

    earlier_runs: object
    policies: dict[str, object]
    numbers: dict[str, float]


def runners_of(evaluator: object) -> dict[str | None, EvaluationRunner]:
    """By the name of each set. A single evaluator has none."""
    if evaluator is None:
        return {}
    given = set_names(evaluator) if isinstance(evaluator, Mapping) else {None: evaluator}
    runners: dict[str | None, EvaluationRunner] = {}
    for name, one in given.items():
        checks.not_a_class("The evaluator", one)
        if not isinstance(one, Evaluator):
            raise TypeError(
                f"evaluator must be a nbviz.Evaluator(policy, env) or a dict of them, not {one!r}."
            )
        if one.runner in runners.values():
            raise ValueError(f"The set {name!r} has the Evaluator of another. Give it its own.")
        runners[name] = one.runner
    return runners


def set_names(sets: Mapping[Any, T]) -> dict[str | None, T]:
    if not 0 < len(sets) <= MOST_SETS:
        raise ValueError(f"A run takes 1 to {MOST_SETS} evaluation sets, not {len(sets):,}.")
    for name in sets:
        if not isinstance(name, str) or not name or "/" in name:
            raise ValueError(
                f'The name of an evaluation set is text with no "/", not {name!r:.60}.'
            )
    return dict(sets)


def baselines(given: object, *, evaluates: bool) -> Baselines:
    if _is_number(given) or _is_policy(given):
        given = {"baseline": given}
    if not isinstance(given, Mapping):
        return Baselines(given, {}, {})
    numbers = {str(name): float(one) for name, one in given.items() if _is_number(one)}
    policies = {str(name): one for name, one in given.items() if _is_policy(one)}
    for name, number in numbers.items():
        if not math.isfinite(number):
            raise ValueError(f"The baseline {name!r} is {number}. Pass a finite number.")
    for name, policy in policies.items():
        check_policy(policy)
        if not evaluates:
            raise ValueError(
                f"The baseline {name!r} is a policy, and this run has no evaluations. Give it an "
                "evaluator (eval_episodes above 0 in train), or pass the baseline's score."
            )
    runs = {name: one for name, one in given.items() if str(name) not in numbers | policies}
    return Baselines(runs, policies, numbers)


def _is_number(thing: object) -> bool:
    is_scalar = isinstance(thing, Real) or getattr(thing, "shape", None) == ()
    return is_scalar and not isinstance(thing, bool)


def _is_policy(thing: object) -> bool:
    acts = callable(thing) or callable(getattr(thing, "act", None))
    return acts or library_of(thing).is_model(thing)


def by_name(values: Mapping[str, object]) -> Mapping[str, object]:
    if not hasattr(values, "items"):
        raise TypeError(f"Values need names: write run.log(loss=...), not {values!r:.40}.")
    if not all(isinstance(name, str) and name for name in values.keys()):  # noqa: SIM118
        raise TypeError(f"Each metric's name must be text, but these are {list(values.keys())}.")
    return values


def one_episode(episode_return: object, length: object) -> Ended:
    for name, value in (("episode_return", episode_return), ("length", length)):
        if math.prod(getattr(value, "shape", ())) != 1 or is_container(value):
            raise ValueError(f"{name} holds several values. Call log_episode once an episode.")
    steps = checks.count("length", to_scalar("length", length), least=0)
    return Ended(to_scalar("episode_return", episode_return), steps)
