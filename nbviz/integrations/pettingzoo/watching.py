"""PettingZoo wrappers that report steps and episodes to a run, and change nothing else."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import Any

from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

from nbviz.core import checks
from nbviz.core.info import InfoTally
from nbviz.core.numbers import to_scalar
from nbviz.envs.api import Transparent
from nbviz.envs.traits import traits_of
from nbviz.envs.views import layers, view_of
from nbviz.evaluation.env_check import EnvChecker
from nbviz.integrations.pettingzoo import views
from nbviz.integrations.pettingzoo.views import Move, TeamView
from nbviz.rollout.returns import ReturnReader, read_return
from nbviz.run.counting import Ended
from nbviz.run.reporter import Reporter
from nbviz.run.watch_views import callers

_ONLY_COPIES = (
    "The watched env was copied, as SuperSuit's concat_vec_envs does, and never stepped itself. "
    "The steps of copies are not counted. For a Stable-Baselines3 model, leave out run.watch and "
    "use nbviz.train or SB3Callback."
)


class _TeamCounter:
    """Counts the team's return and each agent's. A copy of it counts nothing."""

    def __init__(self, view: TeamView, run: Reporter, reader: ReturnReader | None) -> None:
        self._run, self._reader = run, reader
        self._checker = run.adopt(view, traits_of(view), own_score=reader is not None)
        self._returns: dict[Hashable, float] = {}
        self._length, self._infos = 0, InfoTally(run.info)
        self._was_reset = self._was_copied = self._was_stepped = False
        run.report_at_end(self._warn_if_only_copied)
        if reader is None and (wrapper := view.reward_wrapper()):
            checks.warn(
                f"This env's rewards pass through {wrapper}, so the returns shown are not in the "
                "env's own units. Put that wrapper around the watched env."
            )

    @property
    def checker(self) -> EnvChecker | None:
        """The checker, if it wants this step."""
        return self._checker if self._checker is not None and self._checker.recording else None

    def before_reset(self, env: object, seed: int | None, options: dict[str, Any] | None) -> None:
        if self._length:
            self._run.abandoned.add(1)
        self._begin()
        if not self._was_reset:
            self._was_reset = True
            self._look_outwards(env)
        if self._checker is not None:
            self._checker.before_reset(seed, options)

    def add_infos(self, infos: Mapping[Hashable, Any]) -> None:
        self._infos.add(infos)

    def count(self, move: Move, *, observed: bool) -> None:
        returns, over = self._returns, move.terminated or move.truncated
        for agent, reward in move.rewards.items():
            returns[agent] = returns.get(agent, 0.0) + reward
        self._length, self._was_stepped = self._length + 1, True
        self.add_infos(move.infos)
        if not math.isfinite(reward := sum(move.rewards.values())):
            self._run.not_finite.check_rewards(reward)
        if checker := self.checker:
            checker.after_step(move.observations if observed else None, reward, over)
        if not over:
            self._run.advance(1)
            return
        self._run.not_finite.check_observation(move.observations)
        total = sum(returns.values())
        if self._reader is not None:
            total = read_return(self._reader, {"return": returns, **move.infos})  # type: ignore[dict-item]
        ended = Ended(to_scalar("The return", total), self._length, info=self._infos.summaries())
        self._begin()
        self._run.report(1, [ended])
        self._run.log({f"episode/return/{agent}": value for agent, value in returns.items()})

    def _begin(self) -> None:
        self._returns, self._length, self._infos = {}, 0, InfoTally(self._run.info)

    def _look_outwards(self, env: object) -> None:
        """Wrappers around the watched env are not in the evaluation's env."""
        envs = (one for one in callers() if isinstance(one, AECEnv | ParallelEnv))
        *_, outermost = (env, *(one for one in envs if any(part is env for part in layers(one))))
        if outermost is not env:
            self._run.adopt_outer(view_of(outermost))

    def _warn_if_only_copied(self) -> list[Ended]:
        if self._was_copied and not self._was_stepped:
            checks.warn(_ONLY_COPIES)
        return []

    def __reduce__(self) -> tuple[Any, ...]:
        self._was_copied = True
        return type(None), ()


class WatchedParallel(Transparent, BaseParallelWrapper):  # type: ignore[misc]
    def __init__(self, view: TeamView, run: Reporter, reader: ReturnReader | None) -> None:
        BaseParallelWrapper.__init__(self, view.env)
        self._counter: _TeamCounter | None = _TeamCounter(view, run, reader)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if counter := self._counter:
            counter.before_reset(self, seed, options)
        result = self.env.reset(seed=seed, options=options)
        if counter and (checker := counter.checker):
            checker.after_reset(views.living(self.env, result[0]))
        return result

    def step(self, actions: Any) -> Any:
        if (counter := self._counter) is None or not getattr(self.env, "agents", True):
            return self.env.step(actions)
        if checker := counter.checker:
            checker.before_step(actions)
        result = self.env.step(actions)
        counter.count(views.parallel_move(self.env, result), observed=True)
        return result


class WatchedTurns(Transparent, BaseWrapper):  # type: ignore[misc]
    """It never calls ``observe``, which may draw random numbers or take long."""

    def __init__(self, view: TeamView, run: Reporter, reader: ReturnReader | None) -> None:
        BaseWrapper.__init__(self, view.env)
        self._turn_infos = views.TurnInfos()
        self._counter: _TeamCounter | None = _TeamCounter(view, run, reader)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._turn_infos = views.TurnInfos()
        if counter := self._counter:
            counter.before_reset(self, seed, options)
        self.env.reset(seed=seed, options=options)
        if counter and (checker := counter.checker):
            checker.after_reset(None)

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        return self.env.agent_iter(max_iter)

    def last(self, observe: bool = True) -> Any:
        return self.env.last(observe)

    def observe(self, agent: Hashable) -> Any:
        return self.env.observe(agent)

    def step(self, action: object) -> None:
        env, counter = self.env, self._counter
        if counter is None or views.is_finished(env):
            env.step(action)
            return
        mover = env.agent_selection
        if checker := counter.checker:
            checker.before_step({mover: action})
        counter.add_infos(self._turn_infos.before_turn(env))
        env.step(action)
        move = views.turn_move(env)._replace(infos=self._turn_infos.after_turn(env, mover))
        counter.count(move, observed=False)
