"""A Stable-Baselines3 model in its own zip format, with the arrays that the format lacks."""

from __future__ import annotations

import copy
import dataclasses
import io
import json
import zipfile
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file

from nbviz.core import checks
from nbviz.core.arrays import Array, Arrays, Floats
from nbviz.core.config import without_secrets
from nbviz.core.protocols import CheckpointStore
from nbviz.envs import batches
from nbviz.integrations.sb3 import replay_buffer, vec_statistics
from nbviz.integrations.sb3.learned_state import LearnedState
from nbviz.policies.isolation import inference

_STATISTICS = "nbviz-normalize.npz"
_JAX_ARRAYS = "nbviz-jax.npz"


class SB3Store(CheckpointStore):
    """Loading is in place, and unpickles nothing: the model keeps its own hyperparameters."""

    suffix = ".zip"
    is_exact = True

    def __init__(self, model: BaseAlgorithm) -> None:
        self._model = model
        self.observation_space = model.observation_space

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            self._without_secrets().save(file)
        state = LearnedState.of(self._model)
        with zipfile.ZipFile(path, "a") as archive:
            _add(archive, _STATISTICS, state.statistics)  # Even if empty: there were none.
            if state.jax_arrays:
                _add(archive, _JAX_ARRAYS, state.jax_arrays)

    def load(self, path: Path) -> int | None:
        saved, attributes, is_ours = _read(path)
        own, name = LearnedState.of(self._model), type(self._model).__name__
        if not saved.has_weights:
            if not self._was_loaded_from(attributes):
                raise ValueError(
                    f"{path} has its weights only in a pickle, if at all, and nbviz runs none. If "
                    f"you trust the file, make the model with {name}.load(path, env=env)."
                )
            saved = own._replace(statistics=saved.statistics)
        if problem := saved.misfit(own):
            raise ValueError(
                f"{path} does not fit this {name}: {problem}. Make the model with the env, "
                "wrappers and arguments that it was saved with."
            )
        _check_statistics(path, saved.statistics if is_ours else None, own.statistics)
        saved.adapted_to(self._model).put_into(self._model)
        step: int | None = saved.counters.get("num_timesteps")
        return step

    @contextmanager
    def kept(self) -> Iterator[None]:
        state = copy.deepcopy(LearnedState.of(self._model))
        try:
            yield
        finally:
            state.put_into(self._model)

    def actions(self, observations: Sequence[Any]) -> Floats:
        with inference([self._model.policy]):
            actions, _ = self._model.predict(batches.stack(observations), deterministic=True)
        return np.asarray(actions, np.float64).reshape(len(observations), -1)

    def experience(self) -> Iterator[tuple[str, Array]]:
        buffer = getattr(self._model, "replay_buffer", None)
        return iter(()) if buffer is None else replay_buffer.contents(buffer)

    def refill(self, experience: Arrays, *, is_current: bool) -> None:
        buffer = getattr(self._model, "replay_buffer", None)
        replay_buffer.refill(buffer, experience, is_current=is_current)

    def _without_secrets(self) -> BaseAlgorithm:
        """The library writes every attribute of a model into its file."""
        settings = {k: v for k, v in vars(self._model).items() if _may_hold_settings(v)}
        model = copy.copy(self._model)
        vars(model).update(without_secrets(settings))
        return model

    def _was_loaded_from(self, attributes: dict[str, Any]) -> bool:
        """``start_time`` is that of a ``learn``, in nanoseconds, so no other training has it."""
        marks = ("start_time", "num_timesteps", "_n_updates")
        is_same = all(attributes.get(name) == getattr(self._model, name) for name in marks)
        return is_same and bool(self._model.start_time) and LearnedState.of(self._model).has_weights


def _may_hold_settings(value: object) -> bool:
    kinds = (str, Path, Mapping, list, tuple, Namespace, SimpleNamespace)
    return isinstance(value, kinds) or dataclasses.is_dataclass(value)


def _add(archive: zipfile.ZipFile, name: str, arrays: Arrays) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        np.savez(member, **arrays)  # type: ignore[arg-type]


def _read(path: Path) -> tuple[LearnedState, dict[str, Any], bool]:
    """With the model's attributes that are numbers, and whether nbviz wrote the file."""
    with path.open("rb") as file:
        try:
            _, parameters, variables = load_from_zip_file(file, load_data=False, device="cpu")
            with zipfile.ZipFile(file) as archive:
                data = json.loads(archive.read("data"))
                numbers = {name: one for name, one in data.items() if type(one) in (int, float)}
                arrays = {
                    name: dict(np.load(io.BytesIO(archive.read(name))))
                    for name in {_STATISTICS, _JAX_ARRAYS}.intersection(archive.namelist())
                }
            statistics, jax_arrays = arrays.get(_STATISTICS, {}), arrays.get(_JAX_ARRAYS, {})
            state = LearnedState.from_parts(
                parameters, variables or {}, numbers, statistics, jax_arrays
            )
        except Exception as error:  # zipfile and torch fail on a stranger's file in many ways.
            raise ValueError(
                f"{path} is not a Stable-Baselines3 model's file, or it is damaged."
            ) from error
    return state, numbers, _STATISTICS in arrays


def _check_statistics(path: Path, saved: Arrays | None, own: Arrays) -> None:
    if saved is not None and vec_statistics.observed(saved) != vec_statistics.observed(own):
        raise ValueError(
            f"{path} was saved {vec_statistics.described(saved)}, and this model is "
            f"{vec_statistics.described(own)}, so it would get the wrong observations. Give it an "
            "env with the same wrappers."
        )
    if saved is None and vec_statistics.observed(own):
        checks.warn(
            "Files from Stable-Baselines3's own save hold no VecNormalize statistics, so this "
            "model keeps its present ones, and may score unlike it did when it was saved."
        )
