"""Copies of Python objects with all that their code can change: classes, closures and globals.

``copy.deepcopy`` stops at functions and classes, which is where a notebook keeps much of its state,
and it fails at the first file or lock. This goes on through the former and shares the latter.
"""

from __future__ import annotations

import copy
import functools
import random
import sys
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from enum import Enum
from types import (
    BuiltinFunctionType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, TypeAlias, TypeVar

import gymnasium as gym
import numpy as np

from nbviz.envs.hooks import without_hooks
from nbviz.envs.library import Transparent
from nbviz.envs.scopes import Scopes
from nbviz.envs.stand_ins import stand_in
from nbviz.envs.user_code import is_users

T = TypeVar("T")
Memo: TypeAlias = dict[int, Any]
"""By the ``id`` of each object, what stands for it in the copy."""

LARGE = 256 * 2**10
"""Bytes. Larger arrays are shared."""
_LARGER_TENSORS = 16
_LONG, _LONGEST_TABLE = 1_000, 100_000
"""The items of a longer list are shared, unless they are the rows of a table."""

_CANNOT_BE_MADE = 1 << 7
"""CPython's ``Py_TPFLAGS_DISALLOW_INSTANTIATION``."""
PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, range})
_ARRAYS = (np.ndarray, np.memmap, np.matrix, np.recarray, np.ma.MaskedArray)
_CONTAINERS = (OrderedDict, defaultdict, dict, list, deque, set)
_SHARED_PACKAGES = frozenset(
    {"IPython", "ipykernel", "ipywidgets", "_pytest", "matplotlib", "tqdm", "wandb", "zmq"}
    | {"numpy", "pandas", "torch", "tensordict", "torchrl", "jax", "flax", "keras", "tensorflow"}
    | sys.stdlib_module_names - {"types", "argparse", "collections", "csv"}
)
"""Their objects lead to kernels, figures, compilers and the operating system."""
_OWN_COPIED = ("nbviz.agents", "nbviz.policies", "nbviz.envs", "nbviz.integrations")


def generator_types() -> tuple[type, ...]:
    kinds = (np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random)
    torch = sys.modules.get("torch")
    return (*kinds, torch.Generator) if torch else kinds


def attributes(thing: object) -> dict[str, Any]:
    """Those in its dict and in its slots. None of the object's own code runs."""
    state: Any = object.__getstate__(thing)
    parts = state if isinstance(state, tuple) else (state,)
    return without_hooks({name: value for part in parts for name, value in (part or {}).items()})


def set_attribute(thing: object, name: str, value: object) -> None:
    if isinstance(getattr(type(thing), name, None), MemberDescriptorType):
        object.__setattr__(thing, name, value)
    else:
        object.__getattribute__(thing, "__dict__")[name] = value


class Copier:
    """Small state is copied. Large arrays and tensors, and the items of long lists, are shared.

    Objects are filled in after they are made, so cycles and long chains need no recursion.

    Args:
        memo: Stand-ins that are known already. The globals, cells and classes among them are filled
            in anew, so that this copy and an earlier one see each other's changes.
        read_only: Hand out shared arrays as read-only views.

    Attributes:
        met: Every object that was copied or shared, in order.
        bytes: Of the arrays and tensors that were copied.
    """

    _long = _LONG

    def __init__(self, memo: Memo | None = None, *, large: int = LARGE, read_only: bool = False):
        self.memo = {} if memo is None else memo
        self.met: list[Any] = []
        self._large = large
        self._room = large * 128
        self.bytes = 0
        self._read_only = read_only
        self._unfilled: deque[Callable[[], object]] = deque()
        self.scopes = Scopes(self.memo, self.start, self._unfilled.append, self.finish)
        self._torch: Any = sys.modules.get("torch")
        self._generators = generator_types()

    def copy(self, thing: T) -> T:
        copied: T = self.start(thing)
        self.finish()
        return copied

    def finish(self) -> None:
        while self._unfilled:
            self._unfilled.popleft()()

    def start(self, thing: Any) -> Any:
        """The copy, which may be unfinished until ``finish``."""
        kind = type(thing)  # Not isinstance, which would run a proxy's own code.
        if kind in PLAIN:
            return thing
        if issubclass(kind, type):
            return self.scopes.twin(thing)
        if id(thing) not in self.memo:
            self.met.append(thing)
            self.memo[id(thing)] = self._new(thing, kind)
        return self.memo[id(thing)]

    def _new(self, thing: Any, kind: Any) -> Any:
        if kind in _ARRAYS:
            return self._array(thing)
        if kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
            return tuple.__new__(kind, self._items(thing))
        if kind is frozenset:
            return frozenset(map(self._key, thing))
        if issubclass(kind, _CONTAINERS):
            return self._container(thing, kind)
        if issubclass(kind, self._generators):
            return self._generator(thing)
        if kind in _CALLABLES:
            return _CALLABLES[kind](self, thing)
        if issubclass(kind, ModuleType):
            return self.scopes.module(thing)
        if self._torch and issubclass(kind, (self._torch.Tensor, self._torch.jit.ScriptModule)):
            return self._torch_object(thing)
        if issubclass(kind, Transparent):  # A watched env would report to its run.
            return self.start(thing.env)
        if issubclass(kind, gym.Space):
            _ = thing.np_random  # Else each copy would seed one of its own.
        if _is_plain_class(kind) or (self._torch and issubclass(kind, self._torch.nn.Module)):
            return self._instance(thing, kind)
        return self._foreign(thing, kind)

    def _fits(self, size: int, largest: int) -> bool:
        """Whether there is room for a copy, which then takes it."""
        fits = size <= largest and self.bytes + size <= self._room
        self.bytes += size * fits
        return fits

    def _array(self, array: Any) -> Any:
        if self._fits(array.nbytes, self._large):
            return array.copy(order="K")
        view = array.view()
        if self._read_only:
            view.flags.writeable = False
        return view

    def _torch_object(self, thing: Any) -> Any:
        """No tensor can be made read-only, so larger ones are copied than of arrays."""
        torch, kind = self._torch, type(thing)
        if isinstance(thing, torch.jit.ScriptModule):  # Its state lives outside Python.
            return copy.deepcopy(thing)
        if kind not in (torch.Tensor, torch.nn.Parameter) or thing.layout != torch.strided:
            return thing
        if kind is torch.nn.Parameter and not thing.is_cpu:  # cuDNN wants an RNN's in one block.
            return thing
        if not self._fits(thing.nbytes, self._large * _LARGER_TENSORS):
            return thing
        new = thing.detach().clone().requires_grad_(thing.requires_grad)
        if kind is torch.nn.Parameter:
            new = kind(new, thing.requires_grad)
        vars(new).update(vars(thing))
        return new

    def _generator(self, generator: Any) -> Any:
        if isinstance(generator, random.SystemRandom):
            return generator
        if isinstance(generator, np.random.Generator):
            return type(generator)(self.start(generator.bit_generator))
        if self._torch and isinstance(generator, self._torch.Generator):
            return self._torch.Generator(generator.device).set_state(generator.get_state())
        return copy.deepcopy(generator)

    def _foreign(self, thing: Any, kind: type) -> Any:
        package = str(getattr(kind, "__module__", "")).partition(".")[0]
        if package == "pandas" and kind.__name__ in ("DataFrame", "Series"):
            return thing.copy(deep=thing.size * 8 <= self._large)
        return stand_in(thing, self.start)

    def _items(self, items: Any) -> Any:
        if len(items) <= self._long:
            return map(self.start, items)
        is_table = type(items) is list and type(items[0]) is list and len(items) <= _LONGEST_TABLE
        return map(self.start, items) if is_table else items

    def _key(self, key: Any) -> Any:
        """A key that goes by its value stays as it is."""
        kind: Any = type(key)
        if kind is tuple and not PLAIN.issuperset(map(type, key)):
            return tuple(map(self._key, key))
        return self.start(key) if kind.__hash__ is object.__hash__ else key

    def _container(self, thing: Any, kind: type) -> Any:
        base: Any = next(base for base in _CONTAINERS if issubclass(kind, base))
        new = self.memo[id(thing)] = base.__new__(kind)
        if issubclass(base, dict):
            for key, value in list(base.items(thing)):
                base.__setitem__(new, self._key(key), self.start(value))
        elif base is set:
            set.update(new, map(self._key, thing))
        elif base is deque:
            deque.__init__(new, self._items(thing), thing.maxlen)
        else:
            list.extend(new, self._items(thing))
        if base is defaultdict:
            defaultdict.__init__(new, self.start(thing.default_factory))
        if kind is not base:
            self._unfilled.append(functools.partial(self._fill, new, thing))
        return new

    def _instance(self, thing: object, kind: type) -> object:
        twin: Any = self.scopes.twin(kind)
        if twin is kind and hasattr(kind, "__del__"):  # It would free what the original still uses.
            if not issubclass(kind, gym.Env | gym.vector.VectorEnv):
                return thing
            twin = type(twin)(kind.__name__, (twin,), {"__del__": lambda _: None})
        new: object = (SimpleNamespace if _is_namespace(kind) else object).__new__(twin)
        self._unfilled.append(functools.partial(self._fill, new, thing))
        return new

    def _fill(self, new: object, thing: object) -> None:
        own = vars(thing) if _is_namespace(type(thing)) else _own_attributes(thing)
        for name, value in list(own.items()):
            set_attribute(new, name, self.start(value))


def _builtin_method(copier: Copier, method: Any) -> Any:
    """Such as ``rng.random``, ``memory.append`` or ``file.write``."""
    owner = method.__self__
    if _is_global(owner) or not isinstance(owner, (*_CONTAINERS, *generator_types(), Iterator)):
        return method
    return getattr(copier.start(owner), method.__name__, method)


def _method(copier: Copier, method: Any) -> Any:
    if _is_global(method.__self__):
        return method
    return MethodType(copier.start(method.__func__), copier.start(method.__self__))


def _is_global(owner: object) -> bool:
    """``random.choice`` and ``numpy.random.choice`` stay with the global generators."""
    return owner is vars(random)["_inst"] or owner is vars(np.random.mtrand)["_rand"]


_CALLABLES: dict[type, Callable[[Copier, Any], Any]] = {
    FunctionType: lambda c, function: c.scopes.function(function),
    MethodType: _method,
    BuiltinFunctionType: _builtin_method,
    functools.partial: lambda c, p: functools.partial(
        c.start(p.func), *c.start(p.args), **c.start(p.keywords)
    ),
    staticmethod: lambda c, method: staticmethod(c.start(method.__func__)),
    classmethod: lambda c, method: classmethod(c.start(method.__func__)),
    property: lambda c, p: property(c.start(p.fget), c.start(p.fset), c.start(p.fdel)),
}


def _own_attributes(thing: object) -> dict[str, Any]:
    if issubclass(type(thing), _CONTAINERS):
        return getattr(thing, "__dict__", {})
    return attributes(thing)


def _is_namespace(kind: type) -> bool:
    return issubclass(kind, SimpleNamespace)


def _is_plain_class(kind: type) -> bool:
    """Whether its objects are nothing but their attributes, and worth copying."""
    if _is_namespace(kind):
        return True
    module = str(getattr(kind, "__module__", "builtins"))
    package = module.partition(".")[0]
    if package == "nbviz" and not module.startswith(_OWN_COPIED):
        return False
    if (package in _SHARED_PACKAGES and not is_users(module)) or issubclass(kind, Enum):
        return False
    makers = (vars(base).get("__new__") for base in kind.__mro__[:-1])
    native = any(isinstance(maker, BuiltinFunctionType) for maker in makers)
    native = native or bool(kind.__flags__ & _CANNOT_BE_MADE) or "cython" in kind.__name__
    return not native and (kind.__dictoffset__ != 0 or hasattr(kind, "__slots__"))
