"""A run folder's two JSON files: what the run is, and how far it has come."""

from __future__ import annotations

import dataclasses
import json
import math
import platform
import re
import secrets
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, get_args

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.envinfo import EnvCheck, EnvInfo
from nbviz.core.history import RunStatus
from nbviz.core.problems import LogError, unreadable
from nbviz.storage import files

VERSION = 1
RUN_FILE = "nbviz-run.json"
STATUS_FILE = "nbviz-status.json"
SETS_FOLDER = "sets"
_FORMAT = "nbviz-run"
_MAX_BYTES = 2**24
_ID = re.compile(r"[0-9a-f]{1,64}")
_NUMBER, _NULL = (int, float), type(None)
_ENV_FIELDS: dict[str, tuple[type, ...]] = {
    "id": (str, _NULL),
    "kwargs": (dict,),
    "max_episode_steps": (int, _NULL),
    "plain": (bool,),
    "render_mode": (str, _NULL),
    "fps": _NUMBER,
    "action_names": (list, _NULL),
    "frame_stack": (int,),
    "normalizer": (str, _NULL),
    "first_action": (int,),
    "action_range": (list, _NULL),
    "observation_names": (list, _NULL),
    "observation_shapes": (dict, _NULL),
    "part_action_names": (dict, _NULL),
}

Results: TypeAlias = tuple[float | None, float | None, int]
"""A run's final and best smoothed return, and the window of the smoothing."""


def this_machine() -> str:
    return f"{zlib.crc32(platform.node().encode()):08x}"


def is_run_folder(path: Path) -> bool:
    return (path / RUN_FILE).is_file()


def set_folder(folder: Path, name: str) -> Path:
    """That of a further evaluation set. Any name gives one that every file system takes.

    >>> set_folder(Path("run"), "Held out?").name
    'Held_out_-c9b08396'
    """
    letters = re.sub(r"[^A-Za-z0-9]", "_", name)[:40]
    return folder / SETS_FOLDER / f"{letters}-{zlib.crc32(name.encode(errors='replace')):08x}"


@dataclass
class Manifest:
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    name: str | None = None
    env: EnvInfo | None = None
    rewinds: list[int | None] = field(default_factory=list)
    """For each segment, the last step that it kept of the earlier ones; ``None`` for all."""
    dry_run: bool = False
    x_label: str = "steps"
    env_check: EnvCheck | None = None
    cut_off_steps: list[int] = field(default_factory=list)
    not_finite: dict[str, int] = field(default_factory=dict)
    superseded: list[float] = field(default_factory=list)
    """The times of evaluations whose rows a later one of the same step has replaced."""
    info: dict[str, str] = field(default_factory=dict)
    """How each key of the env's ``info`` that has a curve was summarised."""
    set_name: str | None = None
    baselines: dict[str, float] = field(default_factory=dict)
    played_baselines: list[str] = field(default_factory=list)
    sets: dict[str, Manifest] = field(default_factory=dict)
    """The further evaluation sets, which share ``id`` and ``rewinds``."""

    def last_steps(self) -> Floats:
        """For each segment, the step after which its rows have left the history."""
        later = [math.inf if step is None else step for step in [*self.rewinds[1:], None]]
        return np.minimum.accumulate(np.array(later, dtype=np.float64)[::-1])[::-1]

    def write(self, folder: Path) -> None:
        content = {
            "format": _FORMAT,
            "version": VERSION,
            "id": self.id,
            "name": self.name,
            "segments": [{"rewound_to": step} for step in self.rewinds],
            "dry_run": self.dry_run,
            "x_label": self.x_label,
            "not_finite": self.not_finite,
            "info": self.info,
            **_set_content(self),
            "sets": [_set_content(further) for further in self.sets.values()],
        }
        text = json.dumps(content, indent=2, default=lambda number: number.item())
        files.replace(folder / RUN_FILE, f"{text}\n".encode(), durable=True)

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        path = folder / RUN_FILE
        try:
            content = _read_json(path)
            version = _typed(content, "version", int)
            if version <= VERSION:
                if content["format"] != _FORMAT or version < 1:
                    raise ValueError(f"it is not of the format {_FORMAT!r}, version {VERSION}")
                segments = _typed(content, "segments", list)
                if not _ID.fullmatch(_typed(content, "id", str)):  # It goes into files' names.
                    raise ValueError(f"its 'id' is {content['id']!r:.40}")
                rewinds = [_typed(segment, "rewound_to", int, _NULL) for segment in segments]
                shared = cls(content["id"], rewinds=rewinds)
                further = _typed(content, "sets", list) if "sets" in content else []
                return dataclasses.replace(
                    _with_set(shared, content),
                    name=_typed(content, "name", str, _NULL),
                    dry_run=content.get("dry_run") is True,
                    x_label=str(content.get("x_label", cls.x_label)),
                    not_finite=_not_finite(content),
                    info=_summaries(content),
                    sets={_typed(one, "set", str): _with_set(shared, one) for one in further},
                )
        except OSError as error:
            raise unreadable(path, error) from None
        except (ValueError, KeyError, RecursionError) as error:
            raise LogError(
                f"{path} is damaged: {error}. Put back a copy of it, or open the CSV files beside "
                "it with pandas."
            ) from None
        raise LogError(
            f"{folder} has format version {version}, and this nbviz reads up to version {VERSION}. "
            "Upgrade nbviz to open it."
        )


@dataclass(frozen=True)
class Status:
    """It changes with every write, so it has its own file: a run can be read without it."""

    segment: int
    step: int
    time: float
    finished: bool
    ending: RunStatus | None = None
    machine: str | None = None
    """Tells the writer's machine from others, where its lock may not be seen."""
    results: Results | None = None
    """Once the run has ended."""
    total_steps: int | None = None
    paused: bool = False

    def write(self, folder: Path) -> None:
        files.replace(folder / STATUS_FILE, f"{json.dumps(dataclasses.asdict(self))}\n".encode())

    @classmethod
    def read(cls, folder: Path) -> Status | None:
        try:
            content = _read_json(folder / STATUS_FILE)
            return cls(
                _typed(content, "segment", int),
                _typed(content, "step", int),
                _typed(content, "time", *_NUMBER),
                _typed(content, "finished", bool),
                next((one for one in get_args(RunStatus) if one == content.get("ending")), None),
                str(content.get("machine")),
                _results(content.get("results")),
                _typed(content, "total_steps", int, _NULL) if "total_steps" in content else None,
                content.get("paused") is True,
            )
        except (OSError, ValueError, RecursionError):
            return None


def _set_content(manifest: Manifest) -> dict[str, object]:
    return {
        "set": manifest.set_name,
        "env": manifest.env and dataclasses.asdict(manifest.env),
        "env_check": manifest.env_check and dataclasses.asdict(manifest.env_check),
        "cut_off_steps": manifest.cut_off_steps,
        "superseded": manifest.superseded,
        "baselines": [
            {"name": name, "score": score, "played": name in manifest.played_baselines}
            for name, score in manifest.baselines.items()
        ],
    }


def _with_set(shared: Manifest, content: Any) -> Manifest:
    env = _typed(content, "env", dict, _NULL)
    baselines = _typed(content, "baselines", list) if "baselines" in content else []
    return dataclasses.replace(
        shared,
        set_name=_typed(content, "set", str, _NULL) if "set" in content else None,
        env=None if env is None else env_info_from(env),
        env_check=_env_check(content.get("env_check")),
        cut_off_steps=_steps(content.get("cut_off_steps", [])),
        superseded=_times(content.get("superseded", [])),
        baselines={_typed(one, "name", str): _score(one) for one in baselines},
        played_baselines=[one["name"] for one in baselines if one.get("played") is True],
    )


def _score(baseline: dict[str, Any]) -> float:
    """It may be NaN."""
    if type(baseline.get("score")) not in _NUMBER:
        raise ValueError(f"its baseline {baseline['name']!r:.40} has no score")
    return float(baseline["score"])


def _read_json(path: Path) -> Any:
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {_MAX_BYTES >> 20} MiB")
    return json.loads(path.read_bytes())


def _typed(content: object, key: str, *kinds: type) -> Any:
    if not isinstance(content, dict) or key not in content:
        raise ValueError(f"it has no {key!r}")
    value = content[key]
    if type(value) not in kinds or (type(value) in _NUMBER and not abs(value) < 2**63):
        raise ValueError(f"its {key!r} is {value!r:.40}")
    return value


def _results(stored: object) -> Results | None:
    match stored:
        case [float() | None as final, float() | None as best, int(window)]:
            return final, best, window
    return None


def _env_check(check: object) -> EnvCheck | None:
    if check is None:
        return None
    return EnvCheck(
        _typed(check, "copied", bool),
        _typed(check, "same", bool, _NULL),
        _typed(check, "difference", str, _NULL),
    )


def _not_finite(content: dict[str, object]) -> dict[str, int]:
    firsts = _typed(content, "not_finite", dict) if "not_finite" in content else {}
    return {what: _typed(firsts, what, int) for what in ("reward", "observation") if what in firsts}


def _summaries(content: dict[str, object]) -> dict[str, str]:
    info = _typed(content, "info", dict) if "info" in content else {}
    return {key: _typed(info, key, str) for key in info}


def _steps(steps: object) -> list[int]:
    if not isinstance(steps, list) or not all(type(s) is int and abs(s) < 2**63 for s in steps):
        raise ValueError(f"its 'cut_off_steps' is {steps!r:.40}")
    return steps


def _times(times: object) -> list[float]:
    if not isinstance(times, list) or not all(type(time) is float for time in times):
        raise ValueError(f"its 'superseded' is {times!r:.40}")
    return times


def env_info_from(env: dict[str, object]) -> EnvInfo:
    known = {key: _typed(env, key, *kinds) for key, kinds in _ENV_FIELDS.items() if key in env}
    return EnvInfo(**known)
