"""PettingZoo's entry in the registry."""

from __future__ import annotations

from typing import Any

from pettingzoo import AECEnv, ParallelEnv

from nbviz.envs.library import Library
from nbviz.envs.views import View
from nbviz.integrations.pettingzoo import watched_env
from nbviz.integrations.pettingzoo.policy import TeamPolicy
from nbviz.integrations.pettingzoo.views import ParallelView, TeamView, TurnView


class _Team(TeamView):
    def watched(self, run: Any, reader: Any) -> Any:
        kind = (
            watched_env.WatchedTurns if isinstance(self, TurnView) else watched_env.WatchedParallel
        )
        return kind(self, run, reader)

    def policy(self, policy: Any, *, deterministic: bool) -> TeamPolicy:
        return TeamPolicy(policy, self, deterministic=deterministic)


class _Parallel(_Team, ParallelView):
    pass


class _Turns(_Team, TurnView):
    pass


class _PettingZoo(Library):
    def has_view(self, thing: object) -> bool:
        return isinstance(thing, AECEnv | ParallelEnv)

    def view(self, env: Any) -> View:
        return _Turns(env) if isinstance(env, AECEnv) else _Parallel(env)

    def inner(self, wrapper: object) -> Any:
        held = (getattr(wrapper, "__dict__", {}).get(name) for name in ("env", "aec_env"))
        return next(filter(self.has_view, held), None)


LIBRARY = _PettingZoo()
