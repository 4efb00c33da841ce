"""Running a policy or a drawing with no effect on the training."""

from __future__ import annotations

import inspect
import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import gymnasium as gym
import numpy as np

from nbviz.core.random_state import isolated
from nbviz.envs.copier import Copier


def is_module(thing: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and issubclass(type(thing), torch.nn.Module)


class Walker(Copier):
    """Meets all that a copy would have, quickly. Of an env, that is only its action spaces."""

    def __init__(self) -> None:
        super().__init__(large=0)

    def _new(self, thing: Any, kind: Any) -> Any:
        if issubclass(kind, gym.Env | gym.vector.VectorEnv):
            names = ("action_space", "single_action_space")
            return self.start([getattr(thing, name, None) for name in names])
        if issubclass(kind, np.random.BitGenerator):
            return thing
        return super()._new(thing, kind)

    def _foreign(self, thing: Any, kind: type) -> Any:
        return thing


def parts_of(*roots: object) -> list[Any]:
    """A policy is often a lambda over the very network and generator that training uses."""
    walker = Walker()
    walker.copy(roots)
    return walker.met


@contextmanager
def inference(parts: Iterable[Any] = ()) -> Iterator[None]:
    """``isolated``, under ``no_grad``, and with the torch modules among ``parts`` in eval mode."""
    with ExitStack() as stack:
        stack.enter_context(isolated())
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.no_grad())
            stack.enter_context(_eval_mode(parts))
        yield


@contextmanager
def held_still(*roots: object) -> Iterator[None]:
    """For what must run as it is, and not as a copy, such as a user's plot.

    On leaving, the global generators and those that the roots refer to are as they were. Their
    torch modules are in eval mode meanwhile.
    """
    parts = parts_of(*roots) if roots else []
    torch = sys.modules.get("torch")
    with ExitStack() as undo:
        undo.enter_context(isolated())
        undo.enter_context(_eval_mode(parts))
        for part in parts:
            kind = type(part)
            if issubclass(kind, np.random.BitGenerator):
                undo.callback(setattr, part, "state", part.state)
            elif issubclass(kind, np.random.RandomState):
                undo.callback(part.set_state, part.get_state(legacy=False))
            elif issubclass(kind, random.Random) and kind is not random.SystemRandom:
                undo.callback(part.setstate, part.getstate())
            elif torch and issubclass(kind, torch.Generator):
                undo.callback(part.set_state, part.get_state())
        yield


@contextmanager
def _eval_mode(parts: Iterable[Any]) -> Iterator[None]:
    """Even a copy is switched back, since a module's own ``train`` may change shared weights."""
    seen: set[Any] = set()
    modules = [one for part in filter(is_module, parts) for _, one in part.named_modules(seen)]
    # A frozen module has no mode.
    modes = [(module, module.training) for module in modules if hasattr(module, "training")]
    _set_modes([(module, False) for module, _ in modes])
    try:
        yield
    finally:
        _set_modes(modes)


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
