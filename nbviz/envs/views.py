"""Envs that are not Gymnasium's, seen as if they were."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from nbviz.core.protocols import Policy
from nbviz.envs.registry import library_of


class View(gym.Env[Any, Any]):
    """A single Gymnasium env that steps ``env``. A subclass sets the spaces and does the stepping.

    It is one more layer around ``env``, so it is copied, checked and replayed as any wrapper is.
    What it lacks, such as a render mode, it takes from the innermost layer.
    """

    def __init__(self, env: Any) -> None:
        self.env = env

    def watched(self, run: Any, reader: Any) -> Any:
        """What ``run.watch`` returns, given a ``Reporter``. With ``None`` it watches the view."""
        return None

    def policy(self, policy: Any, *, deterministic: bool) -> Policy | None:
        """The user's policy as one for this view. ``None`` leaves that to the usual rules."""
        return None

    def means(self, episodes: int) -> dict[str, float]:
        """Numbers to log beside an evaluation's return, over the episodes just played."""
        return {}

    def observation_wrappers(self) -> tuple[str, ...]:
        """The names of the library's own wrappers that change what the policy sees."""
        return ()

    @property
    def space_of_a_step(self) -> gym.Space[Any]:
        """That of the numbers in one observation, for naming them."""
        return self.observation_space

    @property
    def innermost(self) -> Any:
        *_, base = layers(self.env)
        return base

    @property
    def metadata(self) -> dict[str, Any]:  # type: ignore[override]
        stated = getattr(self.innermost, "metadata", None)
        return stated if isinstance(stated, dict) else {}

    @property
    def render_mode(self) -> str | None:  # type: ignore[override]
        """A class with ``render`` and no notion of modes is taken to return its picture."""
        base = self.innermost
        mode: str | None = getattr(base, "render_mode", "")
        if mode != "":
            return mode
        return "rgb_array" if _takes(getattr(base, "render", None)) else None

    @property
    def spec(self) -> Any:  # type: ignore[override]
        base = self.innermost
        return base.spec if isinstance(base, gym.Env) else None

    @property
    def np_random(self) -> np.random.Generator:
        own = getattr(self.innermost, "np_random", None)
        return own if isinstance(own, np.random.Generator) else super().np_random

    @np_random.setter
    def np_random(self, value: np.random.Generator) -> None:
        # In place, since parts of the env may hold the same generator.
        self.np_random.bit_generator.state = value.bit_generator.state

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        if callable(close := getattr(self.env, "close", None)):
            close()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "env" not in vars(self):
            raise AttributeError(name)
        return getattr(self.innermost, name)


class UnknownSpace(gym.Space[Any]):
    """Stands for a space that an env does not state. Whatever a policy returns is passed on."""

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def contains(self, x: object) -> bool:
        return True

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        raise TypeError("This env has no action_space to sample from. Give it a Gymnasium space.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UnknownSpace)

    def __repr__(self) -> str:
        return "an env with no Gymnasium space (give it observation_space and action_space)"


class PlainView(View):
    """An object of any class that has Gymnasium's ``reset`` and ``step``."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.observation_space = _space(getattr(env, "observation_space", None))
        self.action_space = _space(getattr(env, "action_space", None))

    @staticmethod
    def fits(thing: object) -> bool:
        """A batch of envs does not: its rewards would be taken for those of one."""
        step, reset = getattr(thing, "step", None), getattr(thing, "reset", None)
        if isinstance(thing, type) or not _takes(step, None):
            return False
        if any(getattr(thing, name, None) is not None for name in ("num_envs", "env_num")):
            return False
        return _takes(reset) or _takes(reset, seed=None)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        given: dict[str, Any] = {} if options is None else {"options": options}
        if not _takes(self.env.reset) or (seed is not None and _takes(self.env.reset, seed=seed)):
            given["seed"] = seed
        result = self.env.reset(**given)
        if not (isinstance(result, tuple | list) and len(result) == 2 and _is_info(result[1])):
            raise TypeError(
                f"{type(self.env).__name__}.reset() returned no info, as in the old gym API. "
                "Gymnasium's returns observation, info."
            )
        return result

    def step(self, action: object) -> Any:
        result = self.env.step(action)
        if len(result) == 5 and type(result[2]) is not bool and not _is_one_flag(result[2]):
            raise TypeError(
                f"{type(self.env).__name__}.step() ended with {result[2]!r:.40}, so it is several "
                "envs or agents, not one. Subclass gymnasium.vector.VectorEnv or "
                "pettingzoo.ParallelEnv, or report to the run with run.log_episodes()."
            )
        return result


def view_of(thing: object) -> View | None:
    """``None`` for Gymnasium's own envs, and for what is no env."""
    if isinstance(thing, gym.Env | gym.vector.VectorEnv) or not needs_view(thing):
        return None
    library = library_of(thing)
    view: View = library.view(thing) if library.has_view(thing) else PlainView(thing)
    return view


def means_of(env: object, episodes: int) -> dict[str, float]:
    view = view_in(env)
    return view.means(episodes) if view else {}


def view_in(env: object) -> View | None:
    return next((layer for layer in layers(env) if isinstance(layer, View)), None)


def changers_in(env: object) -> tuple[str, ...]:
    """Other libraries' wrappers of observations, anywhere in this env."""
    found = (layer for layer in layers(env) if isinstance(layer, View))
    return tuple(name for view in found for name in view.observation_wrappers())


def needs_view(thing: object) -> bool:
    library = library_of(thing)
    if isinstance(thing, gym.Env | gym.vector.VectorEnv) or library.env_adapter(thing):
        return False
    old_gym = any(kind.__module__.startswith("gym.") for kind in type(thing).__mro__)
    return library.has_view(thing) or (not old_gym and PlainView.fits(thing))


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, then the env itself."""
    while env is not None:
        yield env
        if isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
            env = env.env
        elif isinstance(env, View):  # An object with slots alone is copied as a part of its view.
            env = env.env if hasattr(env.env, "__dict__") else None
        else:
            env = None if isinstance(env, gym.Env) else library_of(env).inner(env)


def own_attribute(layer: object, name: str) -> Any:
    """``None`` if only a layer inside has it. After ``vars``, Python would step the env slower."""
    try:
        return object.__getattribute__(layer, name)
    except AttributeError:
        return None


def _takes(function: Any, *args: object, **kwargs: object) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    except ValueError:  # A compiled method may have no signature.
        pass
    return True


def _space(stated: object) -> gym.Space[Any]:
    return stated if isinstance(stated, gym.Space) else UnknownSpace()


def _is_info(thing: object) -> bool:
    return hasattr(thing, "items")


def _is_one_flag(ended: object) -> bool:
    several = isinstance(ended, dict | list | tuple)
    return not several and np.prod(getattr(ended, "shape", ())) == 1
