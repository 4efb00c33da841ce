"""The settings that can be read off an agent and its env."""

from __future__ import annotations

import inspect
from contextlib import suppress
from numbers import Real
from typing import Any

import gymnasium as gym

from nbviz.core.config import Config, as_config
from nbviz.envs.adapters import adapter_for
from nbviz.envs.registry import library_of

_ARGUMENTS = "_arguments"


def keep_arguments(agent: object, arguments: dict[str, Any]) -> None:
    """Note a constructor's ``locals()``, for an agent that keeps them under other names."""
    given = {name: value for name, value in arguments.items() if name not in ("self", "env")}
    vars(agent)[_ARGUMENTS] = as_config(given)


def agent_settings(agent: Any) -> Config:
    """The algorithm, the env, and each constructor argument whose value can be found."""
    if (library := library_of(agent)).is_model(agent):
        return library.settings(agent)
    own = getattr(agent, "__dict__", {})
    found: Config = dict(own.get(_ARGUMENTS, {}))
    for name in [*found, *argument_names(type(agent))]:
        if isinstance(own.get(name), Real | str) and name != "env":
            found[name] = own[name]
    return {"algorithm": type(agent).__name__, **env_settings(agent.env), **found}


def argument_names(kind: type[Any]) -> list[str]:
    try:
        return list(inspect.signature(kind).parameters)
    except (TypeError, ValueError):
        return []


def env_settings(env: Any) -> Config:
    """``env``, and as ``env_kwargs`` whatever ``gym.make`` was given beyond the id."""
    with suppress(Exception):  # Settings are never worth a training, and any env may be asked.
        adapter = adapter_for(env)
        return adapter.ask(_named) if adapter.size else _named(env)
    return {}


def _named(env: Any) -> Config:
    """This may run in a worker process."""
    base = env.unwrapped
    spec = getattr(base, "spec", None)
    if spec is None:
        return {"env": type(base).__name__}
    usual = as_config(gym.registry[spec.id].kwargs) if spec.id in gym.registry else {}
    kwargs = {
        name: value
        for name, value in as_config(spec.kwargs).items()
        if name not in ("render_mode", "num_envs", "vectorization_mode")
        and (name not in usual or usual[name] != value)
    }
    return {"env": spec.id, **({"env_kwargs": kwargs} if kwargs else {})}
