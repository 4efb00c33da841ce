"""A run's settings as flat keys, and which of them make it another experiment."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import TypeAlias

from nbviz.core.names import words
from nbviz.readers.column_names import RUNS, is_among

Settings: TypeAlias = dict[str, object]

_BOOKKEEPING = {
    *("name", "id", "uuid", "tag", "tags", "index", "idx", "number", "num", "note", "notes"),
    *("comment", "description", "project", "entity", "group", "prefix", "suffix"),
    *("path", "file", "filename", "dir", "time", "timestamp", "date", "datetime", "now"),
    *("host", "hostname", "pid", "port", "ip", "rank", "device", "gpu", "cuda", "verbose"),
    *("resume", "overwrite", "checkpoint", "ckpt", "log", "output", "out", "track"),
    *("command", "cmd", "argv", "run", "trial", "job", "fold", "i"),
}
_OF_THE_RUN = {
    *("exp", "experiment", "start", "started", "end", "created", "launch", "at", "unix", "base"),
    *("logger", "logging", "logs", "save", "result", "results", "tensorboard", "tb", "video"),
    *("slurm", "array", "master", "node", "worker", "local", "from", "args", "config", "cfg"),
}
"""These go with such words in ``run_name`` or ``start_time``, as ``env`` and ``limit`` do not."""
_FOLDER = re.compile(r"(log|out|save|work|run|root)?(dir|directory|folder)")
_INPUTS = {"data", "dataset", "env", "map", "demo", "demos", "expert", "pretrained"}
_TIMESTAMP = re.compile(r"20\d\d[-_/]?[01]\d[-_/]?[0-3]\d[-_T ]?[0-2]\d[-_:.]?[0-5]\d")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def with_dotted_keys(config: Mapping[str, object]) -> Settings:
    """A nested setting can be named as a whole, or by its parts.

    >>> with_dotted_keys({"model": {"size": 64}})
    {'model': {'size': 64}, 'model.size': 64}
    """
    flat: Settings = {}
    for key, value in config.items():
        nested = with_dotted_keys(value) if isinstance(value, dict) else {}
        flat |= {str(key): value} | {f"{key}.{part}": v for part, v in nested.items()}
    return flat


def of_experiment(settings: Settings, folder: str | None) -> Settings:
    """Without what each run has of its own: its seed, name, folder, start and machine.

    >>> own = {"seed": 1, "run_name": "a", "model": "out/run-1/model.zip"}
    >>> of_experiment(own | {"env_name": "Pong", "time_limit": 9.0}, "run-1")
    {'env_name': 'Pong', 'time_limit': 9}
    """
    return {
        key: _comparable(value)
        for key, value in settings.items()
        if not (isinstance(value, dict) or _is_own_key(key) or _is_own_value(key, value, folder))
    }


@lru_cache(maxsize=4096)
def _is_own_key(key: str) -> bool:
    said = [word for word in words(key) if not word.isdigit()]
    if {"seed", "seeds", "wandb"}.intersection(said) or is_among(key, [*RUNS, "random_state"]):
        return True
    if said and _FOLDER.fullmatch(said[-1]):
        return not _INPUTS.intersection(said)
    return bool(_BOOKKEEPING.intersection(said)) and set(said) <= _BOOKKEEPING | _OF_THE_RUN


def _is_own_value(key: str, value: object, folder: str | None) -> bool:
    if not isinstance(value, str) or _INPUTS.intersection(words(key)):
        return False
    parts = re.split(r"[/\\]", value)
    return (len(parts) > 1 and folder in parts) or bool(_TIMESTAMP.search(value))


def _comparable(value: object) -> object:
    """A number, or text that is the same in every process."""
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() and abs(value) < 1e15 else value
    return value if isinstance(value, int) else _ADDRESS.sub("", str(value))
