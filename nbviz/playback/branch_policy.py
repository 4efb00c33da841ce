"""The policy that a branch follows: a checkpoint's weights in a copy, or else the present ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from nbviz.core.protocols import Policy
from nbviz.envs.copier import Copier
from nbviz.envs.recipe import Opened
from nbviz.envs.sandbox import uncontained
from nbviz.playback.origin import Origin
from nbviz.policies.adapters import as_policy
from nbviz.policies.copies import OwnWeights, PolicyCopies
from nbviz.policies.isolation import parts_of
from nbviz.policies.stores import AgentStore, FunctionStore, store_for
from nbviz.policies.weights import unknown_kind
from nbviz.save import restoring

T = TypeVar("T")
_KEEP_MORE = "To keep every evaluation's weights, add save.Every(agent) to the callbacks."


class BranchPolicy:
    """Opens a fresh copy for each episode. The user's own policy is only read.

    Attributes:
        checkpoints: Each with the part of the policy that it is loaded into.
    """

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._policy = origin.policy()
        self.checkpoints = _checkpoints(self._policy, origin)
        self._copies = PolicyCopies(OwnWeights if self.checkpoints else Copier)
        self._lack = "has no checkpoint"

    def try_loading(self, open_env: Callable[[], AbstractContextManager[Opened]]) -> None:
        """Do without checkpoints that cannot be loaded."""

        def load() -> None:
            with open_env() as opened, self._loaded(opened):
                pass

        try:
            if self.checkpoints:
                self._copies.retrying(load)
        except Exception as error:  # An agent of the user's may refuse a file in any way.
            self._lack = f"has a checkpoint that cannot be loaded into a copy ({error!s:.300})"
            self.checkpoints = []
            self._copies = PolicyCopies()

    def retrying(self, play: Callable[[], T]) -> T:
        return self._copies.retrying(play)

    @contextmanager
    def open(self, opened: Opened, given: object) -> Iterator[Policy]:
        """``given`` is what the user named for the env."""
        with self._loaded(opened) as policy:
            env = uncontained(opened.env)
            yield as_policy(policy, env, given=given, deterministic=self._origin.deterministic)

    def words(self, departure: int | None) -> str:
        """Which weights these are. ``departure`` is where they first act unlike the episode."""
        step = self._origin.step
        if self._origin.was_passed:
            which = "The branches follow the policy that was passed, with its present weights."
        elif self.checkpoints:
            names = " and ".join(path.name for _, path in self.checkpoints)
            which = f"The branches follow the checkpoint of step {step:,}, {names}."
        else:
            which = "The branches follow the policy as it is now, with its current weights."
            if step is not None:
                which = f"Step {step:,} of the training {self._lack}. {which}"
        if departure is None:
            return f"{which} It acts as recorded all through this episode."
        advice = _KEEP_MORE if self._origin.step is not None and not self.checkpoints else ""
        differs = f"Its outputs differ from the recorded ones, first at step {departure:,}."
        return f"{which} {differs} {advice}".strip()

    @contextmanager
    def _loaded(self, opened: Opened) -> Iterator[Any]:
        models = [model for model, _ in self.checkpoints]
        with self._copies.open((self._policy, models), opened.links) as (policy, copies):
            for model, (_, path) in zip(copies, self.checkpoints, strict=True):
                store = store_for(model)
                if isinstance(store, AgentStore) and (kind := unknown_kind(self._copies.shared)):
                    raise TypeError(f"its load might change the original's {kind.__name__}")
                restoring.load(store, path)
            yield policy


def _checkpoints(policy: object, origin: Origin) -> list[tuple[Any, Path]]:
    """Of the models that the policy acts through. A saver's function can only write."""
    if origin.step is None or not origin.saved_models:
        return []
    parts = {id(part) for part in parts_of(policy)}
    found = {}
    for saved in origin.saved_models:
        model = saved.model()
        loads = id(model) in parts and not isinstance(store_for(model), FunctionStore)
        if loads and (path := saved.checkpoint_at(origin.step)):
            found[id(model)] = (model, path)
    return list(found.values())
