"""PettingZoo's envs, with a tap on their resets and steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

from nbviz.core import checks
from nbviz.core.context import Limits
from nbviz.core.events import Need
from nbviz.envs.traits import traits_of
from nbviz.integrations.pettingzoo import views
from nbviz.integrations.pettingzoo.views import TeamView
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


class _TeamStepper:
    """Steps the team as one env, and adds up each agent's return.

    Attributes:
        result: What the env's own ``step`` last returned.
    """

    def __init__(self, env: AECEnv | ParallelEnv) -> None:
        self._env = env
        self.result: object = None
        self.restart()

    def restart(self) -> None:
        self.returns: dict[Hashable, float] = defaultdict(float)
        self.turn_infos = views.TurnInfos()

    def step(self, actions: Mapping[Hashable, object]) -> tuple[object, float, bool, bool, object]:
        """An env that takes turns is never asked to ``observe``, which may draw random numbers."""
        env = self._env
        if isinstance(env, ParallelEnv):
            self.result = env.step(actions)
            move = views.parallel_move(env, self.result)
            observations = move.observations
        else:
            [(mover, action)] = actions.items()
            self.result = env.step(action)
            move = views.turn_move(env)._replace(infos=self.turn_infos.after_turn(env, mover))
            observations = None
        for agent, reward in move.rewards.items():
            self.returns[agent] += reward
        return observations, sum(move.rewards.values()), move.terminated, move.truncated, move.infos


class _TeamTap(SingleTap):
    """Logs each agent's return beside the team's."""

    stepper: _TeamStepper

    def __init__(self, reporter: Reporter, view: TeamView, reader: ReturnReader | None) -> None:
        stepper = _TeamStepper(view.env)
        super().__init__(reporter, view, traits_of(view), reader, Need.NOTHING, stepper)
        self.limits = Limits()  # Only the env can end a game for all its agents.
        self.was_copied = False
        self._was_stepped = False
        self.adopt()
        reporter.at_end.append(self._warn_if_only_copied)
        if reader is None and (wrapper := view.reward_wrapper()):
            checks.warn(
                f"This env's rewards pass through {wrapper}, so the returns shown are not in the "
                "env's own units. Put that wrapper around the watched env."
            )

    def after_reset(self, observation: object) -> None:
        self.stepper.restart()
        super().after_reset(observation)

    def step(self, action: object) -> Any:
        self._was_stepped = True
        _, _, terminated, truncated, _ = super().step(action)
        if terminated or truncated:
            returns = self.stepper.returns
            self.stepper.restart()
            self.reporter.log({f"episode/return/{agent}": returns[agent] for agent in returns})
        return self.stepper.result

    def own_score(self, info: Mapping[Any, Any]) -> OwnScore:
        return super().own_score({"return": dict(self.stepper.returns), **info})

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
        return self._nbviz_tap.step(actions)


class WatchedTurns(_WatchedTeam, BaseWrapper):  # type: ignore[misc]
    def step(self, action: object) -> Any:
        if views.is_finished(self.env):
            return self.env.step(action)
        tap = self._nbviz_tap
        tap.add_info(tap.stepper.turn_infos.before_turn(self.env))
        return tap.step({self.env.agent_selection: action})
