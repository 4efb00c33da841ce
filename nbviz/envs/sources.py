"""From what a user names as an env to a Gymnasium env."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import closing
from typing import Any

import gymnasium as gym

from nbviz.core.envinfo import EnvInfo
from nbviz.envs import views
from nbviz.envs.adapters import is_env
from nbviz.envs.api import AnyEnv, EnvSource, check_env
from nbviz.envs.library import Env, Transparent
from nbviz.envs.making import make_env
from nbviz.envs.registry import library_of
from nbviz.envs.sandbox import Sandbox


def is_factory(source: object) -> bool:
    return callable(source) and not is_env(source)


def make(source: EnvSource) -> Any:
    """What an id or a factory makes; or the env itself. It may be another library's."""
    if isinstance(source, str):
        return make_env(source)
    return source() if is_factory(source) else source  # type: ignore[operator]


def playable(given: Any) -> Any:
    """The Gymnasium env or vector env that steps this one, without a run's watching."""
    library = library_of(given)
    if library.env_adapter(given) is not None:
        return library.playable(given)
    check_env(given)
    while isinstance(given, Transparent):
        given = given.env
    return views.view_of(given) or given


def release(env: AnyEnv) -> None:
    """Free what rendering has taken. A copy gets no more than this: it may share a simulator."""
    *_, base = views.layers(env)
    library_of(base).release(base)


def close(env: AnyEnv) -> None:
    """Close an env that nbviz has had made, and leave the windows of the user's own open."""
    release(env)
    with closing(Sandbox(files=False)) as sandbox, sandbox:
        env.close()


def from_folder(info: EnvInfo, fix: str) -> Callable[[], Env]:
    """A folder may be untrusted, so what it names must be registered, and import nothing.

    ``fix`` ends the message of each ``ValueError``.
    """
    cause = None
    if info.id is None or not info.plain:
        cause = "an id and plain arguments do not describe it"
    elif ":" in info.id or info.id not in gym.registry:
        cause = f"{info.id!r:.80} is not in Gymnasium's registry (import its package first)"
    elif ":" in json.dumps(info.kwargs, separators=(",", "=")):  # Some envs take another's id.
        cause = "an argument holds a colon, as the name of a module to import does"
    if cause:
        raise ValueError(f"The run's env cannot be made from its folder: {cause}. {fix}")

    def make_stored() -> Env:
        kwargs = {name: value for name, value in info.kwargs.items() if name != "render_mode"}
        try:
            return make_env(str(info.id), max_episode_steps=info.max_episode_steps, **kwargs)
        except Exception as error:
            raise ValueError(f"Making the run's {info.id} failed ({error}). {fix}") from error

    return make_stored
