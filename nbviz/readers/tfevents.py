"""TensorBoard event files of TF1, TF2, torch and tensorboardX: every scalar, with no sampling."""

from __future__ import annotations

import itertools
import math
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.checks import require
from nbviz.core.history import HistoryData
from nbviz.core.names import TUNE_PREFIX
from nbviz.core.problems import LogError, LogWarnings, quoted
from nbviz.core.text import plural
from nbviz.readers.merging import FilesByRole, Merger
from nbviz.readers.protocol import Match, Reader

if TYPE_CHECKING:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary

_FIRST_RECORDS = 40
_FRAMING_BYTES = 16
"""A record's length and two checksums. TensorBoard's reader checks them, but stops at damage
without saying where. We count bytes only for the promised warning about what was skipped."""


@dataclass
class Session:
    """What one writer logged from its start, or from a declared restart."""

    path: Path
    began: float
    purge_from: float = math.inf
    """Earlier sessions' points from this step on are dropped."""
    points: defaultdict[str, array[float]] = field(
        default_factory=lambda: defaultdict(lambda: array("d"))
    )
    """For each tag, its steps, wall times and values in turn."""


class EventFileReader(Reader):
    patterns = ("*tfevents*",)

    def read(self, files: FilesByRole, merger: Merger) -> None:
        for role, paths in files.items():
            merger.add(_join(_sessions(paths, merger), merger.notes), role)

    def match_name(self, name: str, siblings: Collection[str]) -> Match:
        is_marker = name.lower().endswith((".profile-empty", ".sagemaker-uploaded"))
        return Match.NO if is_marker else super().match_name(name, siblings)

    def match_content(self, path: Path, head: bytes) -> Match:
        # Not through TensorBoard: without it, the user must still be told what to install.
        return Match.YES if b"brain.Event:" in head[:64] else Match.NO

    def describe(self) -> str:
        return "TensorBoard event files"


def joined(paths: list[Path], merger: Merger) -> HistoryData:
    """The series of a tool whose every start and resume is a file, so that none needs a warning."""
    return _join(_sessions(paths, merger), LogWarnings())


def merge_add_scalars(root: Path, paths: list[Path], merger: Merger) -> bool:
    """Merge sub-folders of ``root`` if ``add_scalars`` made them: each is named after its tag."""
    for folder in sorted({path.parent for path in paths}):
        name = folder.relative_to(root).as_posix()
        sessions = _sessions([path for path in paths if path.parent == folder], merger)
        tags = {tag for session in sessions for tag in session.points}
        if len(tags) != 1:
            return False
        tag = tags.pop()
        if not name.replace("/", "_").startswith(tag.replace("/", "_") + "_"):
            return False
        for table in _join(sessions, merger.notes).metrics.values():
            merger.history.metrics[f"{tag}/{name[len(tag) + 1 :]}"] = table
    return True


def first_values(path: Path) -> Iterator[Summary.Value]:
    """Those of a file's first records, where a script writes its settings."""
    for event, _ in itertools.islice(_events(path), _FIRST_RECORDS):
        yield from event.summary.value


def _events(path: Path) -> Iterator[tuple[Event, int]]:
    """Each with its size, up to the first that is damaged."""
    loader = require("tensorboard.backend.event_processing.event_file_loader", "tensorboard")
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]
    from tensorboard.compat.proto.event_pb2 import Event

    with suppress(DecodeError):
        for record in loader.RawEventFileLoader(str(path)).Load():
            yield Event.FromString(record), len(record) + _FRAMING_BYTES


def _sessions(paths: list[Path], merger: Merger) -> list[Session]:
    read = partial(_read_file, without_tune=merger.is_tune_trial)
    try:
        return [session for sessions in merger.parse_each(paths, read) for session in sessions]
    except ModuleNotFoundError as error:
        if not (merger.is_tune_trial or any(isinstance(f, type(error)) for f in merger.failures)):
            merger.failures.append(error)
        return []


def _read_file(path: Path, notes: LogWarnings, *, without_tune: bool) -> list[Session]:
    """``without_tune`` skips a file that Ray Tune wrote."""
    size, read = path.stat().st_size, 0
    sessions: list[Session] = []
    plugins: dict[str, str] = {}
    for event, length in _events(path):
        read += length
        if not sessions:
            sessions.append(Session(path, event.wall_time))
        if event.session_log.status == event.session_log.START:
            sessions.append(Session(path, sessions[0].began, event.step))
        for value in event.summary.value:
            if without_tune and value.tag.startswith(TUNE_PREFIX):
                return []
            if (number := _scalar(value, plugins)) is not None:
                sessions[-1].points[value.tag].extend((event.step, event.wall_time, number))
    if not sessions:
        raise LogError(f"{path} is not a TensorBoard event file, or its first record is damaged.")
    if read < size:
        notes.add(
            f"Skipped the last {plural(size - read, 'byte')} of {size:,} in {path}: the record "
            "there is half-written or damaged."
        )
    return sessions


def _join(sessions: list[Session], notes: LogWarnings) -> HistoryData:
    """One folder's series. Where a resumed run logs steps again, the newer points are kept."""
    sessions = sorted(sessions, key=lambda session: session.began)
    series: dict[str, list[Floats]] = {}
    replaced, unordered = 0, []
    for session in sessions:
        if session.purge_from < math.inf:
            for blocks in series.values():
                blocks[:] = [block[block[:, 0] < session.purge_from] for block in blocks]
        for tag, points in session.points.items():
            new = np.array(points).reshape(-1, 3)
            if (new[1:, 0] < new[:-1, 0]).any():
                unordered.append((tag, session.path))
            replaced += _continue(series.setdefault(tag, []), new)
    if replaced:
        notes.add(
            f"The run in {sessions[0].path.parent} was restarted, and its newer event files "
            f"replace {plural(replaced, 'point')}. If they are separate runs, give each a folder."
        )
    if unordered:
        notes.add(
            f"The steps of {quoted(unordered[0][0])} go back within {unordered[0][1]}, so its "
            "curve overlaps itself. All its points were kept."
        )
    tables = {tag: np.concatenate(blocks) for tag, blocks in series.items()}
    starts = [session.began for session in sessions if session.began > 0]
    starts += [table[:, 1].min() for table in tables.values() if len(table)]
    origin = min(starts, default=0.0)
    history = HistoryData()
    for tag, table in tables.items():
        if len(table):
            step, time, value = table.T
            history.metric(tag).extend(step=step, time=time - origin, value=value)
    return history


def _continue(blocks: list[Floats], new: Floats) -> int:
    """Append a writer's points to a series, and return how many older points they replace."""
    blocks[:] = [block for block in blocks if len(block)]
    first = new[:, 0].min()
    if not blocks or blocks[-1][:, 0].max() < first:
        blocks.append(new)
        return 0
    old = np.concatenate(blocks)
    both = np.concatenate([old, new])
    side_by_side = old[:, 1].max() > new[0, 1] and not np.isin(new[:, 0], old[:, 0]).any()
    if side_by_side or not both[:, 0].any():  # Points logged with no step are all at step 0.
        blocks[:] = [both[np.argsort(both[:, 0], kind="stable")]]
        return 0
    kept = old[old[:, 0] < first]
    blocks[:] = [kept, new]
    return len(old) - len(kept)


def _scalar(value: Summary.Value, plugins: dict[str, str]) -> float | None:
    stored_as = value.WhichOneof("value")
    if stored_as == "simple_value":
        return float(value.simple_value)
    if stored_as != "tensor":
        return None
    # A writer may name the plugin on a tag's first point only.
    plugin = plugins.setdefault(value.tag, value.metadata.plugin_data.plugin_name)
    if plugin not in ("scalars", "") or any(dim.size != 1 for dim in value.tensor.tensor_shape.dim):
        return None
    from tensorboard.util.tensor_util import make_ndarray

    try:
        tensor = make_ndarray(value.tensor)
    except (KeyError, TypeError, ValueError):  # A type that numpy lacks.
        return None
    return float(tensor.item()) if tensor.dtype.kind in "biuf" else None
