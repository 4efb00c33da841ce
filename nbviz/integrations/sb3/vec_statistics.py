"""The running statistics of a model's ``VecNormalize`` wrappers, by name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecNormalize

from nbviz.core.arrays import Arrays
from nbviz.integrations.sb3 import envs


def read(venv: Any) -> Arrays:
    return {key: np.asarray(getattr(owner, name)) for key, owner, name in _places(venv)}


def write(venv: Any, statistics: Arrays) -> None:
    for key, owner, name in _places(venv):
        if key in statistics:
            setattr(owner, name, float(statistics[key]) if name == "count" else statistics[key])


def observed(statistics: Arrays) -> dict[str, tuple[int, ...]]:
    """The shapes of those that change what the policy sees."""
    return {key: value.shape for key, value in statistics.items() if "/observation/" in key}


def described(statistics: Arrays) -> str:
    shapes = [shape for key, shape in observed(statistics).items() if key.endswith("/mean")]
    if not shapes:
        return "without a VecNormalize of observations"
    return f"under a VecNormalize of observations shaped {', '.join(map(str, shapes))}"


def _places(venv: Any) -> Iterator[tuple[str, Any, str]]:
    """A key for each number or array, with its owner and its name there."""
    layers = [layer for layer in envs.wrappers(venv) if isinstance(layer, VecNormalize)]
    for index, layer in enumerate(layers):
        running = {"return": layer.ret_rms}
        if layer.norm_obs and isinstance(layer.obs_rms, dict):
            running |= {f"observation/{key}": part for key, part in layer.obs_rms.items()}
        elif layer.norm_obs:
            running["observation"] = layer.obs_rms
        for kind, owner in running.items():
            yield from (
                (f"{index}/{kind}/{name}", owner, name) for name in ("mean", "var", "count")
            )
