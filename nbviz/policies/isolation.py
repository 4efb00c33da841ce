"""Keeping evaluation and drawing from changing the training."""

from __future__ import annotations

import inspect
import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from nbviz.core.random_state import isolated
from nbviz.envs.references import generator_types, reachable


@contextmanager
def preserved(held: Iterable[Any] = ()) -> Iterator[None]:
    """Put back the global random state on leaving, and the state of everything in ``held``.

    ``held`` is what :func:`stateful` found. Its torch modules are in eval mode meanwhile.
    """
    with ExitStack() as undo:
        undo.enter_context(isolated())
        modules = []
        for thing in held:
            if isinstance(thing, np.random.Generator | np.random.BitGenerator):
                bits: Any = getattr(thing, "bit_generator", thing)
                undo.callback(setattr, bits, "state", bits.state)
            elif isinstance(thing, np.random.RandomState):
                undo.callback(thing.set_state, thing.get_state(legacy=False))
            elif isinstance(thing, random.Random):
                undo.callback(thing.setstate, thing.getstate())
            elif is_module(thing):
                modules.append(thing)
            else:
                undo.callback(thing.set_state, thing.get_state())
        if modules:
            _enter_eval_mode(modules, undo)
        yield


@contextmanager
def inference(held: Iterable[Any] = ()) -> Iterator[None]:
    """:func:`isolated`, and under ``no_grad`` where torch is in use."""
    with ExitStack() as stack:
        stack.enter_context(preserved(held))
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.no_grad())
        yield


def is_module(thing: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.nn.Module)


def stateful(*roots: Any) -> list[Any]:
    """The torch modules and random generators that a policy uses, as far as they can be found.

    A policy is often a lambda over the very network and generator that training uses.
    """
    torch = sys.modules.get("torch")
    kinds = (*generator_types(), torch.nn.Module) if torch else generator_types()
    found = [thing for thing in reachable(*roots) if issubclass(type(thing), kinds)]
    return [thing for thing in found if not isinstance(thing, random.SystemRandom)]


def _enter_eval_mode(modules: list[Any], undo: ExitStack) -> None:
    torch = sys.modules["torch"]
    seen: set[Any] = set()
    parts = [part for module in modules for _, part in module.named_modules(seen)]
    for part in parts:
        # A graph made in training mode goes on updating its batch norm, whatever its flag says.
        if isinstance(part, torch.jit.ScriptModule | torch.fx.GraphModule):
            for buffer in part.buffers(recurse=isinstance(part, torch.fx.GraphModule)):
                undo.callback(_put_back, buffer, buffer.clone())
    # A frozen module has no mode.
    modes = [(part, part.training) for part in parts if hasattr(part, "training")]
    undo.callback(_set_modes, modes)
    _set_modes([(part, False) for part, _ in modes])


def _put_back(buffer: Any, saved: Any) -> None:
    if not buffer.equal(saved):
        buffer.data.copy_(saved)


def _set_modes(modes: list[tuple[Any, bool]]) -> None:
    """Not by ``eval()``: an exported module refuses it, and an agent's ``train`` may learn."""
    for module, training in modes:
        if module.training != training and _has_own_switch(type(module)):
            with suppress(NotImplementedError):  # From an exported module inside it.
                module.train(training)
    for module, training in modes:
        if module.training != training:
            module.training = training


def _has_own_switch(kind: Any) -> bool:
    overrides = kind.train is not sys.modules["torch"].nn.Module.train and callable(kind.train)
    return overrides and "mode" in inspect.signature(kind.train).parameters
