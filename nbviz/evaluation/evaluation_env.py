"""The env that evaluations are played on, and the copies of it that are played together."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from functools import cached_property
from time import perf_counter
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from nbviz.core.envinfo import EnvInfo
from nbviz.envs import closing, normalization
from nbviz.envs.adapters import adapter_for, all_layers
from nbviz.envs.api import FILMING, RECORDING, EnvSource
from nbviz.envs.describe import describe
from nbviz.envs.games import whole_games
from nbviz.envs.library import Env
from nbviz.envs.registry import packages_of
from nbviz.envs.snapshot import Snapshot
from nbviz.envs.sources import Copier, resolve
from nbviz.envs.traits import traits_of
from nbviz.envs.views import layers
from nbviz.policies.isolation import stateful

_MOST_COPIES = 32
_SECONDS = 3.0
_BYTES = 256 * 2**20
"""The most time and memory that go into copies."""
_HARMLESS = {"RecordEpisodeStatistics", "NumpyToTorch", "ArrayConversion"}


class EvaluationEnv:
    """Make it inside ``isolation.isolated``, since making an env may draw random numbers.

    Attributes:
        env: A Gymnasium env or vector env.
        given: What the user named, which may be another library's env.
        singles: Episode i is played on the i-th in turn, as whole games. Empty for a vector env
            that is stepped as one.
        is_copy: Whether this is nbviz's copy of the training env.
        replay_source: What renders its episodes again, with ``replay_info`` to describe that.
    """

    def __init__(self, source: EnvSource) -> None:
        self.source, self.is_copy = source, isinstance(source, Copier)
        self._resolved = resolved = resolve(source)
        self.env, self.given = resolved.env, resolved.given
        self.traits, self.info = traits_of(self.env), describe(self.env)
        self.replay_source: Any = source
        self.replay_info: EnvInfo = self.info
        self.singles: list[Env] = []
        self.repeats = True
        """Whether a seed repeats an episode on a single env."""
        self._snapshot: Callable[[], Env] | None = source if isinstance(source, Copier) else None
        self._copies: list[Env] = []
        self._full = False
        if isinstance(self.env, VectorEnv):
            self._take_vector()
        else:
            self.singles = [whole_games(self.env)]
            if not self.is_copy and not _must_be_stepped(self.env, held=not resolved.made):
                self._snapshot = _snapshot_of(self.env)

    @property
    def may_multiply(self) -> bool:
        return self._snapshot is not None and len(self.singles) == 1

    def release(self) -> None:
        """Free what rendering has taken, in the envs that nobody but nbviz holds."""
        for env in (*self._copies, *(self.singles if self._resolved.made else ())):
            closing.release(env)

    def spare(self) -> Env | None:
        """A copy that nothing else uses, if one can be made."""
        make = self._snapshot or _snapshot_of(self.env)
        return make() if make else None

    def copies(self, wanted: int) -> Sequence[Env]:
        """Up to ``wanted``, and fewer of an env that is large or slow to make."""
        began = perf_counter()
        if self._copies and not self._resolved.made:  # The user may have changed their env.
            self.release()
            self._snapshot, self._copies, self._full = _snapshot_of(self.env), [], False
        while self._snapshot and not self._full and len(self._copies) < min(wanted, _MOST_COPIES):
            self._copies.append(whole_games(self._snapshot()))
            too_large = (len(self._copies) + 1) * self._bytes > _BYTES
            self._full = too_large or perf_counter() - began > _SECONDS
        return self._copies[:wanted]

    def drop_copies(self) -> None:
        self.release()
        self._copies, self._full = [], True

    def generators(self) -> list[Any]:
        """Those in wrappers' functions, which a copy shares with the training env."""
        held = (value for layer in all_layers(self.env) for value in vars(layer).values())
        return stateful(*(one for one in held if callable(one) and not isinstance(one, gym.Env)))

    @cached_property
    def _bytes(self) -> int:
        return Snapshot(self._copies[0]).bytes

    def _take_vector(self) -> None:
        adapter = adapter_for(self.env)
        # Whole games and frozen statistics take a hand on each single env.
        traits = self.traits
        games = traits.shielded or traits.life_wrappers or traits.scored_in_info
        apart = games or normalization.read(self.env)
        plain = all(type(wrapper).__name__ in _HARMLESS for wrapper in adapter.wrappers)
        self.repeats = False
        try:
            if apart:
                copiers = [adapter.copier(index) for index in range(adapter.size or 1)]
                self.singles = [whole_games(copier()) for copier in copiers]
                single = Copier(self.env)
            elif plain and adapter.size:
                single = Copier(self.env.unwrapped)
            else:
                return
        except ValueError:
            return
        self.replay_source, self.replay_info, self.repeats = single, describe(single()), True


def _snapshot_of(env: object) -> Callable[[], Env] | None:
    try:
        return Copier(env)
    except ValueError:
        return None


def _must_be_stepped(env: Env, *, held: bool) -> bool:
    """Whether the user expects each episode in a window, a video, a log or the env's attributes."""
    stack = list(layers(env))
    if held and not all(map(_keeps_no_record, stack)):
        return True
    films = any(type(layer).__name__ in FILMING for layer in stack)
    logs = any(isinstance(value, io.IOBase) for layer in stack for value in _near(layer))
    return films or logs or env.render_mode == "human"


def _keeps_no_record(layer: object) -> bool:
    kind = type(layer)
    return packages_of(kind)[0] in ("gymnasium", "ale_py") and kind.__name__ not in RECORDING


def _near(layer: object) -> list[Any]:
    own = list(vars(layer).values())
    return [*own, *(value for one in own for value in getattr(one, "__dict__", {}).values())]
