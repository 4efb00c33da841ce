"""The episodes behind each evaluation: one .npz file, and an .mp4 for each recorded video."""

from __future__ import annotations

import io
import json
import re
import zipfile
import zlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nbviz.core import checks
from nbviz.core.episode import REASONS, Clip, Episode, Evaluation, EvaluationData
from nbviz.core.internal import internal
from nbviz.core.numbers import to_numpy
from nbviz.core.problems import MAX_FILE_BYTES
from nbviz.storage import files, statistics
from nbviz.storage.statistics import Arrays

FOLDER = "evaluations"
_FILE_NAME = re.compile(r"\d{6,}(\.npz|-\d+\.mp4)")
_NORMALIZATION = "normalization"
_CLIP_FIELDS = ("frames", "fps", "texts", "width", "height", "scale")
_DAMAGE = (
    *(OSError, ValueError, LookupError, TypeError, AttributeError, EOFError, RuntimeError),
    *(MemoryError, OverflowError, zipfile.BadZipFile, zlib.error),
)


def path_of(folder: Path, number: int) -> Path:
    return folder / FOLDER / f"{number:06}.npz"


def find(folder: Path) -> list[Path]:
    """The episode files that nbviz wrote into a run folder."""
    return [path for path in files.entries(folder / FOLDER) if _FILE_NAME.fullmatch(path.name)]


def write(path: Path, evaluation: Evaluation, run_id: str) -> None:
    path.parent.mkdir(exist_ok=True)
    arrays: dict[str, Any] = {}
    described = []
    for index, episode in enumerate(evaluation.episodes):
        about, own = _pack(episode)
        described.append(about)
        arrays |= {f"{index}/{name}": array for name, array in own.items()}
        if (clip := internal(episode).clip) is not None and clip.video:
            files.replace(_video_path(path, index), clip.video)
    if evaluation.episodes:  # They were all normalised alike.
        own = statistics.to_arrays(internal(evaluation.episodes[0]).normalization)
        arrays |= {f"{_NORMALIZATION}/{name}": array for name, array in own.items()}
    deterministic = internal(evaluation).deterministic
    content = {
        "run": run_id,
        "deterministic": None if deterministic is None else bool(deterministic),
        "episodes": described,
    }
    buffer = io.BytesIO()
    text = json.dumps(content, default=lambda number: number.item())
    np.savez_compressed(buffer, about=np.bytes_(text), **arrays)
    files.replace(path, buffer.getvalue())


class StoredEvaluation(Evaluation):
    """An evaluation whose episodes are read when they are first asked for."""

    def __init__(self, path: Path, run_id: str, step: int, time: float) -> None:
        self.step = step
        self._internal = self._stored = _StoredData(path, run_id, step, time)

    @cached_property
    def episodes(self) -> list[Episode]:  # type: ignore[override]
        return self._stored.content[0]


class _StoredData(EvaluationData):
    def __init__(self, path: Path, run_id: str, step: int, time: float) -> None:
        self._path, self._run_id, self._step, self.time = path, run_id, step, time

    @cached_property
    def deterministic(self) -> bool | None:  # type: ignore[override]
        return self.content[1]

    @cached_property
    def content(self) -> tuple[list[Episode], bool | None]:
        try:
            return _read(self._path, self._run_id)
        except _DAMAGE as error:
            checks.warn(
                f"The episodes of the evaluation at step {self._step:,} cannot be read from "
                f"{self._path}, and are left out: {error}."
            )
            return [], None


def _read(path: Path, run_id: str) -> tuple[list[Episode], bool | None]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        members: Any = arrays.zip
        if sum(member.file_size for member in members.infolist()) > MAX_FILE_BYTES:
            raise ValueError(f"they unpack to more than the limit of {MAX_FILE_BYTES >> 30} GiB")
        content = json.loads(arrays["about"].item())
        if content["run"] != run_id:
            raise ValueError("the file is of another run; load the folder again")
        own: dict[str, Arrays] = {}
        for key in arrays.files:
            index, _, name = key.partition("/")
            own.setdefault(index, {})[name] = arrays[key]
    episodes = [
        _unpack(about, own[str(index)], _video_path(path, index))
        for index, about in enumerate(content["episodes"])
    ]
    normalization = statistics.from_arrays(own.get(_NORMALIZATION, {}))
    for episode in episodes:
        internal(episode).normalization = normalization
    deterministic = content["deterministic"]
    return episodes, None if deterministic is None else bool(deterministic)


def _pack(episode: Episode) -> tuple[dict[str, object], Arrays]:
    data = internal(episode)
    about: dict[str, object] = {
        "seed": episode.seed,
        "terminated": bool(episode.terminated),
        "truncated": bool(episode.truncated),
        "gamma": data.gamma,
        "infos": list(data.infos),
        "summaries": data.summaries,
        "clip": data.clip and {name: getattr(data.clip, name) for name in _CLIP_FIELDS},
        "why_no_frames": data.why_no_frames,
    }
    arrays = {"return": np.asarray(episode.episode_return, np.float64), "rewards": episode.rewards}
    optional = {
        "observations": data.observations,
        "checksums": data.checksums,
        "infos": list(data.infos.values()),
        **data.reasons,
    }
    arrays |= {name: np.asarray(rows) for name, rows in optional.items() if len(rows)}
    actions = episode.actions
    if actions.dtype != object:
        return about, arrays | {"actions": actions}
    try:
        about["actions"] = [_to_json(action) for action in actions]
    except TypeError as error:
        arrays["actions"] = np.full(len(episode), np.nan)
        about["seed"] = None
        about["why_no_frames"] = f"Its actions were not stored: {error}."
    return about, arrays


def _unpack(about: dict[str, Any], arrays: Arrays, video: Path) -> Episode:
    episode = Episode(None if about["seed"] is None else int(about["seed"]))
    data = internal(episode)
    episode.episode_return = float(arrays["return"])
    episode.terminated, episode.truncated = bool(about["terminated"]), bool(about["truncated"])
    data.gamma = None if about["gamma"] is None else float(about["gamma"])
    data.why_no_frames = about["why_no_frames"] and str(about["why_no_frames"])
    data.rewards = arrays["rewards"].astype(np.float64)
    if "actions" in about:
        data.actions = np.fromiter(map(_from_json, about["actions"]), dtype=object)
    else:
        data.actions = arrays["actions"]
    data.observations = arrays.get("observations", np.empty(0))
    data.checksums = arrays.get("checksums", np.empty(0, dtype=np.uint32))
    data.reasons = {name: arrays[name] for name in REASONS if name in arrays}
    data.infos = dict(zip(map(str, about["infos"]), arrays.get("infos", ()), strict=True))
    data.summaries = {str(key): float(one) for key, one in about.get("summaries", {}).items()}
    if any(len(rows) != len(episode) for rows in (data.actions, *data.reasons.values())):
        raise ValueError("an episode's arrays differ in length")
    if (clip := about["clip"]) and (clip["texts"] or video.is_file()):
        data.clip = Clip(
            fps=float(clip["fps"]),
            video=b"" if clip["texts"] else video.read_bytes(),
            texts=[str(text) for text in clip["texts"]],
            **{name: int(clip[name]) for name in ("frames", "width", "height", "scale")},
        )
    return episode


def _video_path(path: Path, index: int) -> Path:
    return path.with_name(f"{path.stem}-{index}.mp4")


def _to_json(action: object) -> object:
    if isinstance(action, dict):
        return {"dict": [[_to_json(key), _to_json(part)] for key, part in action.items()]}
    if isinstance(action, tuple):
        return {"tuple": [_to_json(part) for part in action]}
    if action is None or type(action) in (int, float, bool, str):
        return action
    array = to_numpy(action)
    if array.dtype.kind not in "biufU":
        raise TypeError(f"a {type(action).__name__} is not made of numbers or text")
    return {"array": array.tolist(), "dtype": array.dtype.str}


def _from_json(stored: object) -> object:
    if not isinstance(stored, dict):
        return stored
    if "dict" in stored:
        return {_from_json(key): _from_json(part) for key, part in stored["dict"]}
    if "tuple" in stored:
        return tuple(map(_from_json, stored["tuple"]))
    dtype = np.dtype(stored["dtype"])
    return np.array(stored["array"], dtype=dtype if dtype.kind in "biuf" else str)[()]
