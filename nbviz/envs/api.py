"""Gymnasium's API: its types, and checking that an env keeps to it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import gymnasium as gym
from gymnasium.vector import AutoresetMode, VectorEnv

from nbviz.core import checks
from nbviz.envs import views
from nbviz.envs.library import Env
from nbviz.envs.library import Transparent as Transparent
from nbviz.envs.registry import library_of, packages_of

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


def checked_reset(env: Env, **given: Any) -> tuple[Any, dict[str, Any]]:
    """``reset``, with a word on the old gym API where that is what the env has."""
    fix = "Gymnasium's is reset(self, *, seed=None, options=None), and returns observation, info."
    try:
        result = env.reset(**given)
    except TypeError as error:
        if "unexpected keyword argument" not in str(error):
            raise
        raise TypeError(f"{error}, as in the old gym API. {fix}") from error
    if not (isinstance(result, tuple | list) and len(result) == 2 and hasattr(result[1], "items")):
        raise TypeError(f"reset() returned no info, as in the old gym API. {fix}")
    return result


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
