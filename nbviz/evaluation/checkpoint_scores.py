"""From a folder of weights to a history of evaluations."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any

from nbviz.core import checks
from nbviz.core.history import History
from nbviz.core.internal import internal
from nbviz.core.links import SavedModel, strongly
from nbviz.core.problems import LogWarnings
from nbviz.core.protocols import CheckpointStore
from nbviz.core.random_state import isolated
from nbviz.core.text import duration, plural, short
from nbviz.display.viewer import Status
from nbviz.display.viewers import choose_viewer
from nbviz.envs import history_envs, normalization
from nbviz.envs.api import EnvSource
from nbviz.evaluation.evaluator import Evaluator
from nbviz.policies.stores import FunctionStore, store_for
from nbviz.save import restoring
from nbviz.storage import checkpoints, files, statistics

_WEIGHTS = (".pt", ".pth", ".ckpt", ".bin", ".tar", ".zip", ".npz", ".pkl")
_SAVED_WITH = (
    "These checkpoints were trained under NormalizeObservation, and this env lacks it, so their "
    "scores are on other observations. Pass an env with the training's wrappers."
)
_SAVED_WITHOUT = (
    "This env has a NormalizeObservation, and these checkpoints were saved without statistics for "
    "it, so each may be scored on other observations than it was trained on."
)
StepReader = Callable[[Path], int | None]


def evaluate_checkpoints(
    model: Any,
    folder: str | PathLike[str],
    env: EnvSource,
    *,
    step_from: StepReader | str | None = None,
    pattern: str | None = None,
    policy: Any = None,
    show: bool = True,
    output: Any = None,
    **options: Any,
) -> History:
    """Evaluate each checkpoint in a folder, in order of step. ``model`` is left as it was.

    Files that do not fit the model, or have no step, are left out and named in one warning.

    Args:
        model: A torch module, an agent or a Stable-Baselines3 model, to load the weights into.
        folder: A run's folder, or any folder of weights with the step in their names.
        env: An id, a factory or an env.
        step_from: A function from a file's ``Path`` to its step (``None`` leaves the file out),
            or a regular expression whose first group is the step.
        pattern: Take only the files whose names match, such as ``"actor_*"``.
        policy: A function that acts through ``model``, where that is not a policy by itself.
        show: ``False`` shows no progress bar.
        output: An ``ipywidgets.Output`` to show it in.
        options: Those of :class:`Evaluator`, such as ``episodes``, ``max_steps`` and ``seed``.
    """
    store, notes = store_for(model), LogWarnings()
    if isinstance(store, FunctionStore):
        raise TypeError(
            "Weights cannot be loaded into a function. Pass it as policy=, and a model."
        )
    place = checks.as_path("folder", folder)
    found = _by_step(place, step_from, pattern, notes)
    evaluator = Evaluator(model if policy is None else policy, env, **options)
    runner = evaluator.runner
    target = runner.target
    if target is None:
        raise TypeError("env is None. Pass an id, a factory or an env to evaluate on.")
    if runner.policy_env is not None:
        runner.refuse(runner.policy_env)
    own_statistics = normalization.read(target.recipe.own)
    history = History()
    history_envs.remember(internal(history), target.replay_info, target.recipe)
    internal(history).name, internal(history).finished = place.name, True
    internal(history).status = "finished"
    paths_by_step: dict[int, Path] = {}
    saved = SavedModel(strongly(model), paths_by_step.get)
    origin = replace(runner.origin(runner.model, strongly), saved_models=[saved])
    viewer, began = choose_viewer(show, output), perf_counter()
    viewer.open()
    try:
        with isolated(), store.kept():
            for done, (step, paths) in enumerate(found.items()):
                viewer.status(_progress(history, done, len(found), perf_counter() - began))
                if loaded := _load_one(store, paths, notes):
                    runner.statistics = statistics.read(loaded) or None
                    if not normalization.fits(own_statistics, runner.statistics or ()):
                        runner.warn_once(_SAVED_WITH if runner.statistics else _SAVED_WITHOUT)
                    evaluation = evaluator.evaluate()
                    evaluation.step, evaluation.time = step, math.nan
                    paths_by_step[step] = loaded.resolve()
                    replace(origin, step=step).mark(evaluation.episodes)
                    internal(history).add_evaluation(evaluation)
        viewer.status(_progress(history, len(found), len(found), perf_counter() - began))
    finally:
        viewer.close()
    if not len(internal(history).evaluations):
        raise ValueError(f"No file in {place} could be loaded.\n{notes.message()}")
    if message := notes.message():
        checks.warn(message)
    return history


def _by_step(
    place: Path, step_from: StepReader | str | None, pattern: str | None, notes: LogWarnings
) -> dict[int, list[Path]]:
    if not place.is_dir():
        kind = NotADirectoryError if place.exists() else FileNotFoundError
        raise kind(f"There is no folder at {place}. Name the one that holds the checkpoints.")
    folder = checkpoints.folder_in(place)
    paths = [path for path in files.entries(folder) if _may_hold_weights(path, pattern)]
    if not paths:
        wanted = f"matches {pattern!r}" if pattern else f"ends in one of {', '.join(_WEIGHTS)}"
        raise FileNotFoundError(
            f"No file in {folder} {wanted}. Check the folder, or pass pattern=."
        )
    if step_from is None:
        steps = checkpoints.steps_in([path.name for path in paths])
    else:
        steps = [_step_of(path, step_from) for path in paths]
    found: dict[int, list[Path]] = {}
    # Of nbviz's files at one step, those with a return in their name are the ones evaluated then.
    for step, path in sorted(
        zip(steps, paths, strict=True), key=lambda p: "_return_" not in p[1].name
    ):
        if step is not None:
            found.setdefault(step, []).append(path)
    if unplaced := [path.name for step, path in zip(steps, paths, strict=True) if step is None]:
        problem = (
            f"The step of {plural(len(unplaced), 'file')} in {folder}, such as {unplaced[0]}, "
            "cannot be told from the name. Pass step_from=, a function from a path to its step."
        )
        if not found:
            raise ValueError(problem)
        if step_from is None:
            notes.add(f"{problem} The others were evaluated.")
    return dict(sorted(found.items()))


def _may_hold_weights(path: Path, pattern: str | None) -> bool:
    ours = checkpoints.label_of(path) is not None
    if path.name.startswith(".") or not (ours or path.is_file()):
        return False
    return fnmatchcase(path.name, pattern) if pattern else ours or path.suffix.lower() in _WEIGHTS


def _step_of(path: Path, step_from: StepReader | str) -> int | None:
    step: Any
    if isinstance(step_from, str | re.Pattern):
        match = re.search(step_from, path.name)
        step = match and match[1 if match.re.groups else 0]
    elif callable(step_from):
        try:
            step = step_from(path)
        except Exception as error:
            error.add_note(f"step_from was given {path!r}. Return None to leave a file out.")
            raise
    else:
        raise TypeError(f"step_from must be a function or a regular expression, not {step_from!r}.")
    step = int(step) if isinstance(step, str) and step.isdecimal() else step
    return checks.optional_count(f"The step of {path.name}", step, least=0)


def _load_one(store: CheckpointStore, paths: list[Path], notes: LogWarnings) -> Path | None:
    """Load the first of one step's files that fits. The others may be a critic's, or copies."""
    problems: list[str] = []
    fitting: list[Path] = []
    for path in paths:
        try:
            restoring.load(store, path)
        except Exception as error:  # An agent of the user's may refuse a file in any way.
            problems.append(f"Skipped {path.name}: {error}")
            continue
        fitting.append(path)
        if checkpoints.label_of(path) is not None:
            return path
    if len(fitting) > 1:
        notes.add(
            f"{fitting[0].name} and {fitting[1].name} have one step and both fit the model, so the "
            "first was taken. Choose with pattern=."
        )
    if fitting and len(paths) > 1:
        restoring.load(store, fitting[0])
    for problem in () if fitting else problems:
        notes.add(problem)
    return next(iter(fitting), None)


def _progress(history: History, done: int, total: int, seconds: float) -> Status:
    parts = [f"{done:,} / {plural(total, 'checkpoint')}"]
    if done:
        left = seconds * (total - done) / done
        parts.append(duration(seconds) if done == total else f"{duration(left)} left")
    if len(table := internal(history).evaluations):
        parts.append(f"return {short(table.last('return_mean'), 4)} at {table.last('step'):,.0f}")
    return Status(" · ".join(parts), done / total)
