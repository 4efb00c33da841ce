"""Checkpoints at evaluations."""

from __future__ import annotations

import math
from os import PathLike
from pathlib import Path

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.context import AgentContext
from nbviz.core.internal import internal
from nbviz.policies.stores import store_for
from nbviz.save.checkpoint_directory import CheckpointDirectory
from nbviz.storage import checkpoints
from nbviz.storage.checkpoints import Checkpoint
from nbviz.storage.file_callback import FileCallback


class Saver(FileCallback):
    _default_name: str

    def __init__(
        self,
        model: object,
        directory: str | PathLike[str] | None = None,
        *,
        keep: int | None = None,
        name: str | None = None,
    ) -> None:
        store_for(model)  # Refuses what is no model.
        self._model = model
        self._directory = None if directory is None else checks.as_path("directory", directory)
        self._keep = checks.optional_count("keep", keep)
        if name is not None and not (isinstance(name, str) and checkpoints.LABEL.fullmatch(name)):
            raise ValueError(
                "name goes into files' names, so it must be up to 40 of a-z, A-Z, 0-9 and -, "
                f"beginning with a letter; not {name!r:.60}."
            )
        if name is not None and name.lower() == checkpoints.LATEST:
            raise ValueError(f"name={name!r} is kept for train's own checkpoint. Choose another.")
        self._name = name
        self._checkpoints: CheckpointDirectory | None = None

    @property
    def saved(self) -> list[Checkpoint]:
        """The checkpoints on disk, oldest first; in a resumed run, the earlier ones too."""
        return self._checkpoints.saved if self._checkpoints else []

    def on_train_begin(self, context: AgentContext) -> None:
        if self._checkpoints is not None and context.train is not None:
            self._checkpoints.prepare(context, context.train.step)
            # A kill may have fallen between the last evaluation and its checkpoint.
            missing = all(checkpoint.step != context.train.step for checkpoint in self.saved)
            if context.storage.as_evaluated and missing:
                self._save_if_due(context)

    def on_play_end(self, context: AgentContext) -> None:
        if context.is_eval:
            self._save_if_due(context)

    def _is_due(self, returns: Floats) -> bool:
        """``returns`` holds the mean of each evaluation so far, those before a resume too."""
        raise NotImplementedError

    def _save_if_due(self, context: AgentContext) -> None:
        table = internal(context.history).evaluations
        if self._checkpoints is not None and len(table) and self._is_due(table["return_mean"]):
            self._checkpoints.add(context, int(table.last("step")), table.last("return_mean"))

    def _claim(self, context: AgentContext) -> None:
        storage, kind = context.storage, type(self).__name__
        folder = self._folder_for(context, self._directory, checkpoints.FOLDER)
        label, count = self._name or self._default_name, 1
        while (folder.resolve(), label.lower()) in storage.labels:
            if self._name is not None:
                raise ValueError(f"Two savers in {folder} are named {label!r}. Rename one.")
            count += 1
            label = f"{self._default_name}-{count}"
        if checkpoints.find(folder, label) and not (storage.resumed or storage.overwrite):
            raise FileExistsError(
                f"{folder} holds the {label!r} checkpoints of another run. Give {kind} another "
                "directory or name, or pass overwrite=True to the run to replace them."
            )
        if not context.evaluates:
            checks.warn(
                f"{kind} saves at evaluations, and this run has none. Give it an evaluator."
            )
        storage.labels.add((folder.resolve(), label.lower()))
        self._checkpoints = CheckpointDirectory(self._model, folder, label, self._keep)


def folder_of(saver: Saver) -> Path | None:
    """``None`` until a run has begun."""
    directory = saver._checkpoints  # noqa: SLF001
    return directory.folder if directory else None


class Best(Saver):
    """Saves the model when an evaluation's mean return is higher than that of the best on disk.

    Args:
        model: A torch module, an agent, a Stable-Baselines3 model, or a function that writes to
            the ``pathlib.Path`` that it is given.
        directory: By default ``checkpoints`` in the run's folder.
        keep: Keep only this many of the newest. By default all are kept.
        name: Ends the files' names, in place of ``best``.
    """

    _default_name = "best"

    def _is_due(self, returns: Floats) -> bool:
        score = returns[-1]
        beaten = any(saved.return_mean >= score for saved in self.saved)
        return not (beaten or math.isnan(score))


class Every(Saver):
    """Saves the model at a run's first evaluation, and then every ``every_evaluations``.

    The other arguments are those of :class:`Best`.
    """

    _default_name = "every"

    def __init__(
        self,
        model: object,
        every_evaluations: int = 1,
        directory: str | PathLike[str] | None = None,
        *,
        keep: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(model, directory, keep=keep, name=name)
        self._every = checks.count("every_evaluations", every_evaluations)

    def _is_due(self, returns: Floats) -> bool:
        return (len(returns) - 1) % self._every == 0
