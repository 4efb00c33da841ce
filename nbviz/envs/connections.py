"""Whether an env is connected to another program, which a copy of it would drive too."""

from __future__ import annotations

import socket
import subprocess
from collections.abc import Iterable
from itertools import islice
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from types import ModuleType
from typing import Any

from nbviz.envs.library import Transparent

_KINDS = (socket.socket, subprocess.Popen, Connection, BaseProcess)
_CLIENTS = ("zmq", "grpc", "xmlrpc", "http", "requests", "httpx", "websocket", "serial")
"""Packages whose objects may connect only when they are used, or in compiled code."""
_NOT_FOLLOWED = ("logging", "ipykernel", "IPython", "ipywidgets", "tqdm", "matplotlib")
_WIDEST, _MOST = 50, 5_000


class ConnectedError(ValueError):
    """The message is the cause alone."""


def refuse_connections(*things: object, depth: int = 5) -> None:
    """Raise if a socket, a pipe, a process or a client is among these or their attributes."""
    level: list[Any] = [thing for thing in things if not issubclass(type(thing), Transparent)]
    for _ in range(depth + 1):
        for kind in map(type, level):
            if issubclass(kind, _KINDS) or (_package(kind) in _CLIENTS and _is_client(kind)):
                raise ConnectedError(f"it is connected to another program, by a {kind.__name__}")
        level = list(islice((part for thing in level for part in _parts(thing)), _MOST))


def _package(kind: type) -> str:
    return str(getattr(kind, "__module__", "")).partition(".")[0]


def _is_client(kind: type) -> bool:
    words = ("Socket", "Channel", "Proxy", "Connection", "Session", "Client", "Serial")
    return kind.__name__.endswith(words)


def _parts(thing: Any) -> Iterable[Any]:
    kind = type(thing)
    if issubclass(kind, type | ModuleType | Transparent) or _package(kind) in _NOT_FOLLOWED:
        return []
    if kind in (list, tuple, dict):
        return list(islice(thing.values() if kind is dict else thing, _WIDEST))
    try:
        return list(object.__getattribute__(thing, "__dict__").values())
    except AttributeError:
        return []
