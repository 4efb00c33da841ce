"""Looking into a policy: what it is really given, and what its network makes of that."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import gymnasium as gym

from nbviz.envs.api import AnyEnv, spaces_of

Path: TypeAlias = tuple[Any, ...]
"""The keys that lead to one part of a dict or tuple observation."""


class Inspector:
    """For a policy that takes the env's observations as they are.

    A library's policy may have one of its own, as ``inspector``.

    Attributes:
        space: Of what ``preprocessor`` gives.
        frame_stack: How many of the env's observations that holds.
        pending_stack: How many to put side by side, where that is left to the caller.
        normalizer: The name of what rescales the observations first, if anything does.
    """

    def __init__(self, space: gym.Space[Any], pending_stack: int = 1) -> None:
        self.space, self.frame_stack, self.pending_stack = space, 1, pending_stack
        self.normalizer: str | None = None

    def preprocessor(self) -> Callable[[Any], Any]:
        """From each of one episode's observations, in order, to what the policy is given."""
        return lambda observation: observation

    def network(self) -> Callable[[Any], Any] | None:
        """From a batch of tensors to logits, Q-values or mean actions. It changes nothing."""
        return None


def inspector_for(policy: object, env: AnyEnv, frame_stack: int = 1) -> Inspector:
    own = getattr(policy, "inspector", None)
    return own if isinstance(own, Inspector) else Inspector(spaces_of(env)[0], frame_stack)


def frame_stack(policy: object) -> int:
    own = getattr(policy, "inspector", None)
    return own.frame_stack if isinstance(own, Inspector) else 1


def normalizer(policy: object) -> str | None:
    own = getattr(policy, "inspector", None)
    return own.normalizer if isinstance(own, Inspector) else None


def parts(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The leaves of an observation, an action or a space."""
    if isinstance(tree, dict | gym.spaces.Dict):
        for key, part in tree.items():
            yield from parts(part, (*path, key))
    elif isinstance(tree, tuple | gym.spaces.Tuple):
        for index, part in enumerate(tree):
            yield from parts(part, (*path, index))
    else:
        yield path, tree


def rebuilt(tree: Any, leaves: dict[Path, Any], path: Path = ()) -> Any:
    """``tree`` with these leaves in place of its own."""
    if isinstance(tree, dict):
        return {key: rebuilt(part, leaves, (*path, key)) for key, part in tree.items()}
    if isinstance(tree, tuple):
        return tuple(rebuilt(part, leaves, (*path, index)) for index, part in enumerate(tree))
    return leaves.get(path, tree)


def name_of(path: Path, whole: str) -> str:
    """
    >>> name_of((), "obs"), name_of((1,), "obs"), name_of(("arm", 0), "obs")
    ('obs', 'obs[1]', 'arm[0]')
    """
    name = ""
    for key in path:
        name = f"{name or whole}[{key}]" if type(key) is int else f"{name}/{key}".lstrip("/")
    return name or whole
