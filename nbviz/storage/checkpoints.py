"""The names of checkpoint files, which hold each one's step, score and label."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nbviz.storage import files, sidecars

FOLDER = "checkpoints"
REWOUND = "rewound"
DIVERGED = "diverged"
LATEST = "latest"
LABEL = re.compile(r"[A-Za-z][A-Za-z0-9-]{0,39}")
_OURS = re.compile(
    r"step_(\d{12,})(?:_return_(-?(?:inf|nan|\d+(?:\.\d+)?(?:e[-+]\d+)?)))?"
    rf"_({LABEL.pattern})(?:[._].*)?"
)
_COUNT = r"(?:(\d+(?:\.\d+)?(?:[kKM](?![a-zA-Z])|e\+?\d\d?(?!\d)))|(\d+))"
_NEXT_TO_STEP = (
    re.compile(rf"(?:steps?|Steps?)[-_= ]?{_COUNT}"),
    re.compile(rf"{_COUNT}[-_ ]?(?:time)?(?:steps?|Steps?)"),
)
_NUMBER = re.compile(rf"{_COUNT}(\.\d+)?")
_SUFFIXES = re.compile(r"(\.[A-Za-z][A-Za-z0-9]*)+$")


@dataclass(frozen=True)
class Checkpoint:
    """A saved model.

    Attributes:
        step: The training step at which it was saved.
        return_mean: What it scored in the evaluation at that step; NaN if there was none.
        path: Its file.
    """

    step: int
    return_mean: float
    path: Path


def stem(step: int, return_mean: float | None, label: str) -> str:
    """
    >>> stem(5000, -12.5, "best"), stem(5321, None, "latest")
    ('step_000000005000_return_-12.5_best', 'step_000000005321_latest')
    """
    score = "" if return_mean is None else f"_return_{return_mean:.6g}"
    return f"step_{step:012}{score}_{label}"


def label_of(path: Path) -> str | None:
    """Which saver wrote this; ``None`` if it is not nbviz's."""
    match = _OURS.fullmatch(path.name)
    return match and match[3]


def folder_in(place: Path) -> Path:
    """Where the checkpoints are, given their own folder or their run's."""
    inner = place / FOLDER
    return inner if inner.is_dir() and not find(place) else place


def find(folder: Path, label: str | None = None) -> list[Checkpoint]:
    """nbviz's checkpoints in a folder, oldest first."""
    found = [
        Checkpoint(int(match[1]), float(match[2] or math.nan), path)
        for path in files.entries(folder)
        if (match := _OURS.fullmatch(path.name)) and label in (None, match[3])
    ]
    return sorted(found, key=lambda saved: (saved.step, saved.path.lstat().st_mtime_ns))


def path_at(folder: Path, label: str | None, step: int) -> Path | None:
    """The checkpoint of this step, if there is one."""
    return next((one.path for one in reversed(find(folder, label)) if one.step == step), None)


def set_aside(folder: Path, after: int, label: str | None = None) -> None:
    """After a rewind, move the checkpoints of later steps into a sub-folder."""
    if later := [saved.path for saved in find(folder, label) if saved.step > after]:
        places = (folder / REWOUND / str(number) for number in itertools.count(1))
        place = next(p for p in places if not any((p / path.name).exists() for path in later))
        place.mkdir(parents=True, exist_ok=True)
        for path in later:
            for kind in sidecars.FOLDERS:
                if (sidecar := sidecars.path_for(path, kind)).exists():
                    (place / kind).mkdir(exist_ok=True)
                    sidecar.replace(sidecars.path_for(place / path.name, kind))
            path.replace(place / path.name)


def remove(path: Path) -> None:
    """A checkpoint, and the files that go with it."""
    files.remove(path)
    for kind in sidecars.FOLDERS:
        sidecars.path_for(path, kind).unlink(missing_ok=True)
        with suppress(OSError):  # It stays while other checkpoints have theirs in it.
            (path.parent / kind).rmdir()


def steps_in(names: Sequence[str]) -> list[int | None]:
    """The step in each file's name, nbviz's or another tool's; ``None`` where it is in doubt.

    Of several numbers it is the one beside "step", or else the only one that differs between
    names of the same form. Decimals are taken for scores.

    >>> steps_in(["rl_v2_500_steps.zip", "actor__000800_00012.500.pt", "20k.pt", "best.pt"])
    [500, 800, 20000, None]
    >>> steps_in(["seed3-100.pt", "seed3-200.pt", "epoch1-100.pt", "epoch2-200.pt"])
    [100, 200, None, None]
    """
    stems = [_SUFFIXES.sub("", name) for name in names]
    counts = [[_count(m) for m in _NUMBER.finditer(text) if not m[3]] for text in stems]
    forms = [(re.sub(r"[-\d.]+", "#", text), len(c)) for text, c in zip(stems, counts, strict=True)]
    alike: dict[tuple[str, int], list[list[int]]] = {}
    for form, numbers in zip(forms, counts, strict=True):
        alike.setdefault(form, []).append(numbers)
    varying = {
        form: [i for i, place in enumerate(zip(*rows, strict=True)) if len(set(place)) > 1]
        for form, rows in alike.items()
    }
    steps: list[int | None] = []
    for text, numbers, form in zip(stems, counts, forms, strict=True):
        named = next(filter(None, (pattern.search(text) for pattern in _NEXT_TO_STEP)), None)
        places = [0] if len(numbers) == 1 else varying[form]
        steps.append(_count(named) if named else numbers[places[0]] if len(places) == 1 else None)
    return steps


def _count(match: re.Match[str]) -> int:
    if match[2]:
        return int(match[2])
    return round(float(match[1].replace("M", "e6").lower().replace("k", "e3")))
