"""TensorBoard event files of TF1, TF2, torch and tensorboardX: every scalar, with no sampling."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.checks import require
from nbviz.core.history import History
from nbviz.core.internal import internal
from nbviz.core.problems import LogError, Notes, quoted
from nbviz.core.text import plural
from nbviz.readers.series import TUNE_PREFIX

_FRAMING_BYTES = 16
"""A record's length and two checksums."""


@dataclass
class Stretch:
    """What one writer logged from its start, or from a declared restart."""

    path: Path
    began: float
    purge_from: float = math.inf
    """The step from which the writer disowned all earlier points."""
    points: defaultdict[str, array[float]] = field(
        default_factory=lambda: defaultdict(lambda: array("d"))
    )
    """For each tag, its steps, wall times and values in turn."""


def read_event_file(path: Path, notes: Notes, *, without_tune: bool = False) -> list[Stretch]:
    """``without_tune`` passes over a file that Ray Tune wrote."""
    loader = require("tensorboard.backend.event_processing.event_file_loader", "tensorboard")
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]
    from tensorboard.compat.proto.event_pb2 import Event, SessionLog

    size, read = path.stat().st_size, 0
    stretches: list[Stretch] = []
    plugins: dict[str, str] = {}
    for record in loader.RawEventFileLoader(str(path)).Load():
        try:
            event = Event.FromString(record)
        except DecodeError:
            break
        read += len(record) + _FRAMING_BYTES
        if not stretches:
            stretches.append(Stretch(path, event.wall_time))
        if event.session_log.status == SessionLog.START:
            stretches.append(Stretch(path, stretches[0].began, event.step))
        for value in event.summary.value:
            if without_tune and value.tag.startswith(TUNE_PREFIX):
                return []
            if (number := _scalar(value, plugins)) is not None:
                stretches[-1].points[value.tag].extend((event.step, event.wall_time, number))
    if not stretches:
        raise LogError(f"{path} is not a TensorBoard event file, or its first record is damaged.")
    if read < size:  # TensorBoard's reader stops in silence.
        notes.add(
            f"Skipped the last {plural(size - read, 'byte')} of {size:,} in {path}: the record "
            "there is half-written or damaged."
        )
    return stretches


def join_stretches(stretches: list[Stretch], notes: Notes) -> History:
    """One folder's series. Where a resumed run logs steps again, its newer points stand."""
    stretches = sorted(stretches, key=lambda stretch: stretch.began)
    series: dict[str, list[Floats]] = {}
    replaced, unordered = 0, []
    for stretch in stretches:
        if stretch.purge_from < math.inf:
            for blocks in series.values():
                blocks[:] = [block[block[:, 0] < stretch.purge_from] for block in blocks]
        for tag, points in stretch.points.items():
            new = np.array(points).reshape(-1, 3)
            if (new[1:, 0] < new[:-1, 0]).any():
                unordered.append((tag, stretch.path))
            replaced += _continue(series.setdefault(tag, []), new)
    if replaced:
        notes.add(
            f"The run in {stretches[0].path.parent} was restarted, and its newer event files "
            f"replace {plural(replaced, 'point')}. If they are separate runs, give each a folder."
        )
    if unordered:
        notes.add(
            f"The steps of {quoted(unordered[0][0])} go back within {unordered[0][1]}, so its "
            "curve overlaps itself. All its points were kept."
        )
    tables = {tag: np.concatenate(blocks) for tag, blocks in series.items()}
    starts = [stretch.began for stretch in stretches if stretch.began > 0]
    starts += [table[:, 1].min() for table in tables.values() if len(table)]
    origin = min(starts, default=0.0)
    history = History()
    for tag, table in tables.items():
        if len(table):
            internal(history).metric(tag).extend(
                step=table[:, 0], time=table[:, 1] - origin, value=table[:, 2]
            )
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


def _scalar(value: Any, plugins: dict[str, str]) -> float | None:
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
