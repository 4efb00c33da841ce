"""Scalar points, histograms and images as the records of a TensorBoard event file."""

from __future__ import annotations

import io
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.media import Histogram, Record


def protobufs() -> ModuleType:
    return checks.require("tensorboard.compat.proto.event_pb2", "tensorboard")


def header(origin: float, *, restart: bool) -> bytes:
    """A file's first records. ``restart`` makes a reader that is running drop what it has."""
    pb = protobufs()
    events = [pb.Event(wall_time=origin, file_version="brain.Event:2")]
    if restart:  # Twice, since one of TensorBoard's readers skips the first that it sees.
        events += [pb.Event(wall_time=origin, session_log={"status": pb.SessionLog.START})] * 2
    return _as_records(events)


def encode(points: Mapping[str, Floats], origin: float) -> bytes:
    """``points`` holds, for each tag, rows of x, seconds since ``origin`` and value."""
    return b"".join(_as_records(_events(tag, rows, origin)) for tag, rows in points.items())


def decode(data: bytes) -> dict[str, Floats]:
    """What :func:`encode` was given for one file, up to a record that is cut off."""
    events = map(protobufs().Event.FromString, _split(data))
    origin = next((event.wall_time for event in events), 0.0)
    points = defaultdict(list)
    for event in events:
        for value in event.summary.value:
            if value.HasField("simple_value"):
                points[value.tag].append((event.step, event.wall_time - origin, value.simple_value))
    return {tag: np.array(rows).T for tag, rows in points.items()}


def encode_media(records: Iterable[Record], origin: float) -> bytes:
    return _as_records(
        protobufs().Event(
            step=min(record.step, 2**62),
            wall_time=origin + record.time,
            summary={"value": [{"tag": record.name.encode(errors="replace"), **_content(record)}]},
        )
        for record in records
        if not isinstance(record, Histogram) or len(record.counts)
    )


def media_until(data: bytes, step: int) -> bytes:
    """The histograms and images of one file, up to a step."""
    return _as_records(
        event
        for event in map(protobufs().Event.FromString, _split(data))
        if event.step <= step
        and any(not value.HasField("simple_value") for value in event.summary.value)
    )


def _content(record: Record) -> dict[str, Any]:
    if not isinstance(record, Histogram):
        width, height = struct.unpack(">II", record.png[16:24])
        return {"image": {"width": width, "height": height, "encoded_image_string": record.png}}
    low, high = record.quantiles[[0, -1]]
    limits = np.linspace(low / 2, high / 2, len(record.counts) + 1)[1:] * 2
    sums = {"num": record.counts.sum(), "sum": record.total, "sum_squares": record.squares}
    bins = {"bucket_limit": limits.tolist(), "bucket": record.counts.tolist()}
    return {"histo": {"min": low, "max": high, **sums, **bins}}


def _events(tag: str, rows: Floats, origin: float) -> Iterator[Any]:
    """One message, changed for each point: that is quicker than a new one each time."""
    event = protobufs().Event()
    value = event.summary.value.add(tag=tag.encode(errors="replace"))
    steps = np.clip(rows[0], 0, 2.0**62).astype(np.int64).tolist()
    for step, seconds, number in zip(steps, *rows[1:].tolist(), strict=True):
        event.step, event.wall_time, value.simple_value = step, origin + seconds, number
        yield event


def _as_records(events: Iterable[Any]) -> bytes:
    from tensorboard.summary.writer.record_writer import RecordWriter

    writer = RecordWriter(file := io.BytesIO())
    for event in events:
        writer.write(event.SerializeToString())
    return file.getvalue()


def _split(data: bytes) -> Iterator[bytes]:
    """A record is an 8-byte length, a 4-byte checksum, the message and another checksum.

    TensorBoard's reader would verify each checksum in Python, and so double the wait at a resume.
    """
    start = 0
    while (end := start + 12 + int.from_bytes(data[start : start + 8], "little")) + 4 <= len(data):
        yield data[start + 12 : end]
        start = end + 4
