"""Checkpoints at evaluations."""

from __future__ import annotations

import math
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from nbviz.core import checks
from nbviz.core.context import AgentContext
from nbviz.core.criterion import Criterion, Scores
from nbviz.core.history import HistoryData
from nbviz.core.info import EVALUATION, TRAINING
from nbviz.envs.traits import DEFAULT_STEP_CAP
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
        self._criterion = Criterion(None)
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

    def on_evaluation_end(self, context: AgentContext, name: str | None) -> None:
        self._criterion.check(context)
        evaluated = self._criterion.scores(context.history_data).evaluated
        if evaluated is not None and evaluated.set_name == name:
            self._save_if_due(context)

    def on_train_end(self, context: AgentContext) -> None:
        evaluated = self._criterion.scores(context.history_data).evaluated
        if evaluated is not None and not (context.evaluates or len(evaluated.evaluations)):
            checks.warn(
                f"{type(self).__name__} saves at evaluations, and this run has none. Give it an "
                "evaluator, or call run.log_evaluation."
            )

    def _is_due(self, scores: Scores, run: HistoryData) -> bool:
        """``scores`` holds each one so far, those before a resume too."""
        raise NotImplementedError

    def _save_if_due(self, context: AgentContext) -> bool:
        """Only a score of the present step is one of the present weights."""
        scores, train = self._criterion.scores(context.history_data), context.train
        if not (self._checkpoints and train and len(scores.steps)):
            return False
        if scores.steps[-1] != train.step or not self._is_due(scores, context.history_data):
            return False
        return_mean = scores.evaluated.evaluations.last("return_mean") if scores.evaluated else None
        return self._checkpoints.add(context, train.step, return_mean)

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
        self._criterion.check(context)
        storage.labels.add((folder.resolve(), label.lower()))
        self._checkpoints = CheckpointDirectory(self._model, folder, label, self._keep)


def folder_of(saver: Saver) -> Path | None:
    """``None`` until a run has begun."""
    directory = saver._checkpoints  # noqa: SLF001
    return directory.folder if directory else None


class Best(Saver):
    """Saves the model when an evaluation scores higher than the best on disk did.

    Args:
        model: A torch module, an agent, a Stable-Baselines3 model, or a function that writes to
            the ``pathlib.Path`` that it is given.
        directory: By default ``checkpoints`` in the run's folder.
        keep: Keep only this many of the newest. By default all are kept.
        name: Ends the files' names, in place of ``best``.
        on: The evaluation set whose mean return counts, by default the main one; or a metric, such
            as ``"eval/is_success"``, ``"test/eval/is_success"`` or one that you log.
    """

    _default_name = "best"

    def __init__(
        self,
        model: object,
        directory: str | PathLike[str] | None = None,
        *,
        keep: int | None = None,
        name: str | None = None,
        on: str | None = None,
    ) -> None:
        super().__init__(model, directory, keep=keep, name=name)
        self._criterion = Criterion(on)
        self._scores: dict[Path, float] = {}
        if self._criterion.is_of_training_episodes:
            raise ValueError(
                f"on={on!r} is of training episodes, which earlier weights have played. Pass its "
                f"twin of the evaluations, {str(on).replace(TRAINING, EVALUATION, 1)!r}."
            )

    def on_train_metrics(self, context: AgentContext, metrics: Mapping[str, float]) -> None:
        if self._criterion.on in metrics:
            self._save_if_due(context)

    def on_train_end(self, context: AgentContext) -> None:
        super().on_train_end(context)
        if context.history_data.status == "finished":
            self._criterion.warn_if_unseen(context, "save.Best")

    def _save_if_due(self, context: AgentContext) -> bool:
        is_saved = super()._save_if_due(context)
        if is_saved and context.train and self.saved and self.saved[-1].step == context.train.step:
            scores = self._criterion.scores(context.history_data)
            self._scores[self.saved[-1].path] = scores.values[-1]
        return is_saved

    def _is_due(self, scores: Scores, run: HistoryData) -> bool:
        score = scores.values[-1]
        rivals = (one for one in self.saved if not _was_cut_shorter(one, scores.evaluated))
        beaten = any(self._score_of(one, scores, run) >= score for one in rivals)
        return not (beaten or math.isnan(score))

    def _score_of(self, saved: Checkpoint, scores: Scores, run: HistoryData) -> float:
        """An earlier process may have gone by another number than the one in the file's name."""
        if saved.path in self._scores:
            return self._scores[saved.path]
        if self._criterion.on is None and not run.other_sets:
            return saved.return_mean
        at_step = scores.values[scores.steps == saved.step]
        return float(at_step[-1]) if len(at_step) else math.nan


def _was_cut_shorter(saved: Checkpoint, evaluated: HistoryData | None) -> bool:
    """Whether the default cap has risen since, so that its score is of a part of the task."""
    if evaluated is None or saved.step not in evaluated.cut_off_steps:
        return False
    steps, lengths = evaluated.evaluations["step"], evaluated.evaluations["length_mean"]
    return bool(lengths[-1] > DEFAULT_STEP_CAP >= lengths[steps == saved.step].max(initial=0))


class Every(Saver):
    """Saves the model at a run's first evaluation, and then every ``every_evaluations``.

    The other arguments are those of :class:`Best`, without ``on``.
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

    def _is_due(self, scores: Scores, run: HistoryData) -> bool:
        return (len(scores.values) - 1) % self._every == 0
