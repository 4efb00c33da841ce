"""Any policy, asked for the sub-envs of a vector env."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nbviz.core.episode import REASONS, Decision
from nbviz.core.numbers import to_numpy
from nbviz.core.protocols import BatchPolicy, Policy
from nbviz.envs import batches
from nbviz.envs.api import AnyEnv, spaces_of
from nbviz.policies.adapters import AgentPolicy, as_decision, decide, reset_policy


class VectorPolicy:
    """Modules and libraries' models take the whole batch.

    A function or an agent is first asked for one observation at a time. If that fails at the very
    first step, and ``batched`` does not say, it is asked for the batch from then on.
    """

    def __init__(self, adapted: Policy, env: Any, batched: bool | None) -> None:
        self.adapted, self._env = adapted, env
        self._spaces, self._size = spaces_of(env), getattr(env, "num_envs", 1)
        self._batched = batched
        self._native: BatchPolicy | None = None
        # A model has a state for each episode, whatever batched says.
        wanted = batched is not False or hasattr(adapted, "reset")
        if wanted and isinstance(adapted, BatchPolicy) and not isinstance(adapted, AgentPolicy):
            self._native, self._batched = adapted, True

    def begin(self, observations: object, wanted: int) -> list[Decision]:
        """The first decisions, for as many as it can follow of the first ``wanted`` sub-envs."""
        if self._batched is not None:
            return self._begin(observations, wanted)
        try:
            self._batched = False
            return self._begin(observations, wanted)
        except Exception as alone:
            self._batched = True
            try:
                return self._begin(observations, wanted)
            except Exception as error:
                self._batched = None
                error.add_note(
                    f"The policy was given a batch, since one observation failed too: {alone!r}. "
                    "Pass batched=True or False to say which it takes."
                )
                raise

    def decide(self, observations: object, live: Sequence[int]) -> list[Decision]:
        seen, space = self._spaces
        if not self._batched:
            each = (batches.item(observations, index, seen) for index in live)
            return [decide(self.adapted, observation, space) for observation in each]
        if self._native is not None:
            answer = self._native.decide_batch(observations, range(self._size))
        else:
            answer = self.adapted(observations)
        answer = answer if isinstance(answer, Decision) else Decision(answer)
        given = {name: getattr(answer, name) for name in ("action", *REASONS)}
        rows = {
            name: _rows(one, self._size, name) for name, one in given.items() if one is not None
        }
        return [as_decision(Decision(**batches.item(rows, i)), space) for i in live]

    def _begin(self, observations: object, wanted: int) -> list[Decision]:
        if self._native is not None:
            self._native.begin_batch(self._size, lambda name: self._env.unwrapped.call(name))
        else:
            reset_policy(self.adapted)
        owner = self.adapted.agent if isinstance(self.adapted, AgentPolicy) else self.adapted
        if hasattr(owner, "reset") and not self._batched:
            wanted = 1  # It has one memory, which several episodes at once would mix up.
        return self.decide(observations, range(wanted))


class OneOrBatch:
    """A function or an agent that was written for a vector env, on a single env like its own."""

    def __init__(self, adapted: Policy, env: Any, batched: bool | None) -> None:
        self._vector, self._space = VectorPolicy(adapted, env, batched), env.observation_space
        self.gamma = getattr(adapted, "gamma", None)
        self._begun = False

    @classmethod
    def around(cls, adapted: Policy, env: AnyEnv, batched: bool | None) -> Policy:
        native = isinstance(adapted, BatchPolicy) and not isinstance(adapted, AgentPolicy)
        single = batched is False or not batches.is_stackable(env.observation_space)
        return adapted if native or single else cls(adapted, env, batched)

    def reset(self) -> None:
        self._begun = False

    def __call__(self, observation: object) -> Decision:
        batch = batches.stack([observation], self._space)
        begun, self._begun = self._begun, True
        return (self._vector.decide(batch, [0]) if begun else self._vector.begin(batch, 1))[0]


def _rows(batch: object, size: int, name: str) -> Any:
    if isinstance(batch, Mapping):
        return {key: _rows(part, size, name) for key, part in batch.items()}
    if isinstance(batch, tuple | list) and batch and isinstance(batch[0], str):
        batch = np.array(batch, dtype=object)
    if isinstance(batch, tuple):
        return tuple(_rows(part, size, name) for part in batch)
    rows = to_numpy(batch)
    if rows.shape[:1] != (size,):
        raise ValueError(
            f"The policy's {name} has the shape {rows.shape}, and the vector env needs a row for "
            f"each of its {size} sub-envs."
        )
    return rows
