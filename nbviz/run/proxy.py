"""What makes a watched env still the user's env."""

from __future__ import annotations

import copy
from collections.abc import Callable
from operator import attrgetter, getitem
from typing import Any

from nbviz.envs.api import Transparent
from nbviz.run.open_runs import warn_if_spawning


class Proxy(Transparent):
    """Reads, sets and deletes every attribute on the user's env, but those that it defines itself.

    A subclass also derives from the library's wrapper, only so that ``isinstance`` accepts it.
    """

    env: Any = None
    """The next layer: the user's env, or a view of it."""
    _nbviz_env: Any = None
    """The user's env."""
    _nbviz_tap: Any = None

    def __init__(self, env: object, user_env: object, tap: object) -> None:
        self.env = env
        self._nbviz_env = user_env
        self._nbviz_tap = tap

    def __init_subclass__(cls) -> None:
        """What the library's wrapper defines would be found before ``__getattr__`` is asked."""
        super().__init_subclass__()
        for name in dir(cls):
            if not (name.startswith("__") or _is_own(cls, name)):
                setattr(cls, name, property(attrgetter(f"_nbviz_env.{name}")))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._nbviz_env, name)

    def __setattr__(self, name: str, value: object) -> None:
        if _is_own(type(self), name):
            object.__setattr__(self, name, value)
        else:
            setattr(self._nbviz_env, name, value)

    def __delattr__(self, name: str) -> None:
        if _is_own(type(self), name):
            object.__delattr__(self, name)
        else:
            delattr(self._nbviz_env, name)

    def __dir__(self) -> list[str]:
        return dir(self._nbviz_env)

    def __repr__(self) -> str:
        return repr(self._nbviz_env)

    def __str__(self) -> str:
        return str(self._nbviz_env)

    def __deepcopy__(self, memo: dict[int, object]) -> object:
        """A copy, such as a planner steps, is the plain env."""
        return copy.deepcopy(self._nbviz_env, memo)

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        warn_if_spawning()
        return getitem, ([self._nbviz_env], 0)


def unwatched(env: object) -> object:
    return env._nbviz_env if isinstance(env, Proxy) else env  # noqa: SLF001


def seed_and_options(args: tuple[object, ...], kwargs: dict[str, object]) -> tuple[Any, Any]:
    """Those among the arguments of a ``reset``."""
    given = dict(zip(("seed", "options"), args, strict=False)) | kwargs
    return given.get("seed"), given.get("options")


def _is_own(kind: type, name: str) -> bool:
    """Whether one of nbviz's classes defines the name, other than to pass it on."""
    defined = (vars(one) for one in kind.__mro__ if issubclass(one, Proxy))
    return any(name in names and not isinstance(names[name], property) for names in defined)
