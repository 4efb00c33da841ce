"""Making a registered env so that it gives frames."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from nbviz.envs.library import Env


def make_env(spec: str | EnvSpec, **kwargs: Any) -> Env:
    """Make an env with ``rgb_array`` rendering, or ``ansi`` where that is all there is."""
    found = gym.registry.get(spec) if isinstance(spec, str) else spec
    if found is None:  # Gymnasium completes a short id, or explains what is wrong with it.
        with gym.make(spec, **kwargs) as probe:
            found = probe.spec
        if found is None:
            raise ValueError(f"{spec!r} names no registered env. Pass the env itself.")
    creator = creator_of(found)
    if isinstance(getattr(creator, "metadata", None), dict):
        mode = drawing_mode(creator)
    else:  # A function makes this env, so only an instance can tell.
        with gym.make(found, **kwargs) as probe:
            mode = drawing_mode(probe)
    if not takes_render_mode(creator):
        env = gym.make(found, **kwargs)
        if mode and env.render_mode is None:
            vars(env.unwrapped)["render_mode"] = mode
        return env
    if mode or found.kwargs.get("render_mode"):
        kwargs["render_mode"] = mode
    return gym.make(found, **kwargs)


def creator_of(spec: EnvSpec) -> Any:
    """The class or function that a spec names; ``None`` in a placeholder."""
    creator = spec.entry_point
    if isinstance(creator, str):
        return load_env_creator(creator) if ":" in creator else None
    return creator


def takes_render_mode(creator: Callable[..., object]) -> bool:
    if getattr(creator, "__init__", None) is object.__init__:
        return False
    parameters = inspect.signature(creator).parameters.values()
    return any(one.name == "render_mode" or one.kind is one.VAR_KEYWORD for one in parameters)


def drawing_mode(env: object) -> str | None:
    """A render mode that would give frames, if the env or its class has one."""
    stated = getattr(env, "metadata", None)
    modes = (stated.get("render_modes") or ()) if isinstance(stated, Mapping) else ()
    return next((mode for mode in ("rgb_array", "ansi") if mode in modes), None)


def renders_unannounced(env: object) -> bool:
    """Whether a Gymnasium env has a ``render`` of its own, and its metadata lists no modes."""
    if not isinstance(env, gym.Env) or type(env).render is gym.Env.render:
        return False
    return isinstance(env.metadata, Mapping) and not env.metadata.get("render_modes")
