"""The statistics of Gymnasium's normalising wrappers: reading, setting and freezing them."""

from __future__ import annotations

import copy
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from gymnasium import Wrapper, wrappers
from gymnasium.vector import VectorWrapper

from nbviz.core.episode import Moments, Normalization
from nbviz.envs.adapters import adapter_for
from nbviz.envs.library import Env
from nbviz.envs.views import layers

NO_STATISTICS = (
    "This env's NormalizeObservation has no statistics, and nbviz knows no training env that has "
    "them, so the policy sees other observations than in training. Use the training env's: watch "
    "it with run.watch, or set this wrapper's obs_rms."
)


class Kind(NamedTuple):
    """Wrappers, and the attribute in which they keep their statistics."""

    classes: tuple[type, ...]
    attribute: str


OBSERVATIONS = Kind(
    (wrappers.NormalizeObservation, wrappers.vector.NormalizeObservation), "obs_rms"
)
REWARDS = Kind((wrappers.NormalizeReward, wrappers.vector.NormalizeReward), "return_rms")
_RESCALING = re.compile("normali[sz]|standardi[sz]|rescale", re.IGNORECASE)
_OF_OTHER_THINGS = re.compile("reward|action", re.IGNORECASE)
_in_workers: dict[Kind, WeakKeyDictionary[Any, Normalization]] = defaultdict(WeakKeyDictionary)


def normalizers(stack: Iterable[Any], kind: Kind = OBSERVATIONS) -> list[Any]:
    """From the inside out, of layers that are given from the outside in."""
    return [layer for layer in stack if isinstance(layer, kind.classes)][::-1]


def moments_of(found: Iterable[Any], kind: Kind = OBSERVATIONS) -> Normalization:
    running = (getattr(layer, kind.attribute) for layer in found)
    return tuple(Moments(np.array(r.mean), np.array(r.var), float(r.count)) for r in running)


def read(env: Any, kind: Kind = OBSERVATIONS) -> Normalization:
    """Of a vector env: those of its first sub-env, then its own."""
    adapter, last_read = adapter_for(env), _in_workers[kind]
    inner: Normalization = ()
    if adapter.members:
        inner = adapter.ask(partial(_read_single, kind))
    elif adapter.size and last_read.get(env.unwrapped, True):
        with suppress(ValueError):  # It is closed, so the last that were read have to do.
            last_read[env.unwrapped] = adapter.ask(partial(_read_single, kind))
        inner = last_read.get(env.unwrapped, ())
    return inner + moments_of(normalizers(adapter.wrappers, kind), kind)


def fits(first: Normalization, second: Normalization) -> bool:
    return [one.mean.shape for one in first] == [one.mean.shape for one in second]


def is_blank(statistics: Normalization) -> bool:
    """Whether a wrapper has yet to see an observation."""
    return any(one.count < 1 and not one.mean.any() and (one.var == 1).all() for one in statistics)


def write(env: object, statistics: Normalization, kind: Kind = OBSERVATIONS) -> None:
    """Every sub-env of a vector env gets the same. They must ``fit`` the env's own."""
    adapter = adapter_for(env)
    own = normalizers(adapter.wrappers, kind)
    inner = len(statistics) - len(own)
    for index in range(adapter.size):
        adapter.ask(partial(_write_single, kind, statistics[:inner]), index)
    for layer, moments in zip(own, statistics[inner:], strict=True):
        _put(getattr(layer, kind.attribute), moments)


def freeze(layer: Any, moments: Moments) -> None:
    """The wrapper gets an object of its own, since it may share the training env's."""
    layer.obs_rms, layer.update_running_mean = copy.copy(layer.obs_rms), False
    _put(layer.obs_rms, moments)


@contextmanager
def frozen(env: object, statistics: Normalization) -> Iterator[None]:
    """Hold a single env's wrappers at these statistics, and put their own back on leaving."""
    with ExitStack() as undo:
        for layer, moments in zip(normalizers(layers(env)), statistics, strict=False):
            undo.callback(setattr, layer, "obs_rms", layer.obs_rms)
            undo.callback(setattr, layer, "update_running_mean", layer.update_running_mean)
            freeze(layer, moments)
        yield


@contextmanager
def raw_starts(env: object) -> Iterator[list[Any]]:
    """A list that gets what each reset hands to the innermost wrapper that normalises it."""
    starts: list[Any] = []
    wrapping = [layer for layer in layers(env) if _rescales(type(layer))]
    if not wrapping:
        yield starts
        return
    inner = wrapping[-1].env
    reset, own = inner.reset, vars(inner).get("reset")

    def noting(*args: Any, **kwargs: Any) -> Any:
        result = reset(*args, **kwargs)
        starts.append(copy.deepcopy(result[0]))
        return result

    inner.reset = noting
    try:
        yield starts
    finally:
        del inner.reset
        if own is not None:
            inner.reset = own


def _rescales(kind: type) -> bool:
    """A hand-written one goes by its name."""
    if not issubclass(kind, Wrapper | VectorWrapper):
        return False
    names = (base.__name__ for base in kind.__mro__)
    return any(_RESCALING.search(name) and not _OF_OTHER_THINGS.search(name) for name in names)


def to_use(env: object, training_env: object) -> Normalization:
    """The training env's statistics if they fit, unless the user has frozen others on purpose."""
    found = normalizers(layers(env))
    own = moments_of(found)
    chosen = not any(layer.update_running_mean for layer in found) and not is_blank(own)
    if chosen or not found or training_env is None:
        return own
    theirs = read(training_env)
    return theirs if fits(own, theirs) else own


def _read_single(kind: Kind, env: Env) -> Normalization:
    return moments_of(normalizers(layers(env), kind), kind)


def _write_single(kind: Kind, statistics: Normalization, env: Env) -> None:
    for layer, moments in zip(normalizers(layers(env), kind), statistics, strict=True):
        _put(getattr(layer, kind.attribute), moments)


def _put(running: Any, moments: Moments) -> None:
    running.mean, running.var = moments.mean.copy(), moments.var.copy()
    running.count = moments.count
