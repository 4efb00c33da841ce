"""Reporting what a trainer does to its run."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nbviz.core import checks
from nbviz.core.internal import internal, replace_internal
from nbviz.integrations.transformers.batches import BatchTap
from nbviz.integrations.transformers.trainings import Trainings
from nbviz.readers import trainer_files
from nbviz.run.run import Run

if TYPE_CHECKING:
    from transformers import Trainer, TrainerCallback
else:
    _transformers = checks.require("transformers", "transformers")
    Trainer, TrainerCallback = _transformers.Trainer, _transformers.TrainerCallback

_NO_SETTINGS = ("logging_dir", "local_rank", "resume_from_checkpoint", "overwrite_output_dir")
"""They differ between a training and its resumption."""


def watch(trainer: Trainer, run: Run | None = None) -> Run:
    """Show a trainer's ``train()`` live, and keep it. Call this once the trainer is made.

    TRL's GRPO and RLOO trainers also give every training completion, with its scores. Only the
    process of rank zero logs.

    Args:
        trainer: A ``transformers.Trainer``, or one of TRL's.
        run: By default one that is kept in the trainer's ``output_dir``. One that has not begun
            begins and ends with ``train()``. One that is open stays open.

    Returns:
        The run. It holds the trainer's latest training.
    """
    checks.not_a_class("The trainer", trainer)
    checks.not_a_class("The run", run)
    if not isinstance(trainer, Trainer):
        raise TypeError(
            f"watch takes a Trainer of transformers or TRL, not {type(trainer).__name__}. For a "
            "loop of your own, use nbviz.Run and run.log_completions."
        )
    if run is not None and not isinstance(run, Run):
        raise TypeError(f"run must be a nbviz.Run(...), or be left out, not {run!r:.60}.")
    if not trainer.is_world_process_zero():
        return _unseen(run)
    callbacks = trainer.callback_handler.callbacks
    watcher = next((one for one in callbacks if isinstance(one, Watcher)), None)
    if watcher is None:
        watcher = Watcher(trainer, _trainings(trainer, run))
        trainer.add_callback(watcher)
        trainer.train = watcher.ending_its_run(trainer.train)
    elif run not in (None, watcher.trainings.run):
        watcher.trainings = _trainings(trainer, run)
    return watcher.trainings.run


class Watcher(TrainerCallback):  # type: ignore[misc]
    """It only reads, unless the run is asked to stop."""

    def __init__(self, trainer: Trainer, trainings: Trainings) -> None:
        self.trainings = trainings
        self._trainer = trainer
        self._tap = BatchTap(trainer)

    def ending_its_run(self, train: Any) -> Any:
        """No callback hears of an interrupt or an error."""

        @functools.wraps(train)
        def watched(*args: object, **kwargs: object) -> object:
            try:
                return train(*args, **kwargs)
            except BaseException as error:
                self._end(error)
                raise

        return watched

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: object) -> None:
        self._end(RuntimeError("The trainer began again."))  # As with auto_find_batch_size.
        settings = _settings(self._trainer)
        self.trainings.begin(state.global_step, state.max_steps, state.log_history, settings)
        self._tap.attach()

    def on_substep_end(self, args: Any, state: Any, control: Any, **_: object) -> None:
        self.trainings.report(state.global_step, [], {})

    def on_step_end(self, args: Any, state: Any, control: Any, **_: object) -> None:
        if not control.should_log:  # Else the step is shown once, with its log.
            self._report({})
            self._heed_stop(control)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: object) -> None:
        self._report(logs or {})
        self._heed_stop(control)

    def on_save(self, args: Any, state: Any, control: Any, **_: object) -> None:
        self.trainings.flush()

    def on_train_end(self, args: Any, state: Any, control: Any, **_: object) -> None:
        self._end(None)

    def _report(self, entry: Mapping[str, object]) -> None:
        self.trainings.report(self._trainer.state.global_step, self._tap.take(), entry)

    def _heed_stop(self, control: Any) -> None:
        """Of several processes, the others would wait for ever for one that stopped alone."""
        if self.trainings.is_under_way and self._trainer.args.world_size == 1:
            control.should_training_stop |= self.trainings.run.stopped

    def _end(self, error: BaseException | None) -> None:
        self._tap.detach()
        if self.trainings.is_under_way:
            try:
                self._report({})
            finally:
                self.trainings.end(error)


def _trainings(trainer: Trainer, run: Run | None) -> Trainings:
    if run is not None:
        return Trainings(run, None)
    output = checks.as_path("output_dir", trainer.args.output_dir)
    name = Path(trainer.args.run_name or output).name
    return Trainings(Run(directory=trainer_files.next_watched(output), name=name), output)


def _unseen(run: Run | None) -> Run:
    """Every process runs the same script, which may log to the run or ask for its history."""
    if run is None:
        run = Run(show=False)
    elif not internal(run).phase.has_begun:
        replace_internal(run, internal(Run(show=False)))
    return run if internal(run).phase.has_begun else run.start()


def _settings(trainer: Trainer) -> dict[str, object]:
    """Not by ``args.to_dict()``, which changes the dicts among them."""
    names = (field.name for field in dataclasses.fields(trainer.args) if field.init)
    settings = {name: getattr(trainer.args, name) for name in names if name not in _NO_SETTINGS}
    model = getattr(getattr(trainer.model, "config", None), "name_or_path", None)
    settings |= {"trainer": type(trainer).__name__, "model": model or type(trainer.model).__name__}
    if functions := getattr(trainer, "reward_func_names", None):
        settings["reward_funcs"] = functions
    return settings
