"""Any policy, asked for the sub-envs of a vector env."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from nbviz.adapters import envs, policies
from nbviz.adapters.policies import AgentPolicy, Policy
from nbviz.core.episode import REASONS, Decision
from nbviz.core.numbers import to_numpy
from nbviz.loops.tally import sub_item


class VectorPolicy:
    """A module takes the whole batch, and an SB3 model has a state for each sub-env.

    A function or an agent is first asked for one observation at a time. If that fails at the very
    first step, and ``batched`` does not say, it is asked for the batch from then on.
    """

    def __init__(self, given: Any, adapted: Policy, env: Any, batched: bool | None) -> None:
        self._given, self.adapted, self._env = given, adapted, env
        self._batched = batched
        self._copies: list[Policy] | None = None
        if envs.is_sb3(given) and hasattr(given, "learn"):
            self._batched, self._copies = False, []
        elif hasattr(adapted, "on_batch") and batched is None:
            self._batched = True

    def begin(self, observations: Any, wanted: int) -> list[Decision]:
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

    def decide(self, observations: Any, live: Sequence[int]) -> list[Decision]:
        space, size = self._env.single_action_space, self._env.num_envs
        if self._copies is not None:
            own, observations = self._copies, as_arrays(observations)
            return [policies.decide(own[i], sub_item(observations, i), space) for i in live]
        if not self._batched:
            return [policies.decide(self.adapted, sub_item(observations, i), space) for i in live]
        on_batch = getattr(self.adapted, "on_batch", None)
        answer = on_batch(observations, size) if on_batch else self.adapted(observations)
        answer = answer if isinstance(answer, Decision) else Decision(answer)
        given = {name: getattr(answer, name) for name in ("action", *REASONS)}
        rows = {name: _rows(part, size, name) for name, part in given.items() if part is not None}
        return [
            policies.decide(lambda row: Decision(**row), sub_item(rows, i), space) for i in live
        ]

    def _begin(self, observations: Any, wanted: int) -> list[Decision]:
        while self._copies is not None and len(self._copies) < wanted:
            deterministic = getattr(self.adapted, "deterministic", True)
            self._copies.append(
                policies.as_policy(self._given, self._env, deterministic=deterministic)
            )
        for policy in self._copies or [self.adapted]:
            policies.reset(policy)
        owner = self.adapted.agent if isinstance(self.adapted, AgentPolicy) else self.adapted
        if hasattr(owner, "reset") and not self._batched and self._copies is None:
            wanted = 1  # It has one memory, which several episodes at once would mix up.
        return self.decide(observations, range(wanted))


def as_arrays(batch: Any) -> Any:
    """A batch on the CPU, each tensor of it moved in one piece."""
    if isinstance(batch, Mapping):
        return {key: as_arrays(part) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(map(as_arrays, batch))
    return to_numpy(batch) if hasattr(batch, "detach") else batch


def _rows(batch: Any, size: int, name: str) -> Any:
    if isinstance(batch, Mapping):
        return {key: _rows(part, size, name) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(_rows(part, size, name) for part in batch)
    rows = to_numpy(batch)
    if rows.shape[:1] != (size,):
        raise ValueError(
            f"The policy's {name} has the shape {rows.shape}, and the vector env needs a row for "
            f"each of its {size} sub-envs."
        )
    return rows
