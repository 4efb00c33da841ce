"""Scalar points as the records of a TensorBoard event file, many at a time.

A record is its length, a checksum of that, an ``Event`` message and a checksum of that. Ours put
the tag first and give the numbers fixed widths, so that numpy can write and checksum a whole block.
Resuming writes a run's points again, which would take TensorBoard's own writer a minute a million.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np

from nbviz.core import checks
from nbviz.core.arrays import Floats

_NUMBERS = np.dtype(
    [("value", "<f4"), ("time_key", "u1"), ("time", "<f8"), ("step_key", "u1"), ("step", "u1", 9)]
)
_TIME_KEY, _STEP_KEY = 0x09, 0x10
_FRAME = 12
_CASTAGNOLI = 0x82F63B78


def messages() -> Any:
    return checks.require("tensorboard.compat.proto.event_pb2", "tensorboard")


def header(origin: float, *, restart: bool) -> bytes:
    """A file's first records. ``restart`` makes a reader that is running drop what it has."""
    pb = messages()
    events = [pb.Event(wall_time=origin, file_version="brain.Event:2")]
    if restart:  # Twice, since one of TensorBoard's readers passes over the first that it sees.
        events += [pb.Event(wall_time=origin, session_log={"status": pb.SessionLog.START})] * 2
    bodies = [event.SerializeToString() for event in events]
    return b"".join(_length(len(body)) + body + _masked(_crc(body)).tobytes() for body in bodies)


def encode(points: Mapping[str, Floats], origin: float) -> bytes:
    """``points`` holds, for each tag, rows of x, seconds since ``origin`` and value."""
    if not points:
        return b""
    x, seconds, values = np.concatenate(list(points.values()), axis=1)
    numbers = np.empty(len(x), _NUMBERS)
    with np.errstate(over="ignore"):
        numbers["value"] = values
    numbers["time"] = origin + seconds
    numbers["time_key"], numbers["step_key"] = _TIME_KEY, _STEP_KEY
    whole = np.clip(x, 0, 2.0**62).astype(np.int64)
    for place in range(9):  # A varint, padded to its full width.
        numbers["step"][:, place] = (whole >> 7 * place) & 0x7F | (0x80 if place < 8 else 0)
    tails = numbers.view(np.uint8).reshape(len(x), -1)
    heads, counts = [_head(tag) for tag in points], [block.shape[1] for block in points.values()]
    sums = np.repeat(np.array([crc for _, crc in heads], dtype=np.uint32), counts)
    for column in tails.T:
        sums = _table()[(sums ^ column) & 0xFF] ^ (sums >> 8)
    tails = np.hstack([tails, _masked(sums).view(np.uint8).reshape(-1, 4)])
    blocks = (
        np.hstack([np.broadcast_to(np.frombuffer(head, np.uint8), (len(own), len(head))), own])
        for (head, _), own in zip(heads, np.split(tails, np.cumsum(counts)[:-1]), strict=True)
    )
    return b"".join(block.tobytes() for block in blocks)


def decode(data: bytes) -> dict[str, Floats]:
    """What :func:`encode` was given for one file, as far as the file is whole."""
    pb, records = messages(), _bodies(data)
    tails: dict[bytes, list[bytes]] = {}
    origin = pb.Event.FromString(next(records, b"")).wall_time
    for body in records:
        if len(body) > _NUMBERS.itemsize:
            tails.setdefault(body[: -_NUMBERS.itemsize], []).append(body[-_NUMBERS.itemsize :])
    points = {}
    for head, own in tails.items():
        numbers = np.frombuffer(b"".join(own), _NUMBERS)
        x = ((numbers["step"] & 0x7F).astype(np.int64) << 7 * np.arange(9)).sum(axis=1)
        tag = pb.Event.FromString(head + own[0]).summary.value[0].tag
        points[tag] = np.array([x, numbers["time"] - origin, numbers["value"]], dtype=np.float64)
    return points


def _bodies(data: bytes) -> Iterator[bytes]:
    start = 0
    while start + _FRAME <= len(data):
        (size,) = struct.unpack_from("<Q", data, start)
        end = start + _FRAME + size
        if end + 4 > len(data) or data[start : start + _FRAME] != _length(size):
            return
        yield data[start + _FRAME : end]
        start = end + 4


@lru_cache(maxsize=4096)
def _head(tag: str) -> tuple[bytes, int]:
    """A record up to its value, and the checksum's state at that place."""
    value = {"tag": tag.encode(errors="replace"), "simple_value": 0.0}
    lead = messages().Event(summary={"value": [value]}).SerializeToString()[:-4]
    return _length(len(lead) + _NUMBERS.itemsize) + lead, _crc(lead)


@lru_cache(maxsize=1024)
def _length(size: int) -> bytes:
    packed = struct.pack("<Q", size)
    return packed + bytes(_masked(_crc(packed)).tobytes())


def _crc(data: bytes) -> int:
    """CRC-32C, before its last inversion."""
    state, table = 0xFFFFFFFF, _table()
    for byte in data:
        state = int(table[(state ^ byte) & 0xFF]) ^ (state >> 8)
    return state


def _masked(states: Any) -> Any:
    sums = ~np.atleast_1d(np.asarray(states, dtype=np.uint32))
    return ((sums >> 15 | sums << 17) + np.uint32(0xA282EAD8)).astype("<u4")


@cache
def _table() -> Any:
    table = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        table = np.where(table & 1, table >> 1 ^ np.uint32(_CASTAGNOLI), table >> 1)
    return table
