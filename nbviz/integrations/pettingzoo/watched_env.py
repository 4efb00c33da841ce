"""PettingZoo's envs, with a tap on their resets and steps."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

from nbviz.core import checks
from nbviz.core.events import Need
from nbviz.envs.traits import traits_of
from nbviz.integrations.pettingzoo import views
from nbviz.integrations.pettingzoo.views import Move, TeamView
from nbviz.rollout.returns import ReturnReader
from nbviz.run.games import OwnScore
from nbviz.run.proxy import Proxy, seed_and_options
from nbviz.run.reporter import Reporter
from nbviz.run.tap import SingleTap

_ONLY_COPIES = (
    "The watched env was copied, as SuperSuit's concat_vec_envs does, and never stepped itself. "
    "The steps of copies are not counted. For a Stable-Baselines3 model, leave out run.watch and "
    "use nbviz.train or SB3Callback."
)


class _TeamTap(SingleTap):
    """The team counts as one env. Each agent's return is logged beside the team's."""

    def __init__(self, reporter: Reporter, view: TeamView, reader: ReturnReader | None) -> None:
        super().__init__(reporter, view, traits_of(view), reader, Need.NOTHING)
        self.turn_infos = views.TurnInfos()
        self.was_copied = False
        self._was_stepped = False
        self._returns: dict[Hashable, float] = defaultdict(float)
        self.adopt()
        reporter.at_end.append(self._warn_if_only_copied)
        if reader is None and (wrapper := view.reward_wrapper()):
            checks.warn(
                f"This env's rewards pass through {wrapper}, so the returns shown are not in the "
                "env's own units. Put that wrapper around the watched env."
            )

    def after_reset(self, observation: object) -> None:
        self.turn_infos = views.TurnInfos()
        self._returns.clear()
        super().after_reset(observation)

    def after_move(self, move: Move, observations: object) -> None:
        self._was_stepped = True
        for agent, reward in move.rewards.items():
            self._returns[agent] += reward
        ended = move.terminated or move.truncated
        self.after_step(observations, sum(move.rewards.values()), ended, move.infos)
        if ended:
            metrics = {f"episode/return/{agent}": one for agent, one in self._returns.items()}
            self._returns.clear()
            self.reporter.log(metrics)

    def own_score(self, info: Mapping[Any, Any]) -> OwnScore:
        return super().own_score({"return": dict(self._returns), **info})

    def step_limit(self) -> int:
        """Only the env can end a game for all its agents."""
        return sys.maxsize

    def _warn_if_only_copied(self) -> None:
        if self.was_copied and not self._was_stepped:
            checks.warn(_ONLY_COPIES)


class _WatchedTeam(Proxy):
    _nbviz_tap: _TeamTap

    def __init__(self, view: TeamView, reporter: Reporter, reader: ReturnReader | None) -> None:
        super().__init__(view.env, view.env, _TeamTap(reporter, view, reader))

    def reset(self, *args: object, **kwargs: object) -> Any:
        tap = self._nbviz_tap
        tap.adopt_wrappers_around(self, (AECEnv, ParallelEnv))
        tap.before_reset(*seed_and_options(args, kwargs))
        result = self.env.reset(*args, **kwargs)
        is_parallel = isinstance(self.env, ParallelEnv)
        tap.after_reset(views.living(self.env, result[0]) if is_parallel else None)
        return result

    def __deepcopy__(self, memo: dict[int, object]) -> object:
        self._nbviz_tap.was_copied = True
        return super().__deepcopy__(memo)

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        self._nbviz_tap.was_copied = True
        return super().__reduce__()


class WatchedParallel(_WatchedTeam, BaseParallelWrapper):  # type: ignore[misc]
    def step(self, actions: Mapping[Hashable, object]) -> Any:
        if not getattr(self.env, "agents", True):
            return self.env.step(actions)
        self._nbviz_tap.before_step(actions)
        result = self.env.step(actions)
        move = views.parallel_move(self.env, result)
        self._nbviz_tap.after_move(move, move.observations)
        return result


class WatchedTurns(_WatchedTeam, BaseWrapper):  # type: ignore[misc]
    """It never calls ``observe``, which may draw random numbers or take long."""

    def step(self, action: object) -> Any:
        env, tap = self.env, self._nbviz_tap
        if views.is_finished(env):
            return env.step(action)
        mover = env.agent_selection
        tap.before_step({mover: action})
        tap.infos.add(tap.turn_infos.before_turn(env))
        result = env.step(action)
        infos = tap.turn_infos.after_turn(env, mover)
        tap.after_move(views.turn_move(env)._replace(infos=infos), None)
        return result
