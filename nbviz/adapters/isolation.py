"""Keeping evaluation and drawing from changing the training."""

from __future__ import annotations

import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from nbviz.adapters.reach import reachable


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

    A policy is often a lambda over the very network and generator that training uses.
    """
    torch = sys.modules.get("torch")
    kinds: tuple[type, ...] = (np.random.Generator, np.random.RandomState, random.Random)
    kinds += (torch.nn.Module, torch.Generator) if torch else ()
    found = [thing for thing in reachable(*roots) if isinstance(thing, kinds)]
    return [thing for thing in found if not isinstance(thing, random.SystemRandom)]


def _set_modes(modes: list[tuple[Any, bool]]) -> None:
    for module, training in modes:
        module.training = training
