"""Keeping evaluation and drawing from changing the training."""

from __future__ import annotations

import functools
import inspect
import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import gymnasium as gym
import numpy as np

_SEARCH_DEPTH = 4
_WIDEST_CONTAINER = 200


@contextmanager
def isolated(held: Iterable[Any] = ()) -> Iterator[None]:
    """Put back the global random state on leaving, and the state of everything in ``held``.

    ``held`` is what :func:`stateful` found. Its torch modules are in eval mode meanwhile.
    """
    torch = sys.modules.get("torch")
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state(legacy=False))
        if torch is not None:
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        for thing in held:
            if isinstance(thing, np.random.Generator):
                undo.callback(setattr, thing.bit_generator, "state", thing.bit_generator.state)
            elif isinstance(thing, random.Random):
                undo.callback(thing.setstate, thing.getstate())
            elif is_module(thing):
                undo.callback(_set_modes, [(part, part.training) for part in thing.modules()])
                thing.eval()
            else:
                undo.callback(thing.set_state, thing.get_state())
        yield


@contextmanager
def inference(held: Iterable[Any] = ()) -> Iterator[None]:
    """:func:`isolated`, and under ``no_grad`` where torch is in use."""
    with ExitStack() as stack:
        stack.enter_context(isolated(held))
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.no_grad())
        yield


def seed_globals(seed: int) -> None:
    """Make a stochastic policy repeat itself. Call this only inside :func:`isolated`."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed_all(seed)


def is_module(thing: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.nn.Module)


def stateful(*roots: Any) -> list[Any]:
    """The torch modules and random generators that a policy uses, as far as they can be found.

    A policy is often a lambda over the very network and generator that training uses, so this
    follows attributes, closures and the globals that a function names, a few levels down.
    """
    torch = sys.modules.get("torch")
    kinds: tuple[type, ...] = (np.random.Generator, np.random.RandomState, random.Random)
    kinds += (torch.nn.Module, torch.Generator) if torch else ()
    found, level = [], list(roots)
    seen: dict[int, Any] = {}
    for _ in range(_SEARCH_DEPTH + 1):
        fresh = {id(thing): thing for thing in level if id(thing) not in seen}
        seen |= fresh
        found += [thing for thing in fresh.values() if isinstance(thing, kinds)]
        level = [part for thing in fresh.values() for part in _parts(thing)]
    return [thing for thing in found if not isinstance(thing, random.SystemRandom)]


def _parts(thing: Any) -> list[Any]:
    if inspect.isfunction(thing):
        scope = thing.__globals__
        parts = [scope[name] for name in thing.__code__.co_names if name in scope]
        for cell in thing.__closure__ or ():
            with suppress(ValueError):  # A variable that is not yet assigned.
                parts.append(cell.cell_contents)
        return [*parts, *(thing.__defaults__ or ())]
    if inspect.ismethod(thing):
        return [thing.__self__, thing.__func__]
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if isinstance(thing, gym.Env | gym.vector.VectorEnv):
        return [getattr(thing, name, None) for name in ("action_space", "single_action_space")]
    if isinstance(thing, gym.Space):
        return [thing.np_random, *_parts(getattr(thing, "spaces", None))]
    if isinstance(thing, list | tuple | dict):
        items = thing.values() if isinstance(thing, dict) else thing
        return list(items) if len(items) <= _WIDEST_CONTAINER else []
    if inspect.ismodule(thing) or inspect.isclass(thing):
        return []
    return _parts(getattr(thing, "__dict__", None)) if hasattr(thing, "__dict__") else []


def _set_modes(modes: list[tuple[Any, bool]]) -> None:
    for module, training in modes:
        module.training = training
