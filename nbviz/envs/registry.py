"""The libraries that nbviz knows. Each is loaded only when one of its objects turns up."""

from __future__ import annotations

import importlib
from functools import lru_cache

from nbviz.envs.library import Library
from nbviz.envs.user_code import original

_LIBRARIES = {
    "ale_py": "nbviz.integrations.ale",
    "gymnasium.envs.mujoco": "nbviz.integrations.mujoco",
    "gymnasium_robotics": "nbviz.integrations.mujoco",
    "stable_baselines3": "nbviz.integrations.sb3.library",
    "pettingzoo": "nbviz.integrations.pettingzoo.library",
    "tensordict": "nbviz.integrations.torchrl.library",
    "torchrl": "nbviz.integrations.torchrl.library",
}
"""For a library's package, the module that holds its ``LIBRARY``."""
_UNKNOWN = Library()


def library_of(thing: object) -> Library:
    """That of the object's class or a base class; else one that knows nothing."""
    return _library_for(original(type(thing)))


def packages_of(kind: type) -> list[str]:
    """Where a class and its base classes come from."""
    return [str(getattr(base, "__module__", "")).partition(".")[0] for base in kind.__mro__]


@lru_cache(maxsize=256)
def _library_for(kind: type) -> Library:
    for base in kind.__mro__:
        for package, home in _LIBRARIES.items():
            if f"{getattr(base, '__module__', '')}.".startswith(f"{package}."):
                library: Library = importlib.import_module(home).LIBRARY
                return library
    return _UNKNOWN
