"""A single env with its wrappers, kept by value, from which copies are made."""

from __future__ import annotations

import copy
import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.utils import EzPickle

from nbviz.core.random_state import isolated
from nbviz.envs import frames
from nbviz.envs.api import FILMING, Transparent
from nbviz.envs.deep_copy import Survey, deep_copy, obstacle
from nbviz.envs.library import Env
from nbviz.envs.making import creator_of, drawing_mode, takes_render_mode
from nbviz.envs.registry import library_of
from nbviz.envs.views import layers

_FOR_RENDERING = re.compile(r"render|viewer|window|screen|display|canvas|_ezpickle_|(^|_)gui")
"""Attributes that a constructor sets from the render mode."""
_PICKLING = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__deepcopy__")


class _Placeholder(gym.Env[Any, Any]):
    """Stands where the env itself, or an attribute that only its constructor can make, will go."""


class Snapshot:
    """Call it for a copy. It holds no handle on the original, and cloudpickle can send it.

    A copy has all of the env's attributes by value. The constructor runs again only for those that
    cannot be copied (Atari's emulator, Box2D's world), or to set a render mode.

    Attributes:
        bytes: Roughly what a copy takes.
    """

    _mode: str | None
    _untried_mode: bool

    def __init__(self, env: Env) -> None:
        try:
            with isolated():  # A constructor may draw random numbers.
                self._take(env)
                if self._untried_mode and not _renders(self()):
                    self._mode = None
        except Exception as error:
            raise ValueError(f"it cannot be copied ({error})") from error

    def __call__(self) -> Env:
        base = self._construct()
        made = dict(vars(base))
        memo = {id(self._base): base}
        memo |= {
            id(placeholder): made.get(name) for name, placeholder in self._placeholders.items()
        }
        state, env = deep_copy(self._parts, memo, [self._base, *layers(self._parts[1])])
        for name, value in state.items():
            if not (value is None and self._fills_gaps and name in made):
                _set(base, name, value)
            # The constructor may hand the mode on to a simulator, which has come by value.
            if self._fills_gaps and _has_mode(value) and _has_mode(made.get(name)):
                value.render_mode = made[name].render_mode
        # What the constructor made may point at what was just replaced, as MuJoCo's renderer does.
        replaced = {
            id(made[k]): state[k] for k in made.keys() & state.keys() if _is_object(made[k])
        }
        for kept in (made[name] for name in self._placeholders.keys() & made.keys()):
            own = getattr(kept, "__dict__", {})
            own.update({k: replaced[id(v)] for k, v in own.items() if id(v) in replaced})
        if getattr(base, "render_mode", None) != self._mode:
            vars(base)["render_mode"] = self._mode
        copied: Env = env
        return copied

    def _take(self, env: Env) -> None:
        *wrappers, base = chain = list(layers(env))
        mode = getattr(base, "render_mode", None)
        self._mode = mode if frames.renders(mode) else drawing_mode(base)
        self._base = _Placeholder()
        memo: dict[int, Any] = {id(base): self._base}
        inner: Any = self._base
        shells = []
        for wrapper in reversed(wrappers):
            if not (isinstance(wrapper, Transparent) or type(wrapper).__name__ in FILMING):
                inner = object.__new__(type(wrapper))
                own = vars(wrapper) | library_of(wrapper).left_out_of_copies(wrapper)
                shells.append((inner, own | {"_cached_spec": None}))
            memo[id(wrapper)] = inner
        state = self._choose_constructor(base, memo, new_mode=self._mode != mode)
        wanted = (state, [own for _, own in shells])
        survey = Survey(dict(memo))
        survey.dump(wanted)
        self.bytes = survey.bytes
        state, attributes = deep_copy(wanted, memo, chain)
        for (shell, _), own in zip(shells, attributes, strict=True):
            vars(shell).update(own)
        self._parts = (state, inner)

    def _choose_constructor(
        self, base: Env, memo: dict[int, Any], *, new_mode: bool
    ) -> dict[str, Any]:
        """Returns the attributes to set on what it makes."""
        self._placeholders: dict[str, _Placeholder] = {}
        self._construct: Callable[[], Any]
        self._fills_gaps, self._untried_mode = False, new_mode and self._mode is not None
        if _pickles_its_own_way(base) and obstacle(base, {}) is None:
            self._construct = partial(_copy_of, deep_copy(base, {}, [base]))
            return {}
        state = _attributes(base)
        obstacles = {name: why for name, v in state.items() if (why := obstacle(v, memo))}
        recipe = _recipe(base, self._mode) if obstacles or new_mode else None
        if recipe is None:
            if obstacles:
                raise TypeError("its attribute {}: {}".format(*next(iter(obstacles.items()))))
            self._construct = partial(object.__new__, type(base))
            return state
        self._construct, self._fills_gaps = recipe, new_mode
        self._untried_mode = False
        for name, value in state.items():
            if name in obstacles or (new_mode and _FOR_RENDERING.search(name)):
                self._placeholders[name] = _Placeholder()
                if _is_object(value):
                    memo[id(value)] = self._placeholders[name]
        if new_mode and (spec := _spec(base)) is not None and "render_mode" in spec.kwargs:
            state["spec"] = copy.copy(spec)
            state["spec"].kwargs = spec.kwargs | {"render_mode": self._mode}
        return {name: value for name, value in state.items() if name not in self._placeholders}


def _recipe(base: Env, mode: str | None) -> Callable[[], Any] | None:
    """A call that constructs this env again, in the render mode if it takes one."""
    spec, kind = _spec(base), type(base)
    options: list[tuple[Any, tuple[Any, ...], dict[str, Any]]] = []
    creator = spec and creator_of(spec)
    if spec and creator and (creator is kind or not isinstance(creator, type)):
        options.append((creator, (), spec.kwargs))
    if isinstance(base, EzPickle):
        options.append((kind, vars(base)["_ezpickle_args"], vars(base)["_ezpickle_kwargs"]))
    for creator, args, kwargs in options:
        try:
            bound = inspect.signature(creator).bind(*args, **kwargs)
        except TypeError:  # A subclass has other arguments than those that its parent noted.
            continue
        if "render_mode" in bound.signature.parameters:
            bound.arguments["render_mode"] = mode
        kwargs = bound.kwargs
        if "render_mode" not in bound.arguments and takes_render_mode(creator):
            kwargs |= {"render_mode": mode} if mode or "render_mode" in kwargs else {}
        return partial(_construct, creator, bound.args, kwargs)
    return None


def _spec(base: object) -> gym.envs.registration.EnvSpec | None:
    return base.spec if isinstance(base, gym.Env) else None


def _construct(creator: Callable[..., Env], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Env:
    made = creator(*args, **kwargs)
    return getattr(made, "unwrapped", made)


def _copy_of(base: Env) -> Env:
    return deep_copy(base, {}, [base])


def _pickles_its_own_way(base: Env) -> bool:
    """``EzPickle`` does not count, since it keeps nothing but the constructor's arguments."""
    kinds = [kind for kind in type(base).__mro__ if kind not in (object, EzPickle)]
    return any(name in vars(kind) for kind in kinds for name in _PICKLING)


def _attributes(base: object) -> dict[str, Any]:
    state: Any = object.__getstate__(base)
    parts = state if isinstance(state, tuple) else (state,)  # A pair where the class has slots.
    return {name: value for part in parts for name, value in (part or {}).items()}


def _set(base: object, name: str, value: object) -> None:
    if inspect.ismemberdescriptor(getattr(type(base), name, None)):
        setattr(base, name, value)
    else:
        vars(base)[name] = value


def _has_mode(part: object) -> bool:
    return not isinstance(part, type) and "render_mode" in getattr(part, "__dict__", ())


def _is_object(value: object) -> bool:
    """Whether holding the same one means anything: Python shares small values freely."""
    return not isinstance(value, int | float | str | bytes | tuple | None)


def _renders(env: Env) -> bool:
    """A class may set its rendering up in its constructor, which was given no mode."""
    try:
        env.reset(seed=0)
        frames.render(env)
    except Exception:
        return False
    return True
