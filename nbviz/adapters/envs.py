"""Checking and making Gymnasium envs, and looking through their wrappers."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol, TypeAlias

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import AutoresetMode, VectorEnv

from nbviz.adapters import views
from nbviz.adapters.protocols import Env
from nbviz.adapters.registry import library_of, packages_of
from nbviz.core import checks

AnyEnv: TypeAlias = "gym.Env[Any, Any] | VectorEnv[Any, Any, Any]"


class Steppable(Protocol):
    """An env of any library, or of none."""

    @property
    def reset(self) -> Callable[..., Any]: ...

    @property
    def step(self) -> Callable[..., Any]: ...


EnvSource: TypeAlias = "str | AnyEnv | Steppable | Callable[[], AnyEnv | Steppable]"

FILMING = {"RecordVideo", "HumanRendering", "RenderCollection"}
"""Wrappers that only show or keep frames. Copies leave them out."""
RECORDING = {"Monitor", "RecordEpisodeStatistics", *FILMING}
"""Wrappers that change nothing."""


class Transparent:
    """Marks nbviz's own wrappers, which change nothing and so can be looked through."""

    env: Any


def check_env(env: object) -> None:
    """Refuse anything but a Gymnasium env or vector env, or what can be seen as one."""
    if isinstance(env, gym.Env | VectorEnv) or views.needs_view(env):
        return
    if isinstance(env, type):
        raise TypeError(f"The env is the class {env.__name__}. Write {env.__name__}(...).")
    if isinstance(env, str):
        raise TypeError(f"This needs an env, not its id. Write gymnasium.make({env!r}).")
    if "gym" in packages_of(type(env)):
        raise TypeError(
            "This env is from the old gym package, and nbviz needs Gymnasium's API. Write "
            "`import gymnasium as gym`, or wrap it in shimmy.GymV21CompatibilityV0(env=env)."
        )
    raise TypeError(
        library_of(env).advice(env)
        or f"{type(env).__name__} is not a Gymnasium env: that is one env with reset(seed=...) and "
        "step(action). Report any other simulator with run.advance() and run.log_episodes()."
    )


def checked_step(result: Any) -> Any:
    """What ``step`` returned, if that is Gymnasium's five values."""
    if len(result) != 5:
        raise TypeError(
            f"step() returned {len(result)} values, as in the old gym API. Gymnasium's returns "
            "five: observation, reward, terminated, truncated, info."
        ) from None
    return result


def checked_reset(env: Env, seed: int) -> tuple[Any, dict[str, Any]]:
    """``reset``, with a word on the old gym API where that is what the env has."""
    cure = "Gymnasium's is reset(self, *, seed=None, options=None), and returns observation, info."
    try:
        result = env.reset(seed=seed)
    except TypeError as error:
        if "unexpected keyword argument" not in str(error):
            raise
        raise TypeError(f"{error}, as in the old gym API. {cure}") from error
    if not (isinstance(result, tuple | list) and len(result) == 2 and hasattr(result[1], "items")):
        raise TypeError(f"reset() returned no info, as in the old gym API. {cure}")
    return result


def make(spec: str | EnvSpec, **kwargs: Any) -> Env:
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


def drawing_mode(env: AnyEnv) -> str | None:
    """A render mode that would give frames, if the env or its class has one."""
    stated = getattr(env, "metadata", None)
    modes = (stated.get("render_modes") or ()) if isinstance(stated, Mapping) else ()
    return next((mode for mode in ("rgb_array", "ansi") if mode in modes), None)


def layers(env: object) -> Iterator[Any]:
    """The wrappers from the outside in, then the env itself."""
    return views.layers(env)


def autoreset_mode(env: AnyEnv) -> AutoresetMode:
    # The attribute comes first, because Gymnasium 1.3 shares ``metadata`` between instances.
    mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
    if mode is None:
        checks.warn(
            f"{type(env.unwrapped).__name__} states no autoreset mode, so the step after an "
            "episode's end is taken for a reset, and is not counted. If it resets within the last "
            'step, as gymnax does, first set env.metadata = {"autoreset_mode": "SameStep"}; '
            'otherwise "NextStep".'
        )
    return AutoresetMode(mode or AutoresetMode.NEXT_STEP)


def spaces_of(env: Any) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """The observation and action spaces of one env, or of one sub-env."""
    if isinstance(env, VectorEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space
