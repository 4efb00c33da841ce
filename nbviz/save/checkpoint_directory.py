"""One saver's checkpoints in one folder."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from nbviz.core import checks
from nbviz.core.arrays import Arrays
from nbviz.core.context import AgentContext
from nbviz.core.history import HistoryData
from nbviz.core.internal import internal
from nbviz.core.links import SavedModel, weakly
from nbviz.core.random_state import isolated
from nbviz.envs import normalization
from nbviz.policies import probe
from nbviz.policies.adapters import own_env
from nbviz.policies.stores import store_for
from nbviz.save import restoring
from nbviz.save.divergence import DivergenceCheck
from nbviz.save.rehearsal import Rehearsal
from nbviz.storage import checkpoints, files, sidecars, statistics
from nbviz.storage.checkpoints import Checkpoint


class CheckpointDirectory:
    """Writes each checkpoint atomically, and removes an old one only after that."""

    def __init__(self, model: object, folder: Path, label: str, keep: int | None) -> None:
        self.store, self.folder, self.label, self._keep = store_for(model), folder, label, keep
        self._model, self._check = model, DivergenceCheck(model)
        self._diverged: CheckpointDirectory | None = None
        self._rehearsal: Rehearsal | None = None
        self._saved: list[Checkpoint] = []
        self._warned = False
        self._temporary = files.partial(folder / label)

    @property
    def saved(self) -> list[Checkpoint]:
        """Oldest first, without those that someone has deleted."""
        return [checkpoint for checkpoint in self._saved if checkpoint.path.exists()]

    def prepare(self, context: AgentContext, step: int) -> None:
        """Keep a resumed run's files, or remove those of a run that is overwritten."""
        history, storage = internal(context.history), context.storage
        if storage.resumed:
            checkpoints.set_aside(self.folder, step, self.label)
            found = checkpoints.find(self.folder, self.label)
            self._saved = [_exact(checkpoint, history) for checkpoint in found]
            for checkpoint in (one for one in found if one.step == step):
                scale = statistics.read(checkpoint.path, sidecars.REWARD_STATISTICS)
                storage.reward_statistics = scale or storage.reward_statistics
            restoring.resume_reward_scale(context)
        elif storage.overwrite:
            for checkpoint in checkpoints.find(self.folder, self.label):
                checkpoints.remove(checkpoint.path)
        else:  # Left by a run whose other files are gone. A resume must not take them for its own.
            checkpoints.set_aside(self.folder, -1, self.label)
        files.remove(self._temporary)
        find = partial(checkpoints.path_at, self.folder.resolve(), self.label)
        storage.saved_models.append(SavedModel(weakly(self._model), find))
        self._check = DivergenceCheck(self._model)  # Resuming may have loaded other weights.
        if id(self._model) not in storage.rehearsed:
            storage.rehearsed.add(id(self._model))
            self._rehearsal = Rehearsal(self._model)

    def add(self, context: AgentContext, step: int, return_mean: float | None) -> bool:
        """Says whether it was saved: a full disk must not end the training."""
        storage = context.storage
        if storage.flush is not None:
            storage.flush()  # First, so that no checkpoint is ahead of its curve.
        if storage.lost is not None and storage.lost(self.folder):
            return self._skip(step, "the folder is no longer this run's")
        target, aside = self, self.folder / checkpoints.DIVERGED
        kept = f"The checkpoint of step {self.saved[-1].step:,} stays, and " if self.saved else ""
        if self._check.has_diverged(
            context, step, f"{kept or 'To spare the others, '}these go to {aside}."
        ):
            self._diverged = self._diverged or CheckpointDirectory(
                self._model, aside, self.label, 1
            )
            target = self._diverged
        try:
            target.save(step, return_mean, context)
        except Exception as error:
            if (cause := _disk_error(error)) is None:
                raise
            return self._skip(step, cause)
        return True

    def save(self, step: int, return_mean: float | None, context: AgentContext | None) -> None:
        """``context`` is the run's, once that has begun."""
        acted = probe.take(self.store)
        arrays = _statistics(self._model, context)
        arrays[sidecars.PROBE] = acted._asdict() if acted else {}
        try:
            path = self._write(checkpoints.stem(step, return_mean, self.label), arrays)
        finally:
            with suppress(OSError):
                files.remove(self._temporary)
        score = float("nan") if return_mean is None else return_mean
        earlier = [one for one in self.saved if one.path != path]
        superseded = [one for one in earlier if one.step == step > 0]  # Its earlier weights.
        others = [one for one in earlier if one not in superseded]
        self._saved = [*others, Checkpoint(step, score, path)][-(self._keep or 0) :]
        for old in [one for one in earlier if one not in self._saved]:
            # Renamed first, so that a kill cannot leave half of a folder under a good name.
            with suppress(OSError):
                files.move(old.path, self._temporary)
                checkpoints.remove(old.path)
                files.remove(self._temporary)
        if self._rehearsal is not None:
            self._rehearsal.check(path, acted)

    def add_experience(self, step: int) -> None:
        """Put the replay buffer beside the newest checkpoint, if that is of this step."""
        for checkpoint in (one for one in self.saved[-1:] if one.step == step):
            try:
                sidecars.write(checkpoint.path, sidecars.REPLAY_BUFFER, self.store.experience())
            except OSError as error:
                checks.warn(
                    f"The replay buffer cannot be written to {self.folder} ({error}). The weights "
                    "are saved, and a resumed training will refill the buffer."
                )

    def _skip(self, step: int, cause: object) -> bool:
        if not self._warned:
            self._warned = True
            checks.warn(
                f"The checkpoint at step {step:,} cannot be written to {self.folder} "
                f"({cause}). Earlier ones are kept, and training goes on."
            )
        return False

    def _write(self, stem: str, arrays: dict[str, Arrays]) -> Path:
        """The model writes into a folder of its own, since it may add an ending or more files."""
        temporary = self._temporary
        temporary.mkdir(parents=True)
        asked = temporary / f"{stem}{self.store.suffix}"
        with isolated():
            self.store.save(asked)
        written = files.entries(temporary)
        if not written:
            raise FileNotFoundError(f"the model wrote nothing to the path given, {asked.name}")
        for path in temporary.rglob("*"):
            if path.is_file():
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
        alone = len(written) == 1 and checkpoints.label_of(written[0]) == self.label
        source, target = (written[0], written[0].name) if alone else (temporary, stem)
        if (self.folder / target).is_dir():
            files.remove(self.folder / target)
        for kind, own in arrays.items():  # First, so that no checkpoint lacks them.
            sidecars.write(self.folder / target, kind, own.items())
        return files.move(source, self.folder / target)


def _statistics(model: object, context: AgentContext | None) -> dict[str, Arrays]:
    """The training env's, by sidecar. Before there is one, those that the run has seen so far."""
    env = context.train.env if context and context.train else None
    env = own_env(model) if env is None else env
    observations = () if env is None else normalization.read(env)
    rewards = () if env is None else normalization.read(env, normalization.REWARDS)
    if context and context.train and context.train.env is None:
        episodes = context.evaluation.episodes if context.evaluation else []
        observations = episodes[0].normalization if episodes else observations
        rewards = rewards or context.storage.reward_statistics
    return {
        sidecars.OBSERVATION_STATISTICS: statistics.to_arrays(observations),
        sidecars.REWARD_STATISTICS: statistics.to_arrays(rewards),
    }


def _exact(checkpoint: Checkpoint, history: HistoryData) -> Checkpoint:
    """A name has six digits of the return, and the history has them all."""
    table = history.evaluations
    for score in table["return_mean"][table["step"] == checkpoint.step].tolist():
        if float(f"{score:.6g}") == checkpoint.return_mean:
            return Checkpoint(checkpoint.step, score, checkpoint.path)
    return checkpoint


def _disk_error(error: BaseException | None) -> BaseException | None:
    """torch reports a failed write as a ``RuntimeError``."""
    while isinstance(error, RuntimeError):
        if "inline_container" in str(error) and not isinstance(error.__context__, OSError):
            return error
        error = error.__context__
    return error if isinstance(error, OSError) else None
