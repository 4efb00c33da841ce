"""The training episodes that a run keeps: a list of them, and a file and a clip for each.

An episode's files are named by its step and time, which no rewind gives to another.
"""

from __future__ import annotations

import dataclasses
import json
import math
import re
from pathlib import Path
from typing import Any

from nbviz.core.context import AgentContext
from nbviz.core.episode import Clip, Evaluation
from nbviz.core.history import HistoryData
from nbviz.core.kept import KeptEpisode
from nbviz.core.problems import LogWarnings
from nbviz.storage import clips, files, played
from nbviz.storage.manifest import env_info_from

FOLDER = "training"
_LIST = "kept.json"
_FILE_NAME = re.compile(r"kept\.json|episode-\d+-[\d.]+\.(npz|json|mp4|txt)")
_MOST_LIST_BYTES = 2**24


def find(folder: Path) -> list[Path]:
    """The files of kept episodes that nbviz wrote into a run folder."""
    return [path for path in files.entries(folder / FOLDER) if _FILE_NAME.fullmatch(path.name)]


def read_clip(kept: KeptEpisode) -> Clip | str | None:
    """Of one that is from a folder; or why it can have none."""
    if not isinstance(kept.played, played.StoredEvaluation):
        return None
    path = _path_of(kept.played.folder, kept.played)
    if clip := clips.read_at(path.with_suffix(".json")):
        return clip
    try:
        return path.with_suffix(".txt").read_text("utf-8", "replace")
    except OSError:
        return None


class KeptWriter:
    """Each ``write`` adds what is missing, and removes what is kept no longer."""

    def __init__(self, folder: Path, context: AgentContext, run_id: str) -> None:
        self._folder = folder
        self._context = context
        self._run_id = run_id
        self._listed: tuple[KeptEpisode, ...] | None = None
        self._filmed: set[Evaluation] = set()

    def write(self, sample: tuple[KeptEpisode, ...]) -> None:
        """After the rows of its episodes."""
        path = self._folder / FOLDER / _LIST
        if sample is not self._listed or (sample and not path.exists()):
            if sample or path.exists():
                self._write_episodes(sample)
            self._listed = sample
        for kept in sample:
            if kept.played not in self._filmed:
                self._write_clip(kept)

    def _write_episodes(self, sample: tuple[KeptEpisode, ...]) -> None:
        paths = {_path_of(self._folder, kept.played): kept.played for kept in sample}
        for path, episode in paths.items():
            if not path.exists() and episode.episodes:
                played.write(path, episode, self._run_id)
                self._filmed.discard(episode)
        content = {"run": self._run_id, "episodes": list(map(_entry, sample))}
        files.replace(self._folder / FOLDER / _LIST, json.dumps(content).encode())
        self._filmed &= set(paths.values())
        for path in find(self._folder):
            if path.name != _LIST and path.with_suffix(".npz") not in paths:
                files.remove(path)

    def _write_clip(self, kept: KeptEpisode) -> None:
        source = self._context.kept_clips
        made = source.of(kept) if source else None
        path = _path_of(self._folder, kept.played)
        if isinstance(made, str):
            files.replace(path.with_suffix(".txt"), made.encode(errors="replace"))
        elif made is not None:
            clips.write_at(self._folder, path.with_suffix(".json"), made)
        if made is not None:
            self._filmed.add(kept.played)


class KeptReader:
    """Reads the list again for each ``fill``, since a running run replaces its episodes."""

    def __init__(self, folder: Path, run_id: str, notes: LogWarnings) -> None:
        self._folder = folder
        self._run_id = run_id
        self._notes = notes
        self._text = b""
        self._listed: list[KeptEpisode] = []

    def fill(self, history: HistoryData) -> None:
        """With those whose rows the history has, and so not those that a rewind has dropped."""
        path = self._folder / FOLDER / _LIST
        try:
            self._read(path, {kept.played.time: kept.played for kept in self._listed})
        except FileNotFoundError:
            return
        except played.DAMAGE as error:
            self._notes.add(f"{path} cannot be read ({error}), so no training episode can play.")
        sample = tuple(kept for kept in self._listed if _is_row_of(kept, history))
        if sample != history.kept:
            history.kept = sample

    def _read(self, path: Path, known: dict[float, Evaluation]) -> None:
        with path.open("rb") as file:
            text = file.read(_MOST_LIST_BYTES)
        if text == self._text:
            return
        self._text = text
        content = json.loads(text)
        entries = content["episodes"] if content["run"] == self._run_id else []
        self._listed = [self._kept(entry, known) for entry in entries]

    def _kept(self, entry: dict[str, Any], known: dict[float, Evaluation]) -> KeptEpisode:
        end = Evaluation([], int(entry["step"]), time=float(entry["time"]))
        path = _path_of(self._folder, end)
        return KeptEpisode(
            int(entry["row"]),
            float(entry["return"]),
            frozenset(map(str, entry["reasons"])),
            abs(int(entry["env_index"])),
            env_info_from(entry["env"]),
            known.get(end.time) or played.StoredEvaluation(path, self._run_id, end.step, end.time),
        )


def _entry(kept: KeptEpisode) -> dict[str, object]:
    return {
        "row": kept.row,
        "step": kept.played.step,
        "time": kept.played.time,
        "return": kept.episode_return,
        "reasons": sorted(kept.reasons),
        "env_index": kept.env_index,
        "env": dataclasses.asdict(kept.env),
    }


def _is_row_of(kept: KeptEpisode, history: HistoryData) -> bool:
    """A spreadsheet may have rounded the time."""
    episodes = history.episodes
    if not 0 <= kept.row < len(episodes) or episodes["step"][kept.row] != kept.played.step:
        return False
    return math.isclose(episodes["time"][kept.row], kept.played.time, rel_tol=1e-6)


def _path_of(folder: Path, end: Evaluation) -> Path:
    return folder / FOLDER / f"episode-{end.step}-{end.time:.6f}.npz"
