"""The statistics of Gymnasium's ``NormalizeObservation``: reading, setting and freezing them."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from gymnasium import wrappers

from nbviz.core.episode import Moments, Normalization
from nbviz.envs.adapters import adapter_for
from nbviz.envs.library import Env
from nbviz.envs.views import layers

NO_STATISTICS = (
    "This env's NormalizeObservation has no statistics, and nbviz knows no training env that has "
    "them, so the policy sees other observations than in training. Use the training env's: watch "
    "it with run.watch, or set this wrapper's obs_rms."
)
_in_workers: WeakKeyDictionary[Any, Normalization] = WeakKeyDictionary()
_KINDS = (wrappers.NormalizeObservation, wrappers.vector.NormalizeObservation)


def normalizers(stack: Iterable[Any]) -> list[Any]:
    """From the inside out, of layers that are given from the outside in."""
    return [layer for layer in stack if isinstance(layer, _KINDS)][::-1]


def moments_of(found: Iterable[Any]) -> Normalization:
    running = (layer.obs_rms for layer in found)
    return tuple(Moments(np.array(r.mean), np.array(r.var), float(r.count)) for r in running)


def read(env: Any) -> Normalization:
    """Of a vector env: those of its first sub-env, then its own."""
    adapter = adapter_for(env)
    inner: Normalization = ()
    if adapter.members:
        inner = adapter.ask(_read_single)
    elif adapter.size and _in_workers.get(env.unwrapped, True):
        with suppress(ValueError):  # It is closed, so the last that were read have to do.
            _in_workers[env.unwrapped] = adapter.ask(_read_single)
        inner = _in_workers.get(env.unwrapped, ())
    return inner + moments_of(normalizers(adapter.wrappers))


def fits(first: Normalization, second: Normalization) -> bool:
    return [one.mean.shape for one in first] == [one.mean.shape for one in second]


def is_blank(statistics: Normalization) -> bool:
    """Whether a wrapper has yet to see an observation."""
    return any(one.count < 1 and not one.mean.any() and (one.var == 1).all() for one in statistics)


def write(env: object, statistics: Normalization) -> None:
    """Every sub-env of a vector env gets the same. They must ``fit`` the env's own."""
    adapter = adapter_for(env)
    own = normalizers(adapter.wrappers)
    inner = len(statistics) - len(own)
    for index in range(adapter.size):
        adapter.ask(partial(_write_single, statistics[:inner]), index)
    for layer, moments in zip(own, statistics[inner:], strict=True):
        _put(layer.obs_rms, moments)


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


def to_use(env: object, training_env: object) -> Normalization:
    """The training env's statistics if they fit, unless the user has frozen others on purpose."""
    found = normalizers(layers(env))
    own = moments_of(found)
    chosen = not any(layer.update_running_mean for layer in found) and not is_blank(own)
    if chosen or not found or training_env is None:
        return own
    theirs = read(training_env)
    return theirs if fits(own, theirs) else own


def _read_single(env: Env) -> Normalization:
    return moments_of(normalizers(layers(env)))


def _write_single(statistics: Normalization, env: Env) -> None:
    for layer, moments in zip(normalizers(layers(env)), statistics, strict=True):
        _put(layer.obs_rms, moments)


def _put(running: Any, moments: Moments) -> None:
    running.mean, running.var = moments.mean.copy(), moments.var.copy()
    running.count = moments.count
