"""The evaluations.npz of Stable-Baselines3's EvalCallback."""

from __future__ import annotations

import zipfile
from pathlib import Path

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.history import HistoryData
from nbviz.core.problems import LogError, LogWarnings
from nbviz.core.table import Table
from nbviz.readers.arrays import DAMAGE_ERRORS, MAX_VALUES, read_array
from nbviz.readers.merging import FilesByRole, Merger
from nbviz.readers.protocol import Match, Reader


class EvaluationsReader(Reader):
    patterns = ("evaluations.npz",)
    has_roles = False

    def read(self, files: FilesByRole, merger: Merger) -> None:
        merger.add_files(files, _parse)

    def match_content(self, path: Path, head: bytes) -> Match:
        return Match.MAYBE if path.suffix.lower() == ".npz" else Match.NO


def _parse(path: Path, notes: LogWarnings) -> HistoryData:
    arrays = _read_archive(path, notes)
    steps = arrays.pop("timesteps").ravel()
    history = HistoryData()
    episodes: dict[str, Floats] = {}
    for name, array in arrays.items():
        if array.ndim and len(array) == len(steps) and (array.size or not len(steps)):
            # Results have a third axis where the env gave its rewards as arrays.
            episodes[name] = array.reshape(len(steps), -1) if len(steps) else np.empty((0, 1))
            continue
        problem = f"{path} has {len(steps):,} timesteps, but its {name} have shape {array.shape}"
        if name == "results":
            raise LogError(f"{problem}. It should have one row of returns for each.")
        notes.add(f"{problem}, so they were left out.")
    returns = episodes.pop("results")
    lengths = episodes.pop("ep_lengths", np.full((len(steps), 1), np.nan))
    with np.errstate(invalid="ignore", over="ignore"):  # An infinite return has no deviation.
        history.evaluations.extend(
            step=steps,
            return_mean=returns.mean(axis=1),
            return_std=returns.std(axis=1),
            return_min=returns.min(axis=1),
            return_max=returns.max(axis=1),
            length_mean=lengths.mean(axis=1),
            length_std=lengths.std(axis=1),
        )
        for name, array in episodes.items():
            history.metric(name).extend(step=steps, value=array.mean(axis=1))
    columns = {"episode_return": returns, "length": lengths}
    columns |= {"is_success": episodes["successes"]} if "successes" in episodes else {}
    history.logged_episodes = _each_episode(steps, columns)
    return history


def _each_episode(steps: Floats, arrays: dict[str, Floats]) -> Table:
    """An array of another shape than the returns cannot be matched to their episodes."""
    shape = arrays["episode_return"].shape
    evaluation, episode = np.indices(shape).reshape(2, -1)
    columns = {name: array.ravel() for name, array in arrays.items() if array.shape == shape}
    table = Table("step", "evaluation", "episode", *columns)
    table.extend(step=steps[evaluation], evaluation=evaluation, episode=episode, **columns)
    return table


def _read_archive(path: Path, notes: LogWarnings) -> dict[str, Floats]:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
            if (size := sum(info.file_size for info in members.values())) > MAX_VALUES * 8:
                raise LogError(
                    f"{path} is too large: it unpacks to {size >> 20:,} MiB, and the limit is "
                    f"{MAX_VALUES >> 17} MiB."
                )
            if not members.keys() >= {"timesteps", "results"}:
                raise LogError(
                    f"{path} is not SB3's evaluations.npz: it lacks timesteps or results. It has "
                    f"{', '.join(map(repr, list(members)[:10])) or 'nothing'}."
                )
            for name, info in members.items():
                try:
                    with archive.open(info) as file:
                        arrays[name] = read_array(file, f"The array {name!r} in {path}")
                except LogError as error:
                    if name in ("timesteps", "results"):
                        raise
                    notes.add(f"{error} It was left out.")
    except LogError:
        raise
    except DAMAGE_ERRORS as error:
        raise LogError(
            f"{path} is not a whole .npz archive ({error}). If its run is writing it, try again."
        ) from None
    return arrays
