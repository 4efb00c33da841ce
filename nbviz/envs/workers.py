"""Running a function on an env that lives in a vector env's worker process."""

from __future__ import annotations

import inspect
import io
import pickle
import sys
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import cloudpickle
import gymnasium as gym

from nbviz.envs.library import Env
from nbviz.envs.user_code import Twin

ATTRIBUTE = "_nbviz_request"
"""Vector envs can set an attribute of a sub-env and call it, and that is all."""


def request(function: Callable[[Env], object]) -> Callable[[], bytes]:
    """What to set as ``ATTRIBUTE``. A worker dies of any error, so this returns its errors."""
    return partial(_serve, _dumps(function))


def answer(reply: bytes) -> Any:
    result, error = pickle.loads(reply)
    if error is not None:
        raise ValueError(error)
    return result


def _serve(function: bytes) -> bytes:
    try:
        # The worker's loop has no other way to hand over its env.
        found = inspect.currentframe().f_back.f_locals.values()  # type: ignore[union-attr]
        env = next(thing for thing in found if isinstance(thing, gym.Env))
        return _dumps((pickle.loads(function)(env), None))
    except Exception as error:
        return _dumps((None, str(error)))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> object:
        """A notebook's class goes by name: loading it by value would rewrite the user's own."""
        is_class = isinstance(thing, type) and not isinstance(thing, Twin)
        name = getattr(thing, "__qualname__", "") if is_class else ""
        if name and thing.__module__ in ("__main__", "__mp_main__") and "<locals>" not in name:
            return _from_main, (name,)
        return super().reducer_override(thing)


def _from_main(name: str) -> object:
    return attrgetter(name)(sys.modules["__main__"])


def _dumps(thing: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(thing)
    return buffer.getvalue()
