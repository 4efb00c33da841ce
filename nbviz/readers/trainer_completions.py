"""The Parquet files that TRL writes under ``log_completions=True``: one batch at each log."""

from __future__ import annotations

import heapq
import pickletools
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from nbviz.core.checks import require
from nbviz.core.completion_curves import EQUAL_GROUPS, REWARD, curves_of
from nbviz.core.completions import Completions, Source
from nbviz.core.groups import Group, groups_of, weighted_sum
from nbviz.core.history import HistoryData
from nbviz.core.problems import MAX_FILE_BYTES, LogError, LogWarnings
from nbviz.readers.merging import Merger
from nbviz.readers.trainer_log import last_step

ARGUMENTS_FILE = "training_args.bin"
_SCORE = re.compile(r"rewards/(.+)/mean")
_TEXTS = ("prompt", "completion")
_NO_SCORES = (*_TEXTS, "step", "advantage")
_MOST_ARGUMENT_BYTES = 2**24


@dataclass(frozen=True)
class _Recipe:
    """How to make groups of a file's rows.

    Attributes:
        names: Of the reward functions. With none, each column of real numbers is taken for one.
        weights: One for each; ``None`` if each is 1.
    """

    names: list[str]
    weights: list[float] | None
    group_size: int | None


def add_completions(paths: Mapping[int, Path], arguments: Path | None, merger: Merger) -> None:
    """The trainer's curves are in the history already, and so are any watched completions."""
    history = merger.history
    try:
        require("pyarrow.parquet", "trl")
    except ModuleNotFoundError as error:
        merger.failures.append(LogError(f"{next(iter(paths.values())).parent}: {error}"))
        return
    recipe = _recipe(history, arguments, merger.notes)
    has_curves = "reward" in history.metrics
    is_watched = REWARD in history.metrics
    kept: dict[int, Path] = {}
    before: object = None
    for step, path in paths.items():
        for groups in merger.parse_each([path], partial(_read, recipe, step)):
            batch = repr([(group.prompt, group.completions, group.scores) for group in groups])
            if batch != before and groups and _is_of_training(step, history, has_curves):
                kept[step] = path
                curves = {} if is_watched else curves_of(groups)
                for name in [EQUAL_GROUPS] if has_curves else curves:
                    if name in curves:
                        history.metric(name).append((step, np.nan, curves[name]))
            before = batch
    sources: list[Source] = [partial(_all_groups, recipe, kept)]
    if history.completions.archive is not None:
        sources.append(history.completions.archive)
    history.completions = Completions.stored(partial(_by_step, sources))


def _by_step(sources: list[Source]) -> Iterable[Group]:
    return heapq.merge(*(read() for read in sources), key=lambda group: group.step)


def _is_of_training(step: int, history: HistoryData, has_curves: bool) -> bool:
    """An evaluation writes its own completions over the file of its step."""
    evaluations = [table for name, table in history.metrics.items() if name.startswith("eval_")]
    if not (has_curves and evaluations):
        return True
    return step <= last_step(history) and not any(step in one["step"] for one in evaluations)


def _recipe(history: HistoryData, arguments: Path | None, notes: LogWarnings) -> _Recipe:
    names = [found[1] for name in history.metrics if (found := _SCORE.fullmatch(name))]
    settings = _settings(arguments) if arguments else {}
    weights = settings.get("reward_weights") or None
    if "reward_weights" not in settings and not _adds_up(history, names):
        weights = [np.nan] * len(names)
        notes.add(
            f"The reward is not the plain sum of the scores, and no {ARGUMENTS_FILE} gives their "
            "weights, so each completion's total is NaN. trainer.save_model() writes that file."
        )
    sizes = settings.get("num_generations") or [0]
    return _Recipe(names, weights, int(sizes[0]) or None)


def _adds_up(history: HistoryData, names: list[str]) -> bool:
    tables = [history.metrics[f"rewards/{name}/mean"] for name in names]
    total = history.metrics.get("reward")
    if not (total and tables):
        return True
    if any(len(table) != len(total) for table in tables):
        return False
    return np.allclose(sum(table["value"] for table in tables), total["value"], 1e-4, 1e-5)


def _settings(path: Path) -> dict[str, list[float]]:
    """The numbers after two names in the pickle's list of instructions. None of those is run."""
    found = {}
    with suppress(OSError, ValueError, StopIteration, zipfile.BadZipFile):
        with zipfile.ZipFile(path) as archive:
            member = next(name for name in archive.namelist() if name.endswith("data.pkl"))
            data = archive.open(member).read(_MOST_ARGUMENT_BYTES)
        instructions: list[tuple[str, Any]] = [
            (code.name, value) for code, value, _ in pickletools.genops(data)
        ]
        for place, (_, name) in enumerate(instructions):
            if name in ("reward_weights", "num_generations"):
                own = takewhile(lambda one: not isinstance(one[1], str), instructions[place + 1 :])
                numbers = (one for code, one in own if code.startswith(("BININT", "BINFLOAT")))
                found[name] = [float(one) for one in numbers]
    return found


def _all_groups(recipe: _Recipe, paths: Mapping[int, Path]) -> Iterator[Group]:
    for step, path in paths.items():
        with suppress(OSError):  # The history reports those that are gone.
            yield from _read(recipe, step, path, LogWarnings())


def _read(recipe: _Recipe, step: int, path: Path, notes: LogWarnings) -> list[Group]:
    columns = _columns(path)
    if missing := [name for name in (*_TEXTS, *recipe.names) if name not in columns]:
        raise LogError(f"{path} is not of this training's completions: it lacks {missing[0]!r}.")
    if not columns["completion"]:
        return []
    names = [name for name in columns if name in recipe.names] or [
        name
        for name, values in columns.items()
        if name not in _NO_SCORES and isinstance(values[0], float)
    ]
    scores = {name: np.array(columns[name], dtype=np.float64) for name in names}
    weights = recipe.weights or [1.0] * len(names)
    if len(weights) != len(names):  # Functions of one name have one column.
        weights = [np.nan] * len(names)
    prompts, completions = (list(map(_without_gaps, columns[name])) for name in _TEXTS)
    try:
        return groups_of(
            prompts,
            completions,
            scores,
            total=weighted_sum(list(scores.values()), weights),
            advantages=columns.get("advantage"),
            group_size=recipe.group_size,
            step=step,
        )
    except TypeError as error:
        raise LogError(f"{path} is not a table of TRL's completions: {error}") from None


def _columns(path: Path) -> dict[str, list[Any]]:
    with require("pyarrow.parquet", "trl").ParquetFile(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > MAX_FILE_BYTES:
            raise LogError(f"{path} unpacks to more than the limit of {MAX_FILE_BYTES >> 30} GiB.")
        columns: dict[str, list[Any]] = file.read().to_pydict()
    return columns


def _without_gaps(text: object) -> object:
    """Parquet gives every message the keys of all the others."""
    if isinstance(text, dict):
        return {key: _without_gaps(value) for key, value in text.items() if value is not None}
    return list(map(_without_gaps, text)) if isinstance(text, list) else text
