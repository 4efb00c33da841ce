"""Hearing of the steps and resets of an env that a vector env calls, perhaps in another process.

The vector env holds the env itself, so no wrapper can be put around it. A hook is an attribute of
the env that hides its method. A copy or a pickle of the env has the method again.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import getitem
from typing import Any
from weakref import WeakSet

_METHODS = ("step", "reset")


class Methods:
    """An env's own ``step`` and ``reset``, for its listener to call."""

    def __init__(self, env: Any) -> None:
        self.step: Callable[..., Any] = env.step
        self.reset: Callable[..., Any] = env.reset


class _Hook(partial[Any]):
    env: object
    listener: object
    hidden: Callable[..., Any]
    was_attribute: bool

    def __reduce__(self) -> Any:
        return getitem, ([self.hidden], 0)


class Hooked:
    """Envs whose hooks are to be taken off, unless a later listener has replaced them."""

    def __init__(self) -> None:
        self._hooks: WeakSet[_Hook] = WeakSet()

    def add(self, env: object) -> None:
        self._hooks.add(vars(env)["step"])

    def detach(self) -> None:
        for hook in list(self._hooks):
            if listener_of(hook.env) is hook.listener:
                detach(hook.env)


def attach(env: object, listener: object) -> None:
    """The listener's ``step`` and ``reset`` take the place of the env's."""
    for name in _METHODS:
        hook = _Hook(getattr(listener, name))
        hook.env = env
        hook.listener = listener
        hook.hidden = getattr(env, name)
        hook.was_attribute = name in vars(env)
        vars(env)[name] = hook


def listener_of(env: object) -> Any:
    hook: Any = vars(env).get("step")
    return hook.listener if type(hook) is _Hook else None


def detach(env: object) -> None:
    own = vars(env)
    for name in _METHODS:
        if type(hook := own.get(name)) is _Hook:
            del own[name]
            own |= without_hooks({name: hook})


def without_hooks(attributes: dict[str, Any]) -> dict[str, Any]:
    """An env's attributes as they would be with no listener."""
    hooks = {name: hook for name in _METHODS if type(hook := attributes.get(name)) is _Hook}
    if not hooks:
        return attributes
    others = {name: value for name, value in attributes.items() if name not in hooks}
    return others | {name: hook.hidden for name, hook in hooks.items() if hook.was_attribute}
