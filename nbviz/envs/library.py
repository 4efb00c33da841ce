"""What nbviz needs to know of another library's envs and models."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from nbviz.core.protocols import CheckpointStore, Policy

T = TypeVar("T")
Env: TypeAlias = "gym.Env[Any, Any]"


class Transparent:
    """Marks nbviz's own wrappers, which change nothing and so can be looked through."""

    env: Any


class EnvCopier(Protocol):
    """Each call gives a separate single env. Call it inside a ``Sandbox``."""

    @property
    def is_stock(self) -> bool:
        """Whether it is all of a kind that a seeded reset starts anew, and that writes no files."""

    @property
    def is_exact(self) -> bool:
        """Whether a copy has all of the original's state, and no part that was made anew."""

    @property
    def bytes(self) -> int:
        """Roughly what a copy takes."""

    def __call__(self, links: dict[int, Any] | None = None) -> Env:
        """``links`` gets, by the ``id`` of the original's parts, those of the copy."""


class Score(NamedTuple):
    """What a monitor, such as ``RecordEpisodeStatistics``, has counted.

    Attributes:
        game: A value that changes when a new game starts, if the last had any steps.
        steps: Those of the game so far, as the monitor counts them.
        total: The return of the game so far.
        finished: How many games have ended.
        last_return: Of the one that ended last.
    """

    game: float
    steps: int
    total: float
    finished: int
    last_return: float


class EnvAdapter(Protocol):
    """A single env or a vector env of any library, seen as single Gymnasium envs."""

    @property
    def wrappers(self) -> Sequence[Any]:
        """Those around the vector env as a whole, from the outside in."""

    @property
    def members(self) -> Sequence[Env]:
        """The single envs that live in this process."""

    @property
    def size(self) -> int:
        """How many single envs ``ask`` reaches: none in a natively vectorised env."""

    def ask(self, function: Callable[[Env], T], index: int = 0) -> T:
        """The function's result on one single env, in whichever process that lives."""

    def copier(self, index: int = 0) -> EnvCopier:
        """Raises ``ValueError``, with the cause alone, where the env cannot be copied."""

    def next_reset(self) -> tuple[int | None, dict[str, Any] | None] | None:
        """The seed and options of the first env's next reset, if the library resets it unseen."""


class Library:
    """All that nbviz knows of one library. A method gives ``None`` for what is not its kind."""

    def is_model(self, thing: object) -> bool:
        """Whether ``policy``, ``store`` and ``learn`` take this."""
        return False

    def policy(self, model: Any, env: Any, *, given: Any, deterministic: bool) -> Policy:
        """``env`` is the Gymnasium env to play on, and ``given`` what the user named for it."""
        raise NotImplementedError

    def store(self, model: Any) -> CheckpointStore:
        raise NotImplementedError

    def learner(self, model: Any) -> Callable[[Any], None]:
        """A function that trains the model until the run that it is given stops."""
        raise NotImplementedError

    def settings(self, model: Any) -> dict[str, Any]:
        """The model's algorithm, hyperparameters, seed and env, for a run's config."""
        return {"algorithm": type(model).__name__}

    def env_adapter(self, env: object) -> EnvAdapter | None:
        return None

    def playable(self, env: Any) -> Env:
        """The Gymnasium env to play on in place of this library's."""
        raise NotImplementedError

    def has_view(self, thing: object) -> bool:
        """Whether this is an env with an API of its own, which ``view`` takes."""
        return False

    def view(self, env: Any) -> Any:
        """The env as a ``View``, which also says how it is watched and what its policies get."""
        raise NotImplementedError

    def inner(self, wrapper: object) -> Any:
        """The env that one of this library's wrappers holds."""
        return None

    def skipped_wrappers(self, env: Any) -> list[str]:
        """The wrappers of observations that only ``policy`` applies to the ``playable`` env."""
        return []

    def monitor(self, wrapper: object) -> Callable[[], Score] | None:
        """How to read a wrapper that counts episodes."""
        return None

    def left_out_of_copies(self, wrapper: object) -> dict[str, Any]:
        """Attributes that a copy of this wrapper gets in place of its own, such as of files."""
        return {}

    def step_limit(self, env: Any) -> int | None:
        """Where one of this library's envs ends an episode, with no ``TimeLimit``."""
        return None

    def draws_unseen(self, env: Any) -> bool:
        """Whether one of this library's envs steps at random, by a generator outside Python."""
        return False

    def built_in_changes(self, env: Any) -> str | None:
        """A warning, where one of this library's vector envs changes rewards or ends by itself."""
        return None

    def emulator_state(self, env: Any) -> NDArray[np.uint8] | None:
        """What one of this library's envs carries through a reset, outside its attributes."""
        return None

    def restore_emulator(self, env: Any, state: NDArray[np.uint8]) -> None:
        raise TypeError(f"{type(env).__name__} has no emulator")

    def release(self, env: Any) -> None:
        """Free what one of this library's envs has taken to render."""

    def advice(self, thing: object) -> str | None:
        """What to do with a thing of this library's that was given where nbviz takes none."""
        return None
