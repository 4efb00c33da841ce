"""Loading a checkpoint back."""

from __future__ import annotations

import warnings
from os import PathLike
from pathlib import Path
from typing import Any

from nbviz.core import checks
from nbviz.core.context import AgentContext
from nbviz.core.protocols import CheckpointStore
from nbviz.envs import normalization
from nbviz.envs.normalization import REWARDS
from nbviz.policies import probe
from nbviz.policies.adapters import own_env
from nbviz.policies.probe import Probe
from nbviz.policies.stores import store_for
from nbviz.storage import checkpoints, sidecars, statistics
from nbviz.storage.checkpoints import Checkpoint


def restore(
    model: Any, path: str | PathLike[str] | Checkpoint, *, name: str | None = None, env: Any = None
) -> int | None:
    """Load a checkpoint into ``model``, and return its step; ``None`` if nothing states one.

    Args:
        model: A torch module, an agent, a Stable-Baselines3 model, or a function that reads the
            ``pathlib.Path`` that it is given.
        path: A checkpoint or its file. Of a folder of checkpoints, or a run's, the last is taken.
        name: In a folder, look only at one saver's: ``"best"``, ``"every"``, ``"latest"`` or the
            name that you gave it.
        env: Its ``NormalizeObservation`` and ``NormalizeReward`` get the statistics that were saved
            with the checkpoint. By default the agent's own env.
    """
    store = store_for(model)
    place = checks.as_path("path", path.path if isinstance(path, Checkpoint) else path)
    if not place.exists():
        raise FileNotFoundError(f"There is no checkpoint at {place}.")
    if place.is_dir() and checkpoints.label_of(place) is None:
        place = _last_in(checkpoints.folder_in(place), name, store.suffix)
    stated = load(store, place)
    load_statistics(own_env(model) if env is None else env, place)
    named = checkpoints.steps_in([place.name])[0]
    return named if stated is None or checkpoints.label_of(place) else stated


def load(store: CheckpointStore, path: Path) -> int | None:
    """Load a checkpoint, and check that the model then acts as it did when that was saved."""
    saved = _saved_probe(path)
    before = saved and probe.take(store, saved.observations)
    if saved is None or before is None:
        return read_into(store, path)
    if store.is_exact:  # First on trial, so that a refusal changes nothing.
        with store.kept(), warnings.catch_warnings(action="ignore"):
            read_into(store, path)
            _check(store, path, saved, before)
        return read_into(store, path)
    step = read_into(store, path)
    _check(store, path, saved, before)
    return step


def _saved_probe(checkpoint: Path) -> Probe | None:
    if not (arrays := sidecars.read(checkpoint, sidecars.PROBE)):
        return None
    if arrays.keys() != set(Probe._fields):
        raise sidecars.damaged(checkpoint, sidecars.PROBE)
    return Probe(**arrays)


def _check(store: CheckpointStore, path: Path, saved: Probe, before: Probe) -> None:
    after = probe.take(store, saved.observations)
    if after is None or after.agrees_with(saved):
        return
    problem = f"With {path} loaded, the model does not act as it did when that was saved."
    if store.is_exact or after.agrees_with(before):
        raise ValueError(
            f"{problem} Either its networks were made with other arguments, such as another "
            "activation, or its save and load miss what it has learned. To load the file all the "
            f"same, delete {sidecars.path_for(path, sidecars.PROBE)}."
        )
    checks.warn(
        f"{problem} Unless you have changed how it acts, its save and load miss a part of what it "
        "has learned."
    )


def read_into(store: CheckpointStore, path: Path) -> int | None:
    """Where a model wrote several files, it is given the same path among them again."""
    several = path.is_dir() and any(p.name.startswith(path.name) for p in path.iterdir())
    return store.load(path / f"{path.name}{store.suffix}" if several else path)


def load_statistics(env: object, checkpoint: Path) -> None:
    scale = statistics.read(checkpoint, sidecars.REWARD_STATISTICS)
    if scale and env is not None and normalization.fits(normalization.read(env, REWARDS), scale):
        normalization.write(env, scale, REWARDS)
    if not (saved := statistics.read(checkpoint)):
        return
    if env is not None and normalization.fits(normalization.read(env), saved):
        normalization.write(env, saved)
    else:
        checks.warn(
            f"{checkpoint.name} was saved with the statistics of a NormalizeObservation, and there "
            "is no such env to put them in, so the model may get other observations than it was "
            "trained on. Pass env= to restore, with the training's wrappers."
        )


def resume_reward_scale(context: AgentContext) -> None:
    """For a ``NormalizeReward`` that the loop makes only once the run has begun."""
    saved = context.storage.reward_statistics
    if saved and context.train is not None and (env := context.train.env) is not None:
        own = normalization.read(env, REWARDS)
        if normalization.is_blank(own) and normalization.fits(own, saved):
            normalization.write(env, saved, REWARDS)


def _last_in(folder: Path, name: str | None, suffix: str) -> Path:
    if found := checkpoints.find(folder, name):
        last = [checkpoint.path for checkpoint in found if checkpoint.step == found[-1].step]
        return max(reversed(last), key=lambda path: path.suffix == suffix)
    names = sorted({str(checkpoints.label_of(one.path)) for one in checkpoints.find(folder)})
    if names:
        raise FileNotFoundError(f"{folder} has no checkpoint named {name!r}, only {names}.")
    raise FileNotFoundError(f"{folder} holds no checkpoint of nbviz's. Name one file to load.")
