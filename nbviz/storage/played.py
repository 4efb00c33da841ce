"""The episodes behind each evaluation: one .npz file, and an .mp4 for each recorded video."""

from __future__ import annotations

import io
import json
import re
import zipfile
import zlib
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nbviz.core import checks
from nbviz.core.arrays import Arrays
from nbviz.core.episode import REASONS, Clip, Episode, Evaluation, Logged
from nbviz.core.problems import MAX_FILE_BYTES
from nbviz.core.start_state import StartState
from nbviz.storage import files, statistics, tagged_json

FOLDER = "evaluations"
_FILE_NAME = re.compile(
    r"(\d{6,}|baseline-\d+)(\.npz|-\d+\.mp4)|clip-[\d.-]+\.(json|mp4)|no-clips\.txt"
)
_NORMALIZATION = "normalization"
_CLIP_FIELDS = ("frames", "fps", "texts", "width", "height", "scale")
DAMAGE = (
    *(OSError, ValueError, LookupError, TypeError, AttributeError, EOFError, RuntimeError),
    *(MemoryError, OverflowError, zipfile.BadZipFile, zlib.error),
)


def path_of(folder: Path, number: int) -> Path:
    return folder / FOLDER / f"{number:06}.npz"


def baseline_path(folder: Path, number: int) -> Path:
    return folder / FOLDER / f"baseline-{number}.npz"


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
        if (clip := episode.clip) is not None and clip.video:
            files.replace(_video_path(path, index), clip.video)
    if evaluation.episodes:  # They were all normalised alike.
        own = statistics.to_arrays(evaluation.episodes[0].normalization)
        arrays |= {f"{_NORMALIZATION}/{name}": array for name, array in own.items()}
    deterministic = evaluation.deterministic
    content: dict[str, object] = {
        "run": run_id,
        "deterministic": None if deterministic is None else bool(deterministic),
        "episodes": described,
    }
    if (logged := evaluation.logged) is not None:
        content["logged"] = {"mean": logged.mean, "std": logged.std, "clip": _about(logged.clip)}
        arrays["logged/returns"] = logged.returns
        if logged.clip is not None and logged.clip.video:
            files.replace(_video_path(path, 0), logged.clip.video)
    buffer = io.BytesIO()
    text = json.dumps(content, default=lambda number: number.item())
    np.savez_compressed(buffer, about=np.bytes_(text), **arrays)
    files.replace(path, buffer.getvalue())


class _Content(NamedTuple):
    episodes: list[Episode]
    deterministic: bool | None = None
    logged: Logged | None = None


class StoredEvaluation(Evaluation):
    """An evaluation whose episodes are read when they are first asked for."""

    def __init__(self, path: Path, run_id: str, step: int, time: float) -> None:
        self.step = step
        self.time = time
        self.folder = path.parents[1]
        self._path = path
        self._run_id = run_id

    @cached_property
    def episodes(self) -> list[Episode]:  # type: ignore[override]
        return self._content.episodes

    @cached_property
    def deterministic(self) -> bool | None:  # type: ignore[override]
        return self._content.deterministic

    @cached_property
    def logged(self) -> Logged | None:  # type: ignore[override]
        return self._content.logged

    @cached_property
    def _content(self) -> _Content:
        try:
            return _read(self._path, self._run_id)
        except DAMAGE as error:
            checks.warn(
                f"The episodes of the evaluation at step {self.step:,} cannot be read from "
                f"{self._path}, and are left out: {error}."
            )
            return _Content([])


def _read(path: Path, run_id: str) -> _Content:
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
    if about := content.get("logged"):
        clip = about["clip"] and clip_from(about["clip"], _video_path(path, 0))
        returns = own["logged"]["returns"].astype(np.float64).ravel()
        return _Content([], logged=Logged(returns, float(about["mean"]), float(about["std"]), clip))
    episodes = [
        _unpack(about, own[str(index)], _video_path(path, index))
        for index, about in enumerate(content["episodes"])
    ]
    normalization = statistics.from_arrays(own.get(_NORMALIZATION, {}))
    for episode in episodes:
        episode.normalization = normalization
    deterministic = content["deterministic"]
    return _Content(episodes, None if deterministic is None else bool(deterministic))


def _about(clip: Clip | None) -> dict[str, object] | None:
    return None if clip is None else {name: getattr(clip, name) for name in _CLIP_FIELDS}


def _pack(episode: Episode) -> tuple[dict[str, object], Arrays]:
    about: dict[str, object] = {
        "seed": episode.seed,
        "terminated": bool(episode.terminated),
        "truncated": bool(episode.truncated),
        "gamma": episode.gamma,
        "cap": episode.cap,
        "infos": list(episode.info_columns),
        "summaries": episode.summaries,
        "clip": _about(episode.clip),
        "why_no_frames": episode.why_no_frames,
    }
    arrays = {"return": np.asarray(episode.episode_return, np.float64), "rewards": episode.rewards}
    optional = {
        "observations": episode.observation_rows,
        "checksums": episode.checksums,
        "raw_start": () if episode.raw_start is None else episode.raw_start,
        "infos": list(episode.info_columns.values()),
        **episode.reasons,
    }
    arrays |= {name: np.asarray(rows) for name, rows in optional.items() if len(rows)}
    actions = episode.actions
    try:
        about["options"] = tagged_json.encode(episode.options)
        if episode.start is not None:
            about["start"] = tagged_json.encode(vars(episode.start))
    except TypeError as error:
        about["seed"] = None
        about["why_no_frames"] = f"The options of its reset were not stored: {error}."
    if actions.dtype != object:
        return about, arrays | {"actions": actions}
    try:
        about["actions"] = [tagged_json.encode(action) for action in actions]
    except TypeError as error:
        arrays["actions"] = np.full(len(episode), np.nan)
        about["seed"] = about["start"] = None
        about["why_no_frames"] = f"Its actions were not stored: {error}."
    return about, arrays


def _unpack(about: dict[str, Any], arrays: Arrays, video: Path) -> Episode:
    episode = Episode(None if about["seed"] is None else int(about["seed"]))
    episode.options = tagged_json.decode(about.get("options"))
    if start := about.get("start"):
        episode.start = StartState(**tagged_json.decode(start))
    episode.episode_return = float(arrays["return"])
    episode.terminated, episode.truncated = bool(about["terminated"]), bool(about["truncated"])
    episode.gamma = None if about["gamma"] is None else float(about["gamma"])
    episode.cap = None if about.get("cap") is None else int(about["cap"])
    episode.raw_start = arrays["raw_start"].astype(np.float64) if "raw_start" in arrays else None
    episode.why_no_frames = about["why_no_frames"] and str(about["why_no_frames"])
    episode.reward_rows = arrays["rewards"].astype(np.float64)
    if "actions" in about:
        episode.action_rows = np.fromiter(map(tagged_json.decode, about["actions"]), dtype=object)
    else:
        episode.action_rows = arrays["actions"]
    episode.observation_rows = arrays.get("observations", np.empty(0))
    episode.checksums = arrays.get("checksums", np.empty(0, dtype=np.uint32))
    episode.reasons = {name: arrays[name] for name in REASONS if name in arrays}
    episode.info_columns = dict(zip(map(str, about["infos"]), arrays.get("infos", ()), strict=True))
    episode.summaries = {str(key): float(one) for key, one in about.get("summaries", {}).items()}
    if any(len(rows) != len(episode) for rows in (episode.action_rows, *episode.reasons.values())):
        raise ValueError("an episode's arrays differ in length")
    if about["clip"]:
        episode.clip = clip_from(about["clip"], video)
    return episode


def clip_from(about: dict[str, Any], video: Path) -> Clip | None:
    """``None`` if its video is missing."""
    if not (about["texts"] or video.is_file()):
        return None
    return Clip(
        fps=float(about["fps"]),
        video=b"" if about["texts"] else video.read_bytes(),
        texts=[str(text) for text in about["texts"]],
        stride=int(about.get("stride", 1)),
        **{name: int(about[name]) for name in ("frames", "width", "height", "scale")},
    )


def _video_path(path: Path, index: int) -> Path:
    return path.with_name(f"{path.stem}-{index}.mp4")
