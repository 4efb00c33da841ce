"""Keeping a copy of an env off the user's files, simulators, pyplot figures and windows.

While any sandbox is open, the functions that reach these are wrapped. Each behaves as ever, except
on a thread that is inside a sandbox. Compiled code that opens files by itself is not reached.
"""

from __future__ import annotations

import functools
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium as gym

from nbviz.envs import file_overlay
from nbviz.envs.library import Env, Transparent

_Function: TypeAlias = Callable[..., Any]


class _Current(threading.local):
    sandbox: Sandbox | None = None


_current = _Current()


class Sandbox:
    """Enter it around each call of the env, and ``close`` it at the end.

    What is written inside goes to a temporary folder, and is read back from there.

    Args:
        files: ``False`` lets writes through, for an env whose files the user has asked for.

    Attributes:
        connects: Whether other programs may be reached, as a constructor does for its data.
    """

    def __init__(self, *, files: bool = True) -> None:
        self.connects = True
        self._overlay = file_overlay.Overlay()
        self.files = self._overlay if files else None
        self._figures: OrderedDict[int, Any] = OrderedDict()
        self._outer: list[tuple[Sandbox | None, Any]] = []
        _detours.add_user()

    def __enter__(self) -> None:
        if len(sys.modules) != _detours.modules:
            _detours.install()
        registry = _figure_registry()
        self._outer.append((_current.sandbox, registry.figs if registry else OrderedDict()))
        if registry:
            registry.figs = self._figures
        _current.sandbox = self

    def __exit__(self, *_: object) -> None:
        _current.sandbox, figures = self._outer.pop()
        if registry := _figure_registry():
            self._figures, registry.figs = registry.figs, figures

    def let_files_through(self) -> None:
        self.files = None

    def close(self) -> None:
        _detours.remove_user()
        self._overlay.remove()


class Contained(Transparent, gym.Wrapper[Any, Any, Any, Any]):
    """An env that runs inside a sandbox."""

    def __init__(self, env: Env, sandbox: Sandbox) -> None:
        gym.Wrapper.__init__(self, env)
        self._sandbox = sandbox

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec

    def reset(self, **given: Any) -> Any:
        with self._sandbox:
            return self.env.reset(**given)

    def step(self, action: object) -> Any:
        with self._sandbox:
            return self.env.step(action)

    def render(self) -> Any:
        with self._sandbox:
            return self.env.render()


def uncontained(env: Any) -> Any:
    """The env inside, to look at and not to step."""
    return env.env if isinstance(env, Contained) else env


def is_in_copy() -> bool:
    """Whether the caller is a copy of an env, whose files and logs nobody has asked for."""
    return _current.sandbox is not None and _current.sandbox.files is not None


def _figure_registry() -> Any:
    return getattr(sys.modules.get("matplotlib._pylab_helpers"), "Gcf", None)


def _skip(*_: object, **__: object) -> None:
    return None


def _agg_backend(*_: object) -> Any:
    from matplotlib.backends import backend_agg

    return backend_agg


def _offscreen(size: tuple[int, int] = (0, 0), *_: object, **__: object) -> Any:
    return sys.modules["pygame"].Surface(size)


_SCREEN_DETOURS: dict[tuple[str, str], _Function] = {
    ("matplotlib.pyplot", "_get_backend_mod"): _agg_backend,
    ("matplotlib.pyplot", "show"): _skip,
    ("matplotlib.pyplot", "pause"): _skip,
    ("pygame.display", "set_mode"): _offscreen,
    ("pygame.display", "flip"): _skip,
    ("pygame.display", "update"): _skip,
    # Gymnasium's envs shut pygame down when they close, for the whole process.
    ("pygame.display", "quit"): _skip,
    ("pygame", "quit"): _skip,
    ("cv2", "imshow"): _skip,
    ("cv2", "waitKey"): _skip,
}

_CONNECTING = {
    ("socket", "socket.connect"): "a socket",
    ("socket", "socket.connect_ex"): "a socket",
    ("socket", "socket.bind"): "a socket",
    ("socket", "socket.sendto"): "a socket",
    ("subprocess", "Popen.__init__"): "files and a process",
    ("os", "system"): "files and a process",
}
_CONNECTED = (
    "This env is connected to another program, by {}, so nbviz cannot play a copy of it. Pass the "
    "Evaluator an env with a simulator of its own. To train, pass that as eval_env=, or "
    "eval_episodes=0."
)


def _wrapped(real: _Function, key: tuple[str, str]) -> _Function:
    @functools.wraps(real)
    def call(*args: Any, **kwargs: Any) -> Any:
        sandbox = _current.sandbox
        if sandbox is not None and key in _SCREEN_DETOURS:
            return _SCREEN_DETOURS[key](*args, **kwargs)
        if sandbox is None or sandbox.files is None:
            return real(*args, **kwargs)
        if key in _CONNECTING:
            # A process would read the real files, and not what the copy has written for it.
            if not sandbox.connects and (key[0] == "socket" or sandbox.files.is_used):
                raise ValueError(_CONNECTED.format(_CONNECTING[key]))
            return real(*args, **kwargs)
        _current.sandbox = None
        try:
            return file_overlay.DETOURS[key](sandbox.files, real, *args, **kwargs)
        finally:
            _current.sandbox = sandbox

    return call


class _Detours:
    """Wraps the functions of each module that is loaded, and unwraps them after the last sandbox.

    Attributes:
        modules: How many were loaded at the last ``install``.
    """

    def __init__(self) -> None:
        self.modules = 0
        self._users = 0
        self._real: dict[tuple[str, str], tuple[object, str, _Function]] = {}
        self._lock = threading.RLock()

    def add_user(self) -> None:
        with self._lock:
            self._users += 1

    def install(self) -> None:
        with self._lock:
            self.modules = len(sys.modules)
            for key in {*file_overlay.DETOURS, *_SCREEN_DETOURS, *_CONNECTING} - self._real.keys():
                *path, name = key[1].split(".")
                owner = sys.modules.get(key[0])
                owner = getattr(owner, path[0], None) if path else owner
                if (real := getattr(owner, name, None)) is not None:
                    self._real[key] = (owner, name, real)
                    setattr(owner, name, _wrapped(real, key))

    def remove_user(self) -> None:
        with self._lock:
            self._users -= 1
            while not self._users and self._real:
                setattr(*self._real.popitem()[1])
                self.modules = 0


_detours = _Detours()
