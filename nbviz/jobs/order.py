"""All that a job's process needs to know, checked at the call and packed for the journey."""

from __future__ import annotations

import inspect
import io
import linecache
import marshal
import secrets
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeAlias

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from nbviz.core import checks
from nbviz.core.config import Config, as_config
from nbviz.core.events import Callback
from nbviz.dashboard.callback_list import as_callbacks
from nbviz.envs.registry import library_of
from nbviz.evaluation.evaluator import Evaluator
from nbviz.run import arguments
from nbviz.run.folder_options import folder_options
from nbviz.run.run import Run
from nbviz.save.savers import Saver
from nbviz.training import train

Make: TypeAlias = Callable[..., Any]
Options: TypeAlias = dict[str, Any]

_OF_THE_ORDER = ("directory", "resume", "overwrite", "name", "config")


class Work(NamedTuple):
    """What the jobs of a sweep share."""

    make: Make
    options: Options
    """For ``train``."""
    envs: list[EnvSpec]
    """Gymnasium's registry, where a cell may have added to it."""
    sources: dict[str, Any]
    """The text of a notebook's cells, for tracebacks."""


@dataclass(frozen=True)
class Order:
    """It has the user's objects as bytes, which only the job's own process unpacks."""

    directory: Path
    work: bytes
    setting: bytes
    total_steps: int
    resume: bool | int
    overwrite: bool
    name: str | None
    config: Config
    threads: int | None
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    working_directory: Path = field(default_factory=Path.cwd)
    import_path: list[str] = field(default_factory=lambda: list(map(str, sys.path)))


def order_for(make: Make, options: Options, threads: int | None) -> Order:
    """``options`` are those of ``train``. The folder is not looked at."""
    _check_options(options)
    directory = checks.as_path("directory", options["directory"])
    folder = folder_options(directory, options.get("resume"), options.get("overwrite"))
    own = {name: value for name, value in options.items() if name not in _OF_THE_ORDER}
    for name, value in {"make": make, **own}.items():  # One by one, to name the culprit.
        pack(name, value)
    cells = {name: one for name, one in list(linecache.cache.items()) if one[1:2] == (None,)}
    return Order(
        directory=directory,
        work=pack("make", Work(make, own, _registered_envs(), cells)),
        setting=pack("the setting", {}),
        total_steps=checks.count("total_steps", options["total_steps"]),
        resume=folder.resume,
        overwrite=folder.overwrite,
        name=None if options.get("name") is None else str(options["name"]),
        config=as_config(options.get("config")),
        threads=threads,
    )


def check_make(make: Any, setting: Mapping[str, object]) -> None:
    is_agent = hasattr(make, "learn") or library_of(make).is_model(make)
    if not callable(make) or (is_agent and not isinstance(make, type)):
        raise TypeError(
            f"A job takes a function that makes the agent, not a {type(make).__name__}, since it "
            'trains in another process. Write lambda: agents.PPO("CartPole-v1", seed=0).'
        )
    try:
        signature = inspect.signature(make)
    except ValueError:  # A builtin does not say.
        return
    try:
        signature.bind(**setting)
    except TypeError as error:
        call = ", ".join(f"{key}=..." for key in setting)
        raise TypeError(f"The job calls make({call}), which fails: {error}.") from None


def is_function(callbacks: object) -> bool:
    """Whether a job's ``callbacks`` are to be made from its agent."""
    return inspect.isroutine(callbacks) or isinstance(callbacks, partial)


def listed_callbacks(options: Options) -> list[Callback]:
    callbacks = options.get("callbacks")
    return [] if is_function(callbacks) else as_callbacks(callbacks)


def pack(name: str, thing: object) -> bytes:
    file = io.BytesIO()
    try:
        with ExitStack() as undo:
            _Pickler(file, undo).dump(thing)
    except Exception as error:  # An object's own __reduce__ may refuse in any way.
        raise TypeError(
            f"{name} cannot be sent to the job's process: {error!s:.200}. If it uses a variable "
            "that holds a file, a lock, a connection or an env, make that inside the function."
        ) from None
    return file.getvalue()


def _check_options(options: Options) -> None:
    """As far as that is possible with no agent."""
    known = list(inspect.signature(train).parameters)[1:]
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"A job has no option {unknown[0]!r}. It takes {', '.join(known)}.")
    evaluator = None
    if checks.count("eval_episodes", options.get("eval_episodes", 1), least=0):
        of_sets = {k.removeprefix("eval_"): v for k, v in options.items() if k != "eval_env"}
        of_all = {k: v for k, v in of_sets.items() if not isinstance(v, Mapping)}
        evaluator = Evaluator(lambda _: None, **_taken_by(Evaluator, of_all))
    if isinstance(sets := options.get("eval_env"), Mapping):
        arguments.set_names(sets)
    of_run = _taken_by(Run, options)
    of_run |= {"directory": None, "resume": False, "show": False}
    of_run["callbacks"] = listed_callbacks(options)
    if savers := [one for one in of_run["callbacks"] if isinstance(one, Saver)]:
        raise TypeError(
            f"This save.{type(savers[0]).__name__} would save a copy of a model that is here, and "
            "not the one that the job trains. Pass a function of the job's agent: "
            "callbacks=lambda agent: [save.Best(agent)]."
        )
    Run(evaluator=evaluator, **of_run)


def _taken_by(function: Make, options: Options) -> Options:
    taken = inspect.signature(function).parameters
    return {name: value for name, value in options.items() if name in taken}


def _registered_envs() -> list[EnvSpec]:
    """One that cannot be sent is left out, since the job may not need it."""
    specs = []
    for spec in list(gym.registry.values()):
        entry_point = spec.entry_point
        try:
            if isinstance(entry_point, str) and entry_point.startswith("__main__:"):
                creator: Any = load_env_creator(entry_point)
                spec = replace(spec, entry_point=creator)
            pack(spec.id, spec)
        except (TypeError, AttributeError):
            continue
        specs.append(spec)
    return specs


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends by value the code of a module that no import would find, as it does that of a cell."""

    def __init__(self, file: io.BytesIO, undo: ExitStack) -> None:
        super().__init__(file)
        self._undo = undo
        self._seen: set[str] = {"__main__", *cloudpickle.list_registry_pickle_by_value()}

    def reducer_override(self, thing: object) -> Any:
        if isinstance(thing, CodeType):  # cloudpickle drops the file's name, which tracebacks need.
            return marshal.loads, (marshal.dumps(thing),)
        name = thing.__module__ if isinstance(thing, type | FunctionType) else None
        if name is not None and name in sys.modules and name not in self._seen:
            self._seen.add(name)
            if not _can_import(name.partition(".")[0]):
                cloudpickle.register_pickle_by_value(sys.modules[name])
                self._undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        return super().reducer_override(thing)


def _can_import(package: str) -> bool:
    return any(finder.find_spec(package, None) for finder in sys.meta_path)
