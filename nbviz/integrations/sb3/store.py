"""A Stable-Baselines3 model in its own zip format, with ``VecNormalize``'s statistics added."""

from __future__ import annotations

import copy
import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize

from nbviz.core import checks
from nbviz.integrations.sb3 import envs
from nbviz.policies.module_store import misfit

_MEMBER = "nbviz-normalize.npz"
_COUNTERS = (
    *("num_timesteps", "_n_updates", "_episode_num", "_current_progress_remaining"),
    *("exploration_rate", "_n_calls"),
)
_MOMENTS = ("mean", "var", "count")
_SETTINGS = ("clip_obs", "epsilon")


class _State(NamedTuple):
    parameters: dict[str, Any]
    """The state dicts of the networks and the optimisers."""
    variables: dict[str, Any]
    """Lone tensors, such as SAC's entropy coefficient."""
    counters: dict[str, Any]
    statistics: dict[str, Any]


class SB3Store:
    """Loading is in place, and unpickles nothing: the model keeps its own hyperparameters."""

    suffix = ".zip"

    def __init__(self, model: BaseAlgorithm) -> None:
        self._model = model

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            self._model.save(file)
        statistics = io.BytesIO()  # Even if empty: it tells that there was no normalisation.
        np.savez(statistics, **self._state().statistics)
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(_MEMBER, statistics.getvalue())

    def load(self, path: Path) -> int | None:
        saved, ours = self._read(path)
        own = self._state()
        if problem := _misfit(saved, own):
            raise ValueError(
                f"{path} does not fit this {type(self._model).__name__}: {problem}. Make the model "
                "with the env, wrappers and arguments that it was saved with."
            )
        if ours and _observed(saved.statistics) != _observed(own.statistics):
            raise ValueError(
                f"{path} was saved {_normalising(saved)}, and this model is {_normalising(own)}, "
                "so it would get the wrong observations. Give it an env with the same wrappers."
            )
        if not ours and _observed(own.statistics):
            checks.warn(
                "Files from Stable-Baselines3's own save hold no VecNormalize statistics, so this "
                "model keeps its present ones, and may score unlike it did when it was saved."
            )
        self._apply(saved)
        step: int | None = saved.counters.get("num_timesteps")
        return step

    @contextmanager
    def kept(self) -> Iterator[None]:
        state = copy.deepcopy(self._state())
        try:
            yield
        finally:
            self._apply(state)

    def _read(self, path: Path) -> tuple[_State, bool]:
        with path.open("rb") as file:
            try:
                _, parameters, variables = load_from_zip_file(file, load_data=False, device="cpu")
                with zipfile.ZipFile(file) as archive:
                    data, ours = json.loads(archive.read("data")), _MEMBER in archive.namelist()
                    statistics = dict(np.load(io.BytesIO(archive.read(_MEMBER)))) if ours else {}
            except Exception as error:  # zipfile and torch fail on a stranger's file in many ways.
                raise ValueError(
                    f"{path} is not a Stable-Baselines3 model's file, or it is damaged."
                ) from error
        counters = {name: data[name] for name in _COUNTERS if type(data.get(name)) in (int, float)}
        return _State(parameters, variables or {}, counters, statistics), ours

    def _state(self) -> _State:
        """It shares memory with the model."""
        model = self._model
        _, names = model._get_torch_save_params()  # noqa: SLF001 (it has no public form)
        variables = {name: attrgetter(name)(model) for name in names}
        return _State(
            model.get_parameters(),
            {name: tensor.detach() for name, tensor in variables.items() if tensor is not None},
            {name: getattr(model, name) for name in _COUNTERS if hasattr(model, name)},
            {key: getattr(owner, name) for key, owner, name in self._statistics()},
        )

    def _apply(self, state: _State) -> None:
        model = self._model
        for name, values in state.parameters.items():
            part = attrgetter(name)(model)
            getattr(part, "_orig_mod", part).load_state_dict(values)
        for name, tensor in self._state().variables.items():
            tensor.copy_(state.variables[name])
        vars(model).update({k: v for k, v in state.counters.items() if hasattr(model, k)})
        for key, owner, name in self._statistics():
            if key in state.statistics:
                value = state.statistics[key]
                setattr(owner, name, float(value) if name in (*_SETTINGS, "count") else value)

    def _statistics(self) -> Iterator[tuple[str, Any, str]]:
        """A key for each number or array of each ``VecNormalize``, with its owner and name."""
        layers = envs.wrappers(self._model.get_env())
        for index, layer in enumerate(each for each in layers if isinstance(each, VecNormalize)):
            running = {"return": layer.ret_rms}
            if layer.norm_obs and isinstance(layer.obs_rms, dict):
                running |= {f"observation/{key}": part for key, part in layer.obs_rms.items()}
            elif layer.norm_obs:
                running["observation"] = layer.obs_rms
            for kind, owner in running.items():
                yield from ((f"{index}/{kind}/{name}", owner, name) for name in _MOMENTS)
            yield from ((f"{index}/{name}", layer, name) for name in _SETTINGS)


def _misfit(saved: _State, own: _State) -> str | None:
    for theirs, mine in ((saved.parameters, own.parameters), (saved.variables, own.variables)):
        for name in sorted(theirs.keys() ^ mine.keys()):
            if name in mine or theirs[name] is not None:
                return f"{name} is only in the {'model' if name in mine else 'file'}"
    for name, mine in own.parameters.items():
        theirs = saved.parameters[name]
        if "param_groups" not in mine:
            if problem := misfit(theirs, mine):
                return problem
        elif ("betas" in theirs["param_groups"][0]) != ("betas" in mine["param_groups"][0]):
            return f"its {name} is of another kind"  # As A2C's is to PPO's.
    return None


def _observed(statistics: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    return {key: np.shape(value) for key, value in statistics.items() if "/observation/" in key}


def _normalising(state: _State) -> str:
    shapes = [shape for key, shape in _observed(state.statistics).items() if key.endswith("/mean")]
    if not shapes:
        return "without a VecNormalize of observations"
    return f"under a VecNormalize of observations shaped {', '.join(map(str, shapes))}"
