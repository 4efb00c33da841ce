"""What a Stable-Baselines3 model's ``VecEnv`` wrappers do to an observation, done by nbviz."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common import vec_env
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv

from nbviz.core import checks
from nbviz.envs import batches
from nbviz.envs.api import spaces_of
from nbviz.integrations.sb3 import envs


class Preprocessor:
    """Normalises with the statistics as they are now, and stacks frames for each episode apart."""

    def __init__(self, chain: Sequence[Any]) -> None:
        self._chain = chain
        self._stacks = any(isinstance(layer, vec_env.VecFrameStack) for layer in chain)
        self.begin(1)

    def begin(self, size: int) -> None:
        count = size if self._stacks else 1
        self._steps = [[_step_of(layer) for layer in self._chain] for _ in range(count)]

    def __call__(self, batch: object, live: Sequence[int] = (0,)) -> Any:
        """The batch as the model saw it in training."""
        if not self._stacks:
            return _through(self._steps[0], batch)
        done = [
            _through(self._steps[episode], batches.item(batch, slice(row, row + 1)))
            for row, episode in enumerate(live)
        ]
        return batches.stack([batches.item(one, 0) for one in done])


def source_of_wrappers(model: BaseAlgorithm, given: object) -> Any:
    """The ``VecEnv`` whose wrappers the model acts under: its own, or one that came with it."""
    own = model.get_env()
    if not isinstance(given, vec_env.VecEnv):
        return own
    normalizes = vec_env.unwrap_vec_normalize(given) and not model.get_vec_normalize_env()
    return given if own is None or normalizes else own


def preprocessor_for(model: BaseAlgorithm, env: object, venv: VecEnv) -> Preprocessor:
    """``venv`` is the ``source_of_wrappers``, and ``env`` the Gymnasium env to play on."""
    if (strange := envs.unknown(venv)) is not None:
        if not isinstance(env, envs.FromVecEnv):
            _check_without(strange, envs.wrappers(strange))
        elif venv is model.get_env():
            env.leader = model.get_vec_normalize_env()
    chain = envs.applied(venv)
    wanted = chain[0].venv.observation_space if chain else model.observation_space
    given = spaces_of(env)[0]
    shown = chain[-1].observation_space if chain else given
    if not (_alike(given, wanted, turned=not chain) and _alike(shown, model.observation_space)):
        raise ValueError(
            f"This env's observations are {shown if given == wanted else given}, but the model "
            f"needs {model.observation_space if given == wanted else wanted}. Give it the training "
            "env's Gymnasium wrappers. For a loaded model, pass a VecEnv with its VecNormalize and "
            "VecFrameStack."
        )
    return Preprocessor(chain)


def _through(steps: Sequence[Callable[[Any], Any]], batch: object) -> Any:
    for step in steps:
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


def _check_without(strange: object, beneath: list[Any]) -> None:
    name = type(strange).__name__
    if needed := [type(layer).__name__ for layer in beneath if isinstance(layer, envs.APPLIED)]:
        raise ValueError(
            f"The model's observations pass through {needed[0]} and {name}, which nbviz cannot "
            "apply to a Gymnasium env. Pass a VecEnv of one env with the same wrappers."
        )
    if name == "SB3VecEnvWrapper":
        checks.warn(
            "SuperSuit makes an env of each agent, so the training's returns are single agents', "
            "and those of a PettingZoo env are the team's sum. Compare the training with "
            "eval/return/<agent>, and give this env the same SuperSuit wrappers."
        )
        return
    checks.warn(
        f"The model was trained under {name}, which nbviz does not apply. Unless this env does "
        "the same itself, pass a VecEnv of one env with that wrapper."
    )


def _alike(given: object, wanted: object, *, turned: bool = True) -> bool:
    """With ``turned``, an image's channels may come last: the model moves them itself."""
    if isinstance(given, spaces.Dict) and isinstance(wanted, spaces.Dict):
        same_keys = set(given.keys()) == set(wanted.keys())
        return same_keys and all(_alike(given[key], wanted[key], turned=turned) for key in given)
    if not isinstance(given, spaces.Box) or not isinstance(wanted, spaces.Box):
        return bool(given == wanted)
    if turned and is_image_space(given) and (given.shape[2], *given.shape[:2]) == wanted.shape:
        return True
    return given.shape == wanted.shape
