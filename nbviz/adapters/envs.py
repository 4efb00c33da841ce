"""Checking and making envs, and looking through their wrappers."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import gymnasium as gym
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

Env: TypeAlias = "gym.Env[Any, Any]"
AnyEnv: TypeAlias = "gym.Env[Any, Any] | VectorEnv[Any, Any, Any]"
EnvSource: TypeAlias = "str | AnyEnv | Callable[[], AnyEnv]"

DEFAULT_STEP_CAP = 1_000
"""Where an episode is cut off if neither the env nor the caller sets a limit."""

RECORDING = {"Monitor", "RecordVideo", "RecordEpisodeStatistics", "HumanRendering"}
"""Wrappers that change nothing, and whose copies would write over the original's files."""
REWARD_CHANGING = (
    gym.RewardWrapper,
    wrappers.NormalizeReward,
    gym.vector.VectorRewardWrapper,
    wrappers.vector.NormalizeReward,
)


class Transparent:
    """Marks nbviz's own wrappers, which change nothing and so can be looked through."""

    env: Any


def is_sb3(thing: Any) -> bool:
    """Whether this is a Stable-Baselines3 model or ``VecEnv``, without importing that library."""
    return "stable_baselines3" in _homes(thing) and not isinstance(thing, gym.Env)


def _homes(thing: Any) -> set[str]:
    return {base.__module__.partition(".")[0] for base in type(thing).__mro__}


def check_env(env: Any) -> None:
    """Refuse anything but a Gymnasium env or vector env."""
    if isinstance(env, gym.Env | VectorEnv):
        return
    if isinstance(env, type):
        raise TypeError(f"The env is the class {env.__name__}. Write {env.__name__}(...).")
    if isinstance(env, str):
        raise TypeError(f"This needs an env, not its id. Write gymnasium.make({env!r}).")
    if "gym" in _homes(env):
        raise TypeError(
            "This env is from the old gym package, and nbviz needs Gymnasium's API. Write "
            "`import gymnasium as gym`, or wrap it in shimmy.GymV21CompatibilityV0(env=env)."
        )
    if is_sb3(env):
        raise TypeError(
            f"{type(env).__name__} is a Stable-Baselines3 VecEnv, and this needs a Gymnasium env "
            "or its id. To watch training, use nbviz.train(model, ...) or SB3Callback(run)."
        )
    raise TypeError(
        f"{type(env).__name__} is not a Gymnasium env. Subclass gymnasium.Env (an old gym env "
        "must be ported), or report to the run with run.advance() and run.log_episode()."
    )


def five(result: Any) -> Any:
    """What ``step`` returned, if that is Gymnasium's five values."""
    if len(result) != 5:
        raise TypeError(
            f"step() returned {len(result)} values, as in the old gym API. Gymnasium's returns "
            "five: observation, reward, terminated, truncated, info."
        ) from None
    return result


def start(env: Env, seed: int) -> tuple[Any, dict[str, Any]]:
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


def resolve(source: EnvSource) -> tuple[Any, bool]:
    """The env that an id, a factory or an env stands for, and whether it was made here."""
    if isinstance(source, str):
        return make(source), True
    made = callable(source) and not isinstance(source, gym.Env | VectorEnv)
    env = source() if made else source  # type: ignore[operator]
    if is_sb3(env):
        from nbviz.adapters import sb3_envs

        return sb3_envs.single(env), made
    check_env(env)
    while isinstance(env, Transparent):
        env = env.env
    return env, made


def make(spec: str | EnvSpec, **kwargs: Any) -> Env:
    """Make an env with ``rgb_array`` rendering, or ``ansi`` where that is all there is."""
    found = gym.registry.get(spec) if isinstance(spec, str) else spec
    if found is None:  # Gymnasium completes a short id, or explains what is wrong with it.
        with gym.make(spec, **kwargs) as probe:
            found = probe.spec
        if found is None:
            raise ValueError(f"{spec!r} names no registered env. Pass the env itself.")
    creator: Any = found.entry_point
    if isinstance(creator, str):
        creator = load_env_creator(creator)
    if isinstance(getattr(creator, "metadata", None), dict):
        modes = creator.metadata.get("render_modes") or ()
    else:  # A function makes this env, so only an instance can tell.
        with gym.make(found, **kwargs) as probe:
            modes = probe.metadata.get("render_modes") or ()
    mode = next((mode for mode in ("rgb_array", "ansi") if mode in modes), None)
    if mode or found.kwargs.get("render_mode"):
        kwargs["render_mode"] = mode
    return gym.make(found, **kwargs)


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, then the env itself."""
    yield env
    while isinstance(env, gym.Wrapper | VectorWrapper) or "venv" in getattr(env, "__dict__", ()):
        env = env.env if isinstance(env, gym.Wrapper | VectorWrapper) else env.venv
        yield env


def members(env: Any) -> Iterator[Any]:
    """``layers``, followed by those of each sub-env that lives in this process."""
    *_, base = chain = list(layers(env))
    yield from chain
    for single in () if isinstance(base, gym.Env) else vars(base).get("envs", ()):
        yield from layers(single)


def overlap(first: Any, second: Any) -> bool:
    """Whether stepping one env would step the other, or a part of it."""
    return not set(map(id, members(first))).isdisjoint(map(id, members(second)))


def reward_changer(env: Any) -> str | None:
    """The name of a wrapper that changes the env's rewards, if there is one."""
    names = [type(layer).__name__ for layer in members(env) if isinstance(layer, REWARD_CHANGING)]
    if isinstance(env.unwrapped, gym.vector.AsyncVectorEnv):
        # Of sub-envs in other processes, only the wrappers' names can safely be asked for.
        names += re.findall(r"<(\w*Reward\w*)<", env.unwrapped.call("__repr__")[0])
    return next(iter(names), None)


def step_limit(env: Any) -> int | None:
    """The env's own cap on an episode's length."""
    for layer in members(env):
        if isinstance(layer, wrappers.TimeLimit):
            return int(layer._max_episode_steps)
    base = env.unwrapped
    if isinstance(base, gym.vector.AsyncVectorEnv):
        spec = base.get_attr("spec")[0]
        return spec.max_episode_steps if spec else None
    if isinstance(base, VectorEnv):
        return getattr(base, "max_episode_steps", None)
    return None


def autoreset_mode(env: Any) -> AutoresetMode:
    # The attribute comes first, because Gymnasium 1.3 shares ``metadata`` between instances.
    mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
    return AutoresetMode(mode or AutoresetMode.NEXT_STEP)


def spaces_of(env: Any) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """The observation and action spaces of one env, or of one sub-env."""
    if isinstance(env, VectorEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space
