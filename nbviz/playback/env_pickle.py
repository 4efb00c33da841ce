"""An env's recipe as bytes, for the worker."""

from __future__ import annotations

import io
import pickle
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import RecordEpisodeStatistics

from nbviz.core.envinfo import EnvInfo
from nbviz.envs import sources
from nbviz.envs.library import Env
from nbviz.envs.making import make_env
from nbviz.envs.recipe import EnvRecipe
from nbviz.envs.registry import library_of
from nbviz.envs.snapshot import STOCK_PACKAGES

_MOST_BYTES = 64 * 2**20
_LOAD_TORCH = ("stable_baselines3",)
"""Packages whose wrappers need no torch, although importing them loads it."""


class NotSendable(Exception):
    """The env cannot be made in another process. The message says why."""


def pack(recipe: EnvRecipe) -> bytes:
    if recipe.copier is None:
        raise NotSendable(str(recipe.why_no_copier))
    file = _LimitedFile()
    try:
        with ExitStack() as undo:
            pickler = _EnvPickler(file, undo)
            pickler.dump(recipe.copier)
            pickler.dump(pickler.by_value)
    except Exception as error:  # An object's own __reduce__ may refuse in any way.
        raise NotSendable(f"{error!s:.200}") from None
    return file.getvalue()


def pack_registered(info: EnvInfo) -> bytes | None:
    """A stock env that a folder describes in full. It is made only in the worker."""
    try:
        sources.from_folder(info, "")
    except ValueError:
        return None
    spec = gym.registry[str(info.id)]
    if str(spec.entry_point).partition(".")[0] not in STOCK_PACKAGES:
        return None
    return pack(EnvRecipe(_Registered(spec, info)))


def unpack(packed: bytes) -> EnvRecipe:
    try:
        unpickler = pickle.Unpickler(io.BytesIO(packed))
        copier, by_value = unpickler.load(), unpickler.load()
        for kind in by_value:
            kind.__module__ = __name__  # Or nbviz would load its library to ask about it.
        recipe = EnvRecipe(copier)
        with recipe.open():
            pass
    except Exception as error:
        raise NotSendable(f"{error!r:.200}") from None
    return recipe


class Monitor(RecordEpisodeStatistics[Any, Any]):
    """Stands in for a library's monitor, which nbviz could not read without that library."""

    def __init__(self, env: Env) -> None:
        super().__init__(env, stats_key=__name__)

    def step(self, action: Any) -> Any:
        *result, info = super().step(action)
        if __name__ in info:
            info["episode"] = info.pop(__name__)
        return *result, info


@dataclass(frozen=True)
class _Registered:
    """An ``EnvCopier``."""

    spec: EnvSpec
    info: EnvInfo
    is_stock = True
    is_exact = True
    bytes = 0

    def __call__(self, links: object = None) -> Env:
        info = self.info
        return make_env(self.spec, max_episode_steps=info.max_episode_steps, **info.kwargs)


class _LimitedFile(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _MOST_BYTES:
            raise ValueError(f"it holds over {_MOST_BYTES >> 20} MB")
        return super().write(data)


class _EnvPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends the wrappers of ``_LOAD_TORCH`` by value, as it does the classes of a notebook."""

    def __init__(self, file: io.BytesIO, undo: ExitStack) -> None:
        super().__init__(file)
        self.by_value: list[type] = []
        self._undo = undo

    def reducer_override(self, thing: object) -> Any:
        if _loads_torch(type(thing)) and library_of(thing).monitor(thing):
            return Monitor, (vars(thing)["env"],)
        if isinstance(thing, type) and _loads_torch(thing):
            self.by_value.append(thing)
            if thing.__module__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module := sys.modules[thing.__module__])
                self._undo.callback(cloudpickle.unregister_pickle_by_value, module)
        return super().reducer_override(thing)


def _loads_torch(kind: type) -> bool:
    return issubclass(kind, gym.Wrapper) and kind.__module__.partition(".")[0] in _LOAD_TORCH
