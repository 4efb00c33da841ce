"""Saving and loading any model: an agent, a torch module, an SB3 model, or a user's function."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.protocols import CheckpointStore
from nbviz.envs.api import spaces_of
from nbviz.envs.registry import library_of
from nbviz.policies import detached
from nbviz.policies.isolation import is_module

OTHER_SUFFIX = ".ckpt"
"""For a format that nbviz does not know. A user's code may replace it, or add to it."""


class _FileStore(CheckpointStore):
    """A model that can be put back only through a file."""

    suffix = OTHER_SUFFIX

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Put the model back as it was on leaving."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"model{self.suffix}"
            self.save(path)
            try:
                yield
            finally:
                written = list(Path(folder).iterdir())
                self.load(written[0] if len(written) == 1 else path)


class FunctionStore(_FileStore):
    def __init__(self, function: Callable[[Path], object]) -> None:
        self._function = function

    def save(self, path: Path) -> None:
        self._function(path)

    def load(self, path: Path) -> None:
        self._function(path)


class AgentStore(_FileStore):
    def __init__(self, agent: Any) -> None:
        self._agent = agent
        if str(getattr(agent.save, "__module__", "")).startswith("nbviz.agents."):
            self.suffix = ".pt" if hasattr(agent, "network") else ".npz"
        if not type(agent).__module__.startswith("nbviz.agents.") and hasattr(agent, "act"):
            with suppress(AttributeError):  # It has no env, or one that states no spaces.
                self.observation_space, _ = spaces_of(agent.env)

    def save(self, path: Path) -> None:
        self._agent.save(path)

    def load(self, path: Path) -> None:
        # Where save added an ending to the path that it was given, load may add it too.
        given, mark, added = path.name.partition(OTHER_SUFFIX)
        try:
            self._agent.load(path.with_name(given + mark) if added else path)
        except FileNotFoundError:
            if not added:
                raise
            self._agent.load(path)

    def actions(self, observations: Sequence[Any]) -> Floats | None:
        try:
            return detached.actions_of(self._agent, observations)
        except detached.TooLong:
            self.observation_space = None  # So it is not asked again.
            return None


def has_files(model: object) -> bool:
    return all(callable(getattr(model, name, None)) for name in ("save", "load"))


def store_for(model: Any) -> CheckpointStore:
    checks.not_a_class("The model", model)
    if (library := library_of(model)).is_model(model):
        return library.store(model)
    if is_module(model) and not (has_files(model) and hasattr(model, "act")):
        from nbviz.policies.module_store import ModuleStore

        return ModuleStore(model)
    if has_files(model):
        return AgentStore(model)
    if callable(model):
        return FunctionStore(model)
    hint = " The model comes first." if isinstance(model, str | Path) else ""
    raise TypeError(
        f"A {type(model).__name__} is not a model.{hint} Pass a torch module, an agent with "
        "save(path) and load(path), a Stable-Baselines3 model, or a function of a path."
    )
