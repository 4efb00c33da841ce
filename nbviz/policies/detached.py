"""A copy of a model that has no env, on which the user's ``act`` and ``load`` can be tried."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from time import thread_time
from types import FrameType
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from nbviz.core.arrays import Floats
from nbviz.envs.api import spaces_of
from nbviz.envs.copier import Copier
from nbviz.envs.user_code import is_users
from nbviz.policies.adapters import AgentPolicy, decide
from nbviz.policies.copies import OwnWeights
from nbviz.policies.isolation import inference

_LARGE_ARRAY = 4 * 2**20
_REPEATS = 3
_SECONDS = 0.5


class Unavailable(AttributeError):
    """What a copy cannot have. It says nothing about the model."""


class _NoEnv:
    def __init__(self, observation_space: object, action_space: object) -> None:
        self.observation_space = observation_space
        self.action_space = action_space

    def __getattr__(self, name: str) -> NoReturn:
        raise Unavailable(name)


class _Detacher(Copier):
    def __init__(self) -> None:
        super().__init__(large=_LARGE_ARRAY, read_only=True)

    def _new(self, thing: Any, kind: Any) -> Any:
        if issubclass(kind, gym.Env | gym.vector.VectorEnv):
            return _NoEnv(*self.start(spaces_of(thing)))
        return super()._new(thing, kind)


class _WithOwnWeights(_Detacher, OwnWeights):
    pass


def with_own_weights(model: object) -> Any:
    """A copy to load into, or ``None`` if there can be none."""
    with suppress(Exception):
        return _WithOwnWeights().copy(model)
    return None


def actions_of(agent: Any, observations: Sequence[Any]) -> Floats | None:
    """A flat row for each; ``None`` if the agent draws them at random. It may raise ``TooLong``."""
    copier = _Detacher()
    policy = AgentPolicy(copier.copy(agent))
    _, space = spaces_of(agent.env)
    copies = [copier.memo[id(part)] for part in copier.met]
    rounds = []
    with inference(copies), _time_limit(type(agent).__module__):
        for _ in range(_REPEATS):
            policy.reset()
            actions = [decide(policy, copy.deepcopy(one), space).action for one in observations]
            rounds.append(np.array([spaces.flatten(space, one) for one in actions], np.float64))
        if all(np.array_equal(one, rounds[0]) for one in rounds):
            return rounds[0]
    return None


class TooLong(BaseException):
    """No ``except Exception`` of the agent's catches it."""


@contextmanager
def _time_limit(module: str) -> Iterator[None]:
    """A search for a legal move may never end on a made-up board.

    Only the user's code and the agent's module are broken off, never an import or a compiler.
    """
    end = thread_time() + _SECONDS

    def trace(frame: FrameType, event: str, argument: object) -> Callable[..., Any] | None:
        name = frame.f_globals.get("__name__")
        if name != module and not is_users(name):
            return None
        if thread_time() > end:
            raise TooLong
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)
