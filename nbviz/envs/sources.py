"""From what a user names as an env to one that can be played."""

from __future__ import annotations

from typing import Any, NamedTuple

from nbviz.envs import closing, views
from nbviz.envs.adapters import copy_env, is_env
from nbviz.envs.api import EnvSource, Transparent, check_env
from nbviz.envs.library import Env
from nbviz.envs.making import make_env
from nbviz.envs.registry import library_of


class Resolved(NamedTuple):
    """A Gymnasium env or vector env.

    Attributes:
        given: The user's env, or what their id or factory made. It may be another library's.
        made: Whether ``given`` came from an id or a factory.
        copied: Whether ``env`` is a copy by value.
    """

    env: Any
    given: Any
    made: bool
    copied: bool

    def close(self) -> None:
        """Let go of what nbviz made, and leave the user's own env as it is."""
        if self.copied:
            closing.release(self.env)
        elif self.made:
            closing.close(self.env)


def resolve(source: EnvSource) -> Resolved:
    env: Any
    if isinstance(source, str):
        env = make_env(source)
        return Resolved(env, env, made=True, copied=False)
    made = callable(source) and not is_env(source)
    env = given = source() if made else source  # type: ignore[operator]
    library = library_of(given)
    if library.env_adapter(given) is not None:
        env, copied = library.playable(given)
        return Resolved(env, given, made, copied)
    check_env(env)
    while isinstance(env, Transparent):
        env = env.env
    env = views.view_of(env) or env
    return Resolved(env, given, made, copied=isinstance(source, Copier))


class Copier:
    """Marks a factory whose envs are copies by value."""

    def __init__(self, env: object) -> None:
        """Raises ``ValueError``, with the cause alone, where the env cannot be copied."""
        self._copier = copy_env(env)

    def __call__(self) -> Env:
        return self._copier()
