"""Telling whether chance has had a part in some steps of an episode."""

from __future__ import annotations

import copy
import pickle
from collections.abc import Mapping

import numpy as np

from nbviz.core.random_state import global_draws
from nbviz.envs.copier import generator_types
from nbviz.envs.library import Env
from nbviz.envs.registry import library_of
from nbviz.envs.views import layers
from nbviz.policies.isolation import parts_of


class Chance:
    """Watches the global generators, and all that an env or a policy can reach, from now on."""

    def __init__(self, env: Env, policy: object) -> None:
        stack = list(layers(env))
        self._base = stack[-1]
        parts = parts_of(policy, *map(vars, stack), *map(type, stack))
        kinds = tuple(set(generator_types()) - {np.random.Generator})  # Its bit generator is met.
        self._generators = [part for part in parts if issubclass(type(part), kinds)]
        self._states = list(map(_state, self._generators))
        self._global_draws = global_draws()
        self._idle = copy.deepcopy(self._base.np_random) if _has_sure_moves(self._base) else None

    def had_a_part(self, steps: int) -> bool:
        """``steps`` have been taken since."""
        if global_draws() != self._global_draws or library_of(self._base).draws_unseen(self._base):
            return True
        pairs = zip(self._generators, self._states, strict=True)
        drawn = [generator for generator, state in pairs if _state(generator) != state]
        if self._idle is None or drawn != [self._base.np_random.bit_generator]:
            return bool(drawn)
        # Gymnasium's tabular envs draw one number at each step, even for a move that is sure.
        self._idle.random(steps)
        return _state(self._idle.bit_generator) != _state(drawn[0])


def _state(generator: object) -> object:
    if isinstance(generator, np.random.BitGenerator):
        return pickle.dumps(generator.state)
    if hasattr(generator, "get_state"):
        return pickle.dumps(np.asarray(generator.get_state(), dtype=object).tolist())
    try:
        return generator.getstate()  # type: ignore[attr-defined]
    except NotImplementedError:  # The system's has no state, so it counts as drawn from.
        return object()


def _has_sure_moves(base: object) -> bool:
    """Whether it has a table of transitions as FrozenLake's, with one outcome for each move."""
    table = getattr(base, "P", None)
    if not (isinstance(table, Mapping) and hasattr(base, "np_random")):
        return False
    try:
        moves = (outcomes for state in table.values() for outcomes in state.values())
        return all(max(chance for chance, *_ in outcomes) == 1 for outcomes in moves)
    except (AttributeError, TypeError, ValueError):  # It is another kind of table.
        return False
