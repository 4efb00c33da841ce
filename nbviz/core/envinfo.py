"""What nbviz knows of an env, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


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
    action_range: list[float] | None = None
    """The lowest and highest bound of a bounded continuous space."""
    observation_names: list[str] | None = None
    frame_stack: int = 1
    """How many of the env's observations the policy's own library stacks for it."""
    normalizer: str | None = None
    """The name of what rescales them in that library, whose statistics are not stored."""


@dataclass(frozen=True)
class EnvCheck:
    """Whether evaluations are played on the task that is trained."""

    copied: bool
    """Whether their env is nbviz's copy of the training env, and not one that the user chose."""
    same: bool | None
    """``None`` where that cannot be told, as for an env that does not repeat itself."""
    difference: str | None = None
