"""A Hugging Face trainer's output folder, which may hold one training in three forms."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nbviz.core.completion_curves import REWARD, unwatched_steps
from nbviz.core.history import HistoryData
from nbviz.core.internal import internal
from nbviz.core.problems import LogWarnings
from nbviz.readers import tfevents, trainer_files, trainer_log
from nbviz.readers.merging import FilesByRole, Merger
from nbviz.readers.protocol import Match, Reader
from nbviz.readers.trainer_completions import ARGUMENTS_FILE, add_completions
from nbviz.readers.trainer_log import STATE_FILE, State, last_step, same_training
from nbviz.storage.manifest import RUN_FILE
from nbviz.storage.reading import RunReader

_PREFIXES = {"train/": "", "eval/": "eval_", "test/": "test_"}
"""Those of TensorBoard's tags, and what the trainer's own names have in their place."""


class _Source(NamedTuple):
    history: HistoryData
    path: Path
    """Its file that was written last."""
    state: State | None = None


class TrainerReader(Reader):
    """``finding.py`` gives it the files of a whole output folder, or one that the user named."""

    patterns = (STATE_FILE,)
    has_roles = False

    def match_name(self, name: str, siblings: Collection[str]) -> Match:
        is_batch = trainer_files.step_of_completions(name) is not None
        return Match.YES if is_batch else super().match_name(name, siblings)

    def read(self, files: FilesByRole, merger: Merger) -> None:
        paths = files[""]
        watched = list(_watched(paths, merger))
        sources = [*watched, *_states(paths, merger)]
        sources += _events(paths, sources, merger)
        kept = _of_the_newest_training(sources, merger.notes, is_explained=bool(watched))
        history = merger.history
        history.x_label = trainer_log.X_LABEL
        if kept:
            vars(history).update(vars(kept[0].history))
        for source in kept[1:]:
            _extend(history, source.history)
        _completions(paths, [source for source in kept if source.state], merger)


def _watched(paths: list[Path], merger: Merger) -> Iterator[_Source]:
    for manifest in (path for path in paths if path.name == RUN_FILE):
        reader = RunReader(manifest.parent)
        for history in merger.parse_each([manifest], lambda *_: reader.update()):  # noqa: B023
            if message := reader.notes.message():
                merger.notes.add(message)
            own = [path for path in paths if path.parent == manifest.parent]
            yield _Source(internal(history), max(own, key=_written))


def _states(paths: list[Path], merger: Merger) -> Iterator[_Source]:
    """The furthest that can be read, and the newest. Each repeats the log of those before it."""
    options = merger.options
    read = partial(trainer_log.read_state, x=(not options.for_curves and options.x) or "step")
    found = [path for path in paths if path.name == STATE_FILE]
    newest = max(reversed(found), key=_written, default=None)
    has_checkpoint = False
    for path in reversed(found):
        if has_checkpoint and path != newest:
            continue
        for state in merger.parse_each([path], read):
            has_checkpoint |= trainer_files.is_checkpoint(path.parent.name)
            state.history.finished = state.is_final or None
            yield _Source(state.history, path, state)


def _events(paths: list[Path], others: list[_Source], merger: Merger) -> list[_Source]:
    """They are slow to read, so only where they may know more."""
    found = [path for path in paths if tfevents.EventFileReader().match_name(path.name, ())]
    newest = max(found, key=_written, default=None)
    if newest is None or any(_is_complete(one, newest) for one in others):
        return []
    entries: dict[float, dict[str, float]] = {}
    for tag, table in tfevents.joined(found, merger).metrics.items():
        prefix = next((prefix for prefix in _PREFIXES if tag.startswith(prefix)), "")
        name = _PREFIXES.get(prefix, "") + tag.removeprefix(prefix)
        for step, value in zip(table["step"].tolist(), table["value"].tolist(), strict=True):
            entries.setdefault(step, {"step": step})[name] = value
    history = trainer_log.history_of_entries(entries[step] for step in sorted(entries))
    return [_Source(history, newest)] if history.metrics else []


def _is_complete(source: _Source, events: Path) -> bool:
    return bool(source.history.finished) and _written(source.path) >= _written(events)


def _of_the_newest_training(
    sources: list[_Source], notes: LogWarnings, *, is_explained: bool
) -> list[_Source]:
    """A training that begins anew leaves the files of the one before where they are."""
    if not sources:
        return []
    newest = max(sources, key=lambda source: _written(source.path))
    kept = []
    for source in sources:
        if source is newest or _belong_together(source.history, newest.history):
            kept.append(source)
        elif not (is_explained and newest is sources[0]):
            notes.add(f"Left out {source.path}: it is of another training than {newest.path}.")
    return kept


def _belong_together(older: HistoryData, newest: HistoryData) -> bool:
    verdict = same_training(older, newest)
    if verdict is None:  # One may be from before the other's first log, and not from after it.
        return bool(not older.metrics or last_step(older) < last_step(newest))
    return verdict


def _extend(history: HistoryData, other: HistoryData) -> None:
    """With the points that come after its own."""
    end = last_step(history) if history.metrics else -1
    if last_step(other) > end:
        history.finished = other.finished
        history.status = None
    history.finished = history.finished or other.finished
    for name, table in other.metrics.items():
        own = history.metrics.get(name)
        later = table["step"] > (own.last("step") if own else end - 1)
        if later.any():
            history.metric(name).extend(step=table["step"][later], value=table["value"][later])


def _completions(paths: list[Path], states: list[_Source], merger: Merger) -> None:
    by_step = {trainer_files.step_of_completions(path.name): path for path in paths}
    ends = [source.state.step for source in states if source.state and source.state.is_final]
    end = max(ends) if ends and merger.history.finished else float("inf")
    batches = {step: path for step, path in by_step.items() if step is not None and step <= end}
    if REWARD in merger.history.metrics:  # Where it was watched, the run has every completion.
        unwatched = set(unwatched_steps(merger.history.metrics))
        batches = {step: path for step, path in batches.items() if step in unwatched}
    if batches:
        places = [source.path.parent for source in states]
        places.append(next(iter(batches.values())).parent.parent)
        arguments = (place / ARGUMENTS_FILE for place in places)
        add_completions(batches, next(filter(Path.is_file, arguments), None), merger)


def _written(path: Path) -> int:
    return path.stat().st_mtime_ns
