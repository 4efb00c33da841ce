"""What nbviz needs of a policy and a checkpoint, whichever library they come from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from nbviz.core.arrays import Array, Arrays, Floats
from nbviz.core.episode import Decision


class Policy(Protocol):
    """From an observation to an action or a ``Decision``.

    It may also have ``reset()``, a discount ``gamma``, and say whether it is ``deterministic``.
    """

    def __call__(self, observation: Any, /) -> Any: ...


@runtime_checkable
class BatchPolicy(Protocol):
    """A policy that can follow several episodes with one forward pass."""

    @property
    def takes_batches(self) -> bool:
        """Whether batches of changing size work, and give the actions of single observations."""

    def begin_batch(self, size: int, call: Callable[[str], Sequence[Any]]) -> None:
        """``size`` episodes start. ``call(name)`` calls a method of each one's env."""

    def decide_batch(self, observations: Any, live: Sequence[int]) -> Decision:
        """``observations``, and each field of the result, have a row for each live episode."""


class CheckpointStore(Protocol):
    """A model's way to and from a file. A subclass gets those of the methods that have a body."""

    suffix: str
    observation_space: Any = None
    """That of the model's policy; ``None`` if it is not known how the model acts."""
    is_exact: bool = False
    """Whether its actions depend on nothing but what ``load`` puts back."""

    def save(self, path: Path) -> None: ...

    def load(self, path: Path) -> int | None:
        """Returns the training step, if the file states it."""

    def kept(self) -> AbstractContextManager[None]:
        """Put the model back as it was on leaving."""

    def actions(self, observations: Sequence[Any]) -> Floats | None:
        """A flat row for each, if they are deterministic. The model does not change."""
        return None

    def experience(self) -> Iterator[tuple[str, Array]]:
        """The replay buffer, if ``save`` leaves that out."""
        return iter(())

    def refill(self, experience: Arrays, *, is_current: bool) -> None:
        """``is_current`` says that the model in memory is the one that had that experience."""
        return
