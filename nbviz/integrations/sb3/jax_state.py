"""What an SBX model has learned. It is in flax's ``TrainState``s, and not in ``get_parameters``."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from nbviz.core.arrays import Arrays

_POLICY = "policy."
_OPTIMIZER = (".opt_state", ".step")
_SETTING = ".hyperparams["
"""optax keeps the learning rate and the other arguments of an optimiser among its state."""


def read(model: Any) -> Arrays:
    """Empty for a torch model. A name is the path to its array."""
    return {
        name: np.asarray(leaf)
        for prefix, owner, attribute in _train_states(model)
        for name, leaf in _leaves(prefix, getattr(owner, attribute))[0].items()
        if _SETTING not in name
    }


def weights(arrays: Arrays) -> Arrays:
    """Those of the policy's networks, without which a file does not fit."""
    own = {name: array for name, array in arrays.items() if name.startswith(_POLICY)}
    return {name: array for name, array in own.items() if not _is_optimizer(name)}


def fitting(saved: Arrays, own: Arrays) -> tuple[Arrays, list[str]]:
    """Each ``TrainState``'s weights, and its optimiser, fit whole or not at all.

    The names of the policy's states whose optimiser does not fit come second.
    """
    kept: Arrays = {}
    misfits = []
    for part in dict.fromkeys(map(_part_of, own)):
        theirs, mine = (
            {name: array.shape for name, array in side.items() if _part_of(name) == part}
            for side in (saved, own)
        )
        state, is_optimizer = part
        if theirs == mine:
            kept |= {name: saved[name] for name in mine}
        elif is_optimizer and state.startswith(_POLICY):
            misfits.append(f"{state}.opt_state")
    return kept, misfits


def write(model: Any, arrays: Arrays) -> None:
    """What ``arrays`` lacks stays as it is."""
    for prefix, owner, attribute in _train_states(model):
        leaves, structure = _leaves(prefix, getattr(owner, attribute))
        as_array = sys.modules["jax"].numpy.asarray
        new = [as_array(arrays[name]) if name in arrays else old for name, old in leaves.items()]
        setattr(owner, attribute, structure.unflatten(new))


def _train_states(model: Any) -> Iterator[tuple[str, Any, str]]:
    if (flax := sys.modules.get("flax.training.train_state")) is None:
        return
    for prefix, owner in (("", model), (_POLICY, model.policy)):
        for attribute, value in list(vars(owner).items()):
            if isinstance(value, flax.TrainState):
                yield f"{prefix}{attribute}:", owner, attribute


def _leaves(prefix: str, state: object) -> tuple[dict[str, Any], Any]:
    tree = sys.modules["jax"].tree_util
    leaves, structure = tree.tree_flatten_with_path(state)
    return {prefix + tree.keystr(path): leaf for path, leaf in leaves}, structure


def _is_optimizer(name: str) -> bool:
    return name.partition(":")[2].startswith(_OPTIMIZER)


def _part_of(name: str) -> tuple[str, bool]:
    return name.partition(":")[0], _is_optimizer(name)
