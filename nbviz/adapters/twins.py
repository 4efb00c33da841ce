"""A second env like a given one, to evaluate, play or render on."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any

from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv, VectorWrapper

from nbviz.adapters.envs import (
    RECORDING,
    REWARD_CHANGING,
    Env,
    Transparent,
    is_sb3,
    layers,
    make,
    step_limit,
)
from nbviz.adapters.isolation import isolated
from nbviz.adapters.reach import closed_over, global_names, reachable

_LEARNING = (wrappers.NormalizeObservation,)


def twin(env: Any) -> Callable[[], Env]:
    """A factory of separate single envs like ``env``, which render if they can.

    Raises ``ValueError``, with the cause alone, where no faithful one can be made.
    """
    if is_sb3(env):
        from nbviz.adapters import sb3_envs

        return sb3_envs.twin(env)
    if isinstance(env, VectorEnv):
        return _twin_of_vector(env)
    while isinstance(env, Transparent) or type(env).__name__ in RECORDING:
        env = env.env
    _refuse_learning(env)
    spec, settings = _rebuildable(env.spec), _settings(env)
    if spec is None or _reaches([part.kwargs for part in spec.additional_wrappers], env):
        return copier(env)
    if spec.additional_wrappers:
        try:
            with isolated():
                _remake(spec, settings).close()
        except TypeError:  # A wrapper has recorded arguments that it does not take.
            return copier(env)
    return lambda: _remake(spec, settings)


def copier(env: Any) -> Callable[[], Env]:
    """A factory of deep copies, for an env or a wrapper that no spec describes."""
    _refuse_learning(env)
    base = env.unwrapped
    stand_ins: dict[int, Any] = {}
    try:
        with isolated():  # Copying some envs makes them anew, which may draw random numbers.
            if base.spec is not None:  # A new one can render, and holds no window or surface.
                stand_ins[id(base)] = _remake(base.spec, _settings(env)).unwrapped
            for layer in layers(env):
                if type(layer).__name__ == "RecordVideo":
                    raise ValueError("its RecordVideo would film over the original's videos")
                if (log_file := vars(layer).get("results_writer")) is not None:  # Of a Monitor.
                    stand_ins[id(log_file)] = None
            pristine = _deep_copy(env, stand_ins)
            if _reaches([vars(layer) for layer in layers(pristine)], env):
                raise ValueError("a function in it would go on reading the original")
    except Exception as error:
        raise ValueError(f"it has no complete spec and cannot be copied ({error})") from error
    return lambda: _deep_copy(pristine, {})


def _deep_copy(env: Any, memo: dict[int, Any]) -> Any:
    """``deepcopy`` shares functions, and many a wrapper holds a lambda that reads the env."""
    own, rebuilt = set(map(id, layers(env))), []
    for old in reachable(*map(vars, layers(env))):
        if isinstance(old, FunctionType):
            named = {name: old.__globals__.get(name) for name in global_names(old.__code__)}
            if own.isdisjoint(map(id, [*closed_over(old), *named.values()])):
                continue
            cells = tuple(CellType(cell.cell_contents) for cell in old.__closure__ or ())
            new = FunctionType(old.__code__, dict(old.__globals__), None, old.__defaults__, cells)
            new.__kwdefaults__, memo[id(old)] = old.__kwdefaults__, new
            rebuilt.append((new, named))
    copied = copy.deepcopy(env, memo)
    for new, named in rebuilt:
        for cell in new.__closure__ or ():
            cell.cell_contents = memo.get(id(cell.cell_contents), cell.cell_contents)
        new.__globals__.update({name: memo[id(v)] for name, v in named.items() if id(v) in memo})
    return copied


def _reaches(roots: list[Any], env: Any) -> bool:
    return not set(map(id, layers(env))).isdisjoint(map(id, reachable(*roots)))


def _refuse_learning(env: Any) -> None:
    for layer in layers(env):
        if isinstance(layer, _LEARNING):
            raise ValueError(f"a new {type(layer).__name__} would not have its statistics")


def _settings(env: Any) -> dict[str, Any]:
    """The env's plain attributes: a user may have set one, such as gravity, after ``gym.make``."""
    public = {name: v for name, v in vars(env.unwrapped).items() if not name.startswith("_")}
    return {name: v for name, v in public.items() if type(v) in (bool, int, float)}


def _remake(spec: EnvSpec, settings: dict[str, Any]) -> Env:
    env = make(spec)
    own = _settings(env)
    vars(env.unwrapped).update({name: settings[name] for name in own.keys() & settings.keys()})
    return env


def _twin_of_vector(env: Any) -> Callable[[], Env]:
    for layer in layers(env):
        harmless = isinstance(layer, (Transparent, *REWARD_CHANGING))
        name = type(layer).__name__
        if isinstance(layer, VectorWrapper) and not harmless and name not in RECORDING:
            raise ValueError(f"its vector wrapper {name} cannot be put on a single env")
    base = env.unwrapped
    if hasattr(base, "envs"):
        return twin(base.envs[0])
    if hasattr(base, "env_fns"):
        with base.env_fns[0]() as single:
            return twin(single)
    if base.spec is None or base.spec.entry_point is None:
        raise ValueError("it is a vector env with no single form")
    vector_only = {"num_envs", "vectorization_mode", "vector_kwargs", "max_episode_steps"}
    kwargs = {key: value for key, value in base.spec.kwargs.items() if key not in vector_only}
    spec = dataclasses.replace(base.spec, kwargs=kwargs, max_episode_steps=step_limit(env))
    return lambda: make(spec)


def _rebuildable(spec: EnvSpec | None) -> EnvSpec | None:
    if spec is None:
        return None
    skipped = {*RECORDING, "RenderCollection"}
    kept = tuple(
        wrapper
        for wrapper in spec.additional_wrappers
        if wrapper.name not in skipped and not wrapper.entry_point.startswith("nbviz.")
    )
    if any(wrapper.kwargs is None for wrapper in kept):
        return None
    return dataclasses.replace(spec, additional_wrappers=kept)
