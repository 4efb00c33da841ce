"""A single env with its wrappers, kept by value, from which copies are made."""

from __future__ import annotations

import copy
import inspect
import io
import math
import re
from collections.abc import Callable, Collection
from contextlib import closing, redirect_stdout
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.utils import EzPickle

from nbviz.core.random_state import isolated
from nbviz.envs import frames
from nbviz.envs.api import FILMING, Transparent
from nbviz.envs.connections import ConnectedError, refuse_connections
from nbviz.envs.copier import Copier, Memo, attributes, generator_types, set_attribute
from nbviz.envs.deep_copy import EnvCodeCopier, Survey, deep_copy, holds_font, obstacle
from nbviz.envs.hooks import without_hooks
from nbviz.envs.library import Env
from nbviz.envs.making import creator_of, drawing_mode, renders_unannounced, takes_render_mode
from nbviz.envs.registry import library_of, packages_of
from nbviz.envs.sandbox import Sandbox
from nbviz.envs.user_code import Twin, is_users, original
from nbviz.envs.views import layers

FOR_RENDERING = re.compile(r"render|viewer|window|screen|display|canvas|_ezpickle_|(^|_)gui")
"""Attributes that a constructor sets from the render mode."""
_NORMALISING = re.compile("normali[sz]|standardi[sz]", re.IGNORECASE)
STOCK_PACKAGES = ("gymnasium", "ale_py", "stable_baselines3")
_PICKLING = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__deepcopy__")


class _Placeholder(gym.Env[Any, Any]):
    """Stands where the env itself, or an attribute that only its constructor can make, will go."""


class Snapshot:
    """Call it, inside a ``Sandbox``, for a copy. cloudpickle can send it.

    A copy has all of the env's attributes by value, and so the variables of its classes and
    functions. The constructor runs again only for attributes that cannot be copied (Atari's
    emulator, Box2D's world), or to set a render mode.

    What prepares observations belongs to the policy, and may go on learning. So a copy has the
    present state of a wrapper whose name says that it normalises, and of what a
    ``TransformObservation``'s function refers to.

    Args:
        link_all: Link every part of the env to its copy, and not only its layers, variables and
            generators. That is right only while the original has not changed.
        most_bytes: Refuse a larger env, before anything of it is copied.

    Attributes:
        bytes: Roughly what a copy takes.
    """

    _mode: str | None
    _untried_mode: bool

    def __init__(self, env: Env, *, link_all: bool = False, most_bytes: float = math.inf) -> None:
        refuse_connections(*layers(env))
        try:
            # A constructor may draw random numbers.
            with isolated(), closing(Sandbox()) as sandbox, sandbox:
                self._take(env, most_bytes, link_all=link_all)
                if self._untried_mode and not _renders(self()):
                    self._mode = None
        except ConnectedError:
            raise
        except Exception as error:
            raise ValueError(f"it cannot be copied ({error})") from error

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pairs": [], "_learning": []}

    def __call__(self, links: Memo | None = None) -> Env:
        base = self._construct()
        made = attributes(base)
        memo = {id(self._base): base}
        memo |= {
            id(placeholder): made.get(name) for name, placeholder in self._placeholders.items()
        }
        state, env, kind = deep_copy(self._parts, EnvCodeCopier(memo))
        if isinstance(kind, Twin) and original(kind) is original(type(base)):
            base.__class__ = kind
        self._restore(base, state, made)
        links = {} if links is None else links
        links |= {id(part): memo[id(kept)] for part, kept in self._pairs if id(kept) in memo}
        for layer, names in self._learning:
            now = {name: value for name, value in vars(layer).items() if name in names}
            links[id(layer)].__dict__.update(Copier(dict(links)).copy(now))
        copied: Env = env
        return copied

    def _restore(self, base: Any, state: dict[str, Any], made: dict[str, Any]) -> None:
        """``made`` is what the constructor has set."""
        for name, value in state.items():
            if not (value is None and self._fills_gaps and name in made):
                set_attribute(base, name, value)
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
        if self._mode and renders_unannounced(base):
            vars(base)["metadata"] = {**base.metadata, "render_modes": [self._mode]}

    def _take(self, env: Env, most_bytes: float, *, link_all: bool) -> None:
        *wrappers, base = chain = list(layers(env))
        if isinstance(base, gym.Env):
            _ = base.np_random  # Else each copy would seed one of its own.
        mode = getattr(base, "render_mode", None)
        self._mode = mode if frames.renders(mode) else drawing_mode(base)
        if self._mode is None and renders_unannounced(base):
            self._mode = "rgb_array"
        self._base = _Placeholder()
        copier = EnvCodeCopier({id(base): self._base})
        inner: Any = self._base
        shells, kept = [], []
        for wrapper in reversed(wrappers):
            if not (isinstance(wrapper, Transparent) or type(wrapper).__name__ in FILMING):
                inner = object.__new__(copier.start(type(wrapper)))
                own = without_hooks(vars(wrapper)) | library_of(wrapper).left_out_of_copies(wrapper)
                shells.append((inner, own | {"_cached_spec": None}))
                kept.append(wrapper)
            copier.memo[id(wrapper)] = inner
        state = self._choose_constructor(base, copier.memo, new_mode=self._mode != mode)
        wanted = (state, [own for _, own in shells], type(base))
        survey = Survey(dict(copier.memo))
        survey.dump(wanted)
        if survey.bytes > most_bytes:
            raise ValueError(f"it holds over {most_bytes / 2**20:g} MB")
        state, own_attributes, kind = deep_copy(wanted, copier)
        self.bytes = survey.bytes + copier.bytes
        for (shell, _), own in zip(shells, own_attributes, strict=True):
            vars(shell).update(own)
        refuse_connections(*copier.met, depth=0)
        self._parts = (state, inner, kind)
        self._pairs = _pairs(chain, copier, link_all=link_all)
        self._learning = [(layer, names) for layer in kept if (names := _learned(layer))]
        has_users_code = any(is_users(code.__module__) for code in survey.code.values())
        self.is_stock = not has_users_code and all(map(_starts_anew, [*kept, base]))

    def _choose_constructor(self, base: Env, memo: Memo, *, new_mode: bool) -> dict[str, Any]:
        """Returns the attributes to set on what it makes."""
        self._placeholders: dict[str, _Placeholder] = {}
        self._construct: Callable[[], Any]
        self._fills_gaps, self._untried_mode = False, new_mode and self._mode is not None
        if _pickles_its_own_way(base) and obstacle(base, {}) is None:
            self._construct = partial(deep_copy, deep_copy(base))
            self.is_exact = False
            return {}
        state = attributes(base)
        obstacles = {name: why for name, v in state.items() if (why := obstacle(v, memo))}
        self.is_exact = not obstacles or _takes_no_settings(type(base))
        # A font can be shared, but only a new one can be had in another process.
        fonts = [k for k, v in state.items() if k not in obstacles and holds_font(v, memo)]
        recipe = _recipe(base, self._mode) if obstacles or new_mode else None
        if recipe is None and (obstacles or fonts) and _takes_no_settings(type(base)):
            kind = original(type(base))
            recipe = partial(_construct, kind, (), dict.fromkeys(_parameters(kind), self._mode))
        is_in_doubt = fonts or (obstacles and self.is_exact)
        made = attributes(recipe()) if recipe and is_in_doubt else state
        obstacles |= dict.fromkeys(made.keys() & fonts if recipe else (), "a font")
        if recipe is None or (obstacles.keys() - made.keys() and _takes_no_settings(type(base))):
            if obstacles:
                raise TypeError("its attribute {}: {}".format(*next(iter(obstacles.items()))))
            self._construct = partial(object.__new__, type(base))
            return state
        self._construct, self._fills_gaps = recipe, new_mode
        self._untried_mode = self._untried_mode and renders_unannounced(base)
        for name, value in state.items():
            if name in obstacles or (new_mode and FOR_RENDERING.search(name)):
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
    if spec and creator and (creator is original(kind) or not isinstance(creator, type)):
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
    """On copies, since a constructor may change its arguments, its class and globals."""
    creator, args, kwargs = EnvCodeCopier().copy((creator, args, kwargs))
    made = creator(*args, **kwargs)
    return getattr(made, "unwrapped", made)


def _parameters(kind: type) -> list[str]:
    if kind.__init__ is object.__init__:  # type: ignore[misc]
        return []
    return list(inspect.signature(kind.__init__).parameters)[1:]  # type: ignore[misc]


def _takes_no_settings(kind: type) -> bool:
    """Whether its constructor can only make what it made the first time."""
    return _parameters(kind) in ([], ["render_mode"])


def _pairs(chain: list[Any], copier: Copier, *, link_all: bool) -> list[tuple[Any, Any]]:
    """Parts of the original, each with what the snapshot keeps for it."""
    by_value = copier.memo.get(id(copier.memo), [])  # Where deepcopy lists what it has copied.
    kinds = generator_types()
    generators = [part for part in (*by_value, *copier.met) if issubclass(type(part), kinds)]
    parts = [*chain, *copier.scopes.originals.values(), *(by_value if link_all else generators)]
    return [(part, copier.memo[id(part)]) for part in (*parts, *generators)]


def _learned(wrapper: object) -> Collection[str]:
    """The attributes that are taken as they are now. Gymnasium's statistics are set elsewhere."""
    if type(wrapper) is gym.wrappers.TransformObservation:
        return ["func"] if is_users(getattr(wrapper.func, "__module__", "builtins")) else []
    name = type(wrapper).__name__
    if is_stock(wrapper) or "Reward" in name or not _NORMALISING.search(name):
        return []
    return without_hooks(vars(wrapper)).keys() - {"env", "_cached_spec"}


def is_stock(layer: object) -> bool:
    """Whether its class is Gymnasium's, ALE's or Stable-Baselines3's own."""
    return packages_of(type(layer))[0] in STOCK_PACKAGES


def _starts_anew(layer: object) -> bool:
    return is_stock(layer) and type(layer).__name__ != "NormalizeReward"


def _pickles_its_own_way(base: Env) -> bool:
    """``EzPickle`` does not count, since it keeps nothing but the constructor's arguments."""
    kinds = [kind for kind in type(base).__mro__ if kind not in (object, EzPickle)]
    return any(name in vars(kind) for kind in kinds for name in _PICKLING)


def _has_mode(part: object) -> bool:
    return not isinstance(part, type) and "render_mode" in getattr(part, "__dict__", ())


def _is_object(value: object) -> bool:
    """Whether holding the same one means anything: Python shares small values freely."""
    return not isinstance(value, int | float | str | bytes | tuple | None)


def _renders(env: Env) -> bool:
    """A class may set its rendering up in its constructor, or only print in ``render``."""
    try:
        with redirect_stdout(io.StringIO()):
            env.reset(seed=0)
            return frames.render(env) is not None
    except Exception:
        return False
