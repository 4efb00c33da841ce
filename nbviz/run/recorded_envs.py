"""The single envs of a watched env, each with a recorder of its episodes."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Episode
from nbviz.envs import hooks
from nbviz.envs.adapters import adapter_for
from nbviz.envs.describe import describe
from nbviz.envs.library import Env, EnvCopier
from nbviz.envs.snapshot import Snapshot, is_stock
from nbviz.envs.views import layers
from nbviz.playback.render_env import may_give_frames
from nbviz.run.episode_recorder import MOST_BYTES, attach_recorder, take_episode
from nbviz.run.native_recorder import NativeRecorder, is_native_cartpole

_BATCH_BYTES = 64 * 2**20
"""Of the notes on the episodes under way in all sub-envs together."""
_UNASKED_BYTES = 8 * 2**20
"""A larger env is copied only for ``replay``."""


class About(NamedTuple):
    info: EnvInfo
    kind: str
    """The name of the innermost class."""
    is_stock: bool
    draws: bool


class RecordedEnv:
    """A single env, or one of a vector env's. It may live in a worker process.

    Args:
        env: One without vector wrappers.
        take: Gives the episode that has just ended, if it has this length and was noted whole.
    """

    def __init__(self, env: Any, index: int, take: Callable[[int], Episode | None]) -> None:
        self.index = index
        self.take = take
        self.is_played_unasked = False
        self._adapter = adapter_for(env)
        self._is_in_worker = bool(self._adapter.size and not self._adapter.members)
        self._copy: EnvCopier | None = None

    @cached_property
    def about(self) -> About:
        if self._adapter.size:
            return self._adapter.ask(about, self.index)
        return about(self._adapter.copier()())

    def allow_unasked(self) -> None:
        """The env in a worker is copied now, since closing the vector env puts it out of reach."""
        if self.is_played_unasked:
            return
        self.is_played_unasked = True
        if self._is_in_worker:
            with suppress(ValueError):
                self._copy = self._snapshot(_UNASKED_BYTES)

    def copier(self, *, unasked: bool = False) -> EnvCopier:
        """Raises ``ValueError``, with the cause alone, where the env cannot be copied."""
        if self._copy is not None:
            return self._copy
        if not self._adapter.size:
            return self._adapter.copier()
        if unasked and self._is_in_worker:
            raise ValueError("its worker gave no copy")
        return self._snapshot(_UNASKED_BYTES if unasked else math.inf)

    def _snapshot(self, most_bytes: float) -> Snapshot:
        try:
            return self._adapter.ask(partial(Snapshot, most_bytes=most_bytes), self.index)
        except (EOFError, ConnectionError) as error:
            raise ValueError("its worker has ended") from error


def about(env: Env) -> About:
    *_, base = layers(env)
    return About(describe(env), type(base).__name__, is_stock(base), may_give_frames(env))


def record_sub_envs(env: Any, hooked: hooks.Hooked) -> list[RecordedEnv]:
    """None of a vector env that has no single envs."""
    base = env.unwrapped
    if is_native_cartpole(base):
        recorder = NativeRecorder(base, _BATCH_BYTES)
        hooked.add(base)
        indices = range(base.num_envs)
        return [RecordedEnv(base, index, partial(recorder.take, index)) for index in indices]
    adapter = adapter_for(base)

    def take(index: int, length: int) -> Episode | None:
        return adapter.ask(partial(take_episode, length), index)

    room = min(MOST_BYTES, _BATCH_BYTES // max(adapter.size, 1))
    for index in range(adapter.size):
        adapter.ask(partial(attach_recorder, room), index)
    for member in adapter.members:
        hooked.add(member)
    return [RecordedEnv(base, index, partial(take, index)) for index in range(adapter.size)]
