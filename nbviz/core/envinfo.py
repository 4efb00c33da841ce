"""What nbviz knows of an env, as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from nbviz.core.redaction import LEFT_OUT

_NO_TASK = ("render_mode", "num_envs", "vectorization_mode", "vector_kwargs")


@dataclass(frozen=True)
class EnvInfo:
    """Enough to label an env's episodes and, if it is ``plain``, to make it again.

    Every field survives a trip through JSON.
    """

    id: str | None = None
    kwargs: dict[str, Any] = field(default_factory=dict)
    max_episode_steps: int | None = None
    plain: bool = False
    """Whether ``id``, ``kwargs`` and ``max_episode_steps`` describe the whole env."""
    render_mode: str | None = None
    fps: float = 30.0
    action_names: list[str] | None = None
    """One for each action of a discrete space; ``None`` for any other space."""
    first_action: int = 0
    """The discrete action that the first name belongs to."""
    part_action_names: dict[str, dict[str, str]] | None = None
    """For each discrete part of a ``Dict`` action, such as an agent's: the names, by action."""
    action_range: list[float] | None = None
    """The lowest and highest bound of a bounded continuous space."""
    observation_names: list[str] | None = None
    observation_shapes: dict[str, list[int]] | None = None
    """Of what those names cover, in their order: each part of a ``Dict``, or "" for the whole."""
    frame_stack: int = 1
    """How many of the env's observations the policy's own library stacks for it."""
    normalizer: str | None = None
    """The name of what rescales them in that library, whose statistics are not stored."""

    @property
    def task(self) -> tuple[str | None, set[tuple[str, str]]]:
        """The id, and the arguments that may change the scores."""
        given = self.kwargs | {"max_episode_steps": self.max_episode_steps}
        known = {key: one for key, one in given.items() if one != LEFT_OUT}
        return self.id, {(key, repr(one)) for key, one in known.items() if key not in _NO_TASK}


def tell_apart(envs: Sequence[EnvInfo]) -> list[str]:
    """A name for each, with the arguments that not all share.

    >>> tell_apart([EnvInfo("Lake", {"size": 4, "ice": ice}) for ice in (True, False)])
    ['Lake(ice=True)', 'Lake(ice=False)']
    """
    tasks = [env.task for env in envs]
    shared = set.intersection(*(arguments for _, arguments in tasks)) if tasks else set()
    return [
        f"{name}({', '.join(f'{key}={one:.40}' for key, one in sorted(arguments - shared))})"
        for name, arguments in tasks
    ]


@dataclass(frozen=True)
class EnvCheck:
    """Whether evaluations are played on the task that is trained."""

    copied: bool
    """Whether their env is nbviz's copy of the training env, and not one that the user chose."""
    same: bool | None
    """``None`` where that cannot be told, as for an env that does not repeat itself."""
    difference: str | None = None
