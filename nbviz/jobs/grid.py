"""A sweep's settings, and the names of their folders and curves."""

from __future__ import annotations

import itertools
import json
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from nbviz.core.config import as_config

Setting: TypeAlias = dict[str, Any]
Settings: TypeAlias = Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]]

MOST_JOBS = 10_000
_LONGEST_NAME = 80
_EXAMPLE = '{"lr": [0.1, 0.01], "seed": range(3)}'


def settings_of(given: Settings) -> list[Setting]:
    """
    >>> settings_of({"lr": [1, 2], "seed": range(1)})
    [{'lr': 1, 'seed': 0}, {'lr': 2, 'seed': 0}]
    """
    if isinstance(given, Mapping):
        values = [_values(key, one) for key, one in given.items()]
        _check_count(math.prod(map(len, values)) if values else 0)
        given = [dict(zip(given, chosen, strict=True)) for chosen in itertools.product(*values)]
    listed = _listed(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(one, Mapping) and all(type(k) is str for k in one) for one in listed):
        raise TypeError(
            f"settings must be a dict of lists by name, such as {_EXAMPLE}, or a list of dicts."
        )
    _check_count(len(listed))
    return [dict(one) for one in listed]


def folder_names(settings: Sequence[Setting]) -> list[str]:
    """Each depends on its own setting alone, so that a larger sweep finds the runs of a smaller.

    >>> folder_names([{"seed": 0, "lr": 0.1}, {"env": "ALE/Pong-v5"}])
    ['lr=0.1,seed=0', 'env=ALE_Pong-v5~1f1728e9']
    """
    names = list(map(_folder_name, settings))
    # Windows and macOS take two names that differ only in case for one.
    counts = Counter(name.lower() for name in names)
    if twice := [name for name in names if counts[name.lower()] > 1]:
        raise ValueError(
            f"Two settings would share the folder {twice[0]!r}. List each once. Where the values "
            "are functions or objects, sweep over names, and look those up in make."
        )
    return names


def labels(settings: Sequence[Setting]) -> list[str]:
    """Of the curves. Jobs that differ only in their ``seed`` share one.

    >>> labels([{"lr": 1, "net": 8, "seed": 0}, {"lr": 2, "net": 8, "seed": 1}])
    ['lr=1', 'lr=2']
    """
    parts = [_parts({k: v for k, v in one.items() if k != "seed"}) for one in settings]
    shared = set.intersection(*map(set, parts))
    return [", ".join(one for one in own if one not in shared) or "runs" for own in parts]


def _folder_name(setting: Setting) -> str:
    whole = ",".join(sorted(_parts(setting))) or "default"
    name = re.sub(r"[^\w=,.+-]+", "_", whole, flags=re.ASCII)[:_LONGEST_NAME].strip(".")
    return name if name == whole else f"{name}~{zlib.crc32(ascii(whole).encode()):08x}"


def _parts(setting: Setting) -> list[str]:
    plain = as_config(setting).items()
    return [
        f"{k}={v if isinstance(v, str) else json.dumps(v, separators=(',', ':'))}" for k, v in plain
    ]


def _values(key: str, given: object) -> list[Any]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise TypeError(f"The setting {key!r} needs a list of values. Write [{given!r:.40}].")
    return _listed(given)


def _listed(given: Iterable[Any]) -> list[Any]:
    return list(itertools.islice(given, MOST_JOBS + 1))


def _check_count(jobs: int) -> None:
    if not jobs:
        raise ValueError(f"These settings give no job. Pass some such as {_EXAMPLE}.")
    if jobs > MOST_JOBS:
        raise ValueError(f"These settings give more than the limit of {MOST_JOBS:,} jobs.")
