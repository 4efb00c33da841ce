"""The global generators of Python, numpy and torch, which a training draws from."""

from __future__ import annotations

import pickle
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

import numpy as np

_is_bystander = ContextVar("is_bystander", default=False)


@contextmanager
def as_bystander() -> Iterator[None]:
    """For a thread beside the user's code: ``isolated`` would undo what that draws meanwhile."""
    token = _is_bystander.set(True)
    try:
        yield
    finally:
        _is_bystander.reset(token)


@contextmanager
def isolated() -> Iterator[None]:
    """Put their state back on leaving."""
    if _is_bystander.get():
        yield
        return
    torch = sys.modules.get("torch")
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state(legacy=False))
        if torch is not None:
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
            if torch.backends.mps.is_available():
                undo.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
        yield


def seed_globals(seed: int) -> None:
    """Make a stochastic policy repeat itself. Call this only inside :func:`isolated`."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed_all(seed)
        if torch.backends.mps.is_available():
            torch.mps.manual_seed(seed)


def global_draws() -> object:
    """A value that changes when a global generator is drawn from."""
    torch = sys.modules.get("torch")
    torchs = torch.get_rng_state().numpy().tobytes() if torch else None
    return random.getstate(), pickle.dumps(np.random.get_state(legacy=False)), torchs
