"""Telling a run which env it trains on."""

from __future__ import annotations

import inspect
from collections.abc import Iterator

from nbviz.core import checks
from nbviz.envs.adapters import adapter_for
from nbviz.envs.describe import describe
from nbviz.envs.traits import Traits, traits_of
from nbviz.evaluation.env_check import EnvChecker
from nbviz.run.reporter import Reporter
from nbviz.save.restoring import resume_reward_scale


def adopt(
    reporter: Reporter, env: object, traits: Traits, *, own_score: bool = False
) -> EnvChecker | None:
    """Returns what wants to see the env's first episode.

    ``own_score`` says that returns do not come from the rewards.
    """
    schedule = reporter.schedule
    checker = schedule.adopt(env, traits) if schedule else None
    if traits.problem and not own_score:
        warn = schedule.warn_once if schedule else checks.warn
        warn(traits.problem)
    reporter.steps.make_real()
    reporter.train.own_score = own_score
    reporter.train.env = env
    resume_reward_scale(reporter.context)
    reporter.context.env_info = reporter.context.env_info or describe(env)
    if schedule is None:
        _keep_task(reporter, env)
    reporter.context.apply_names()
    if schedule is not None and reporter.phase.is_open:
        schedule.catch_up(reporter.callbacks)
    return checker


def adopt_outer(reporter: Reporter, env: object) -> None:
    """The training env lies inside further wrappers, of which ``env`` is the outermost."""
    reporter.train.env = env
    resume_reward_scale(reporter.context)
    if reporter.schedule is not None:
        reporter.schedule.adopt_outer(env, traits_of(env).observation_wrappers)


def callers() -> Iterator[object]:
    """The objects whose methods are on the call stack, from the innermost.

    An env is not told that it has been wrapped. Without this, evaluations would silently lack a
    wrapper of observations that was put around the watched env.
    """
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_varnames[:1] == ("self",):
            yield frame.f_locals.get("self")
        frame = frame.f_back


def _keep_task(reporter: Reporter, env: object) -> None:
    """With no evaluations to name an env, the training env tells runs of other tasks apart."""
    if len(reporter.history.evaluations):
        return
    info = describe(next(iter(adapter_for(env).members), env))
    if reporter.writer is not None:
        reporter.writer.resumption.check_env(info)
    reporter.history.env_info = info
