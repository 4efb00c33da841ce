"""What a Stable-Baselines3 model's ``VecEnv`` wrappers do to an observation, done for one env."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common import vec_env
from stable_baselines3.common.preprocessing import is_image_space

from nbviz.adapters import envs, sb3_envs
from nbviz.core import checks


class Observations:
    """Normalises with the training's statistics as they are now, and stacks frames of its own."""

    def __init__(self, model: Any, env: Any) -> None:
        chain = sb3_envs.wrappers(model.get_env())
        if (strange := sb3_envs.unknown(model.get_env())) is not None:
            chain, beneath = chain[: chain.index(strange)], chain[chain.index(strange) :]
            if isinstance(env, sb3_envs.FromVecEnv):
                env.leader = model.get_vec_normalize_env()
            else:
                _check_without(strange, beneath)
        self._chain = [layer for layer in reversed(chain) if isinstance(layer, sb3_envs.APPLIED)]
        wanted = self._chain[0].venv.observation_space if self._chain else model.observation_space
        given = envs.spaces_of(env)[0]
        if not _alike(given, wanted, turned=not self._chain):
            raise ValueError(
                f"This env's observations are {given}, but the model needs {wanted}. Give it the "
                "training env's Gymnasium wrappers. A loaded model gets its VecNormalize and "
                "VecFrameStack from load(path, env=...)."
            )
        self.reset()

    def reset(self) -> None:
        self._steps = [_step_of(layer) for layer in self._chain]

    def __call__(self, observation: Any) -> Any:
        """A batch of one, as the model saw them in training."""
        if isinstance(observation, dict):
            batch: Any = {key: np.asarray(part)[None] for key, part in observation.items()}
        else:
            batch = np.asarray(observation)[None]
        for step in self._steps:
            batch = step(batch)
        return batch


def _step_of(layer: Any) -> Callable[[Any], Any]:
    if isinstance(layer, vec_env.VecNormalize):
        return layer.normalize_obs
    if isinstance(layer, vec_env.VecTransposeImage):
        return layer.transpose_observations
    theirs = layer.stacked_obs
    parts = getattr(theirs, "sub_stacked_observations", None)
    order = {key: _order(part) for key, part in parts.items()} if parts else _order(theirs)
    stack = vec_env.StackedObservations(1, theirs.n_stack, theirs.observation_space, order)
    return lambda batch: stack.update(batch, np.zeros(1, dtype=bool), [{}])[0]


def _order(stack: Any) -> str:
    return "first" if stack.channels_first else "last"


def _check_without(strange: Any, beneath: list[Any]) -> None:
    name = type(strange).__name__
    if needed := [type(layer).__name__ for layer in beneath if isinstance(layer, sb3_envs.APPLIED)]:
        raise ValueError(
            f"The model's observations pass through {needed[0]} and {name}, which nbviz cannot "
            "apply to a Gymnasium env. Pass a VecEnv of one env with the same wrappers."
        )
    checks.warn(
        f"The model was trained under {name}, which nbviz does not apply. Unless this env does "
        "the same itself, pass a VecEnv of one env with that wrapper."
    )


def _alike(given: Any, wanted: Any, *, turned: bool) -> bool:
    """With ``turned``, an image's channels may come last: the model moves them itself."""
    if isinstance(given, spaces.Dict) and isinstance(wanted, spaces.Dict):
        same_keys = set(given.keys()) == set(wanted.keys())
        return same_keys and all(_alike(given[key], wanted[key], turned=turned) for key in given)
    if not isinstance(given, spaces.Box) or not isinstance(wanted, spaces.Box):
        return bool(given == wanted)
    if turned and is_image_space(given) and (given.shape[2], *given.shape[:2]) == wanted.shape:
        return True
    return given.shape == wanted.shape
