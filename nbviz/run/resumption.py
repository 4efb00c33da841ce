"""Putting a run where its folder left off, and warning where the two do not fit."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from time import perf_counter

from nbviz.core import checks
from nbviz.core.context import AgentContext, TrainState
from nbviz.core.envinfo import EnvInfo, tell_apart
from nbviz.core.info import EVALUATION, TRAINING
from nbviz.core.problems import LogWarnings
from nbviz.core.text import plural
from nbviz.run.config import RunConfig
from nbviz.storage import checkpoints, clearing
from nbviz.storage.reading import StoredRun

Restore = Callable[[int | None, int], int]
"""Given the step that was asked for (if any) and the one that the run had reached, it loads a model
and returns the step to rewind to."""


class Resumption:
    def __init__(
        self,
        context: AgentContext,
        train: TrainState,
        folder: Path,
        config: RunConfig,
        restore: Restore | None,
    ) -> None:
        self._context = context
        self._history = context.history_data
        self._train = train
        self._folder = folder
        self._config = config
        self._restore = restore
        self._stored_env: EnvInfo | None = None

    def take_up(self, rewind: int | None) -> StoredRun:
        notes = LogWarnings()
        context, train = self._context, self._train
        stored = StoredRun(self._folder, notes)
        step, time = stored.position()
        # A killed run may have got a little further than its folder says.
        if rewind is not None and rewind > step and stored.finished:
            raise ValueError(
                f"The run in {self._folder} ended at step {step:,}, so it cannot be rewound to "
                f"step {rewind:,}. Pass an earlier step, or resume=True."
            )
        self._check_sets(stored)
        self._stored_env = stored.manifest.env
        if stored.manifest.dry_run != context.storage.dry_run:
            self._warn_of_mixing("A dry run, whose episodes are cut short, and a real one")
        else:
            self.check_env(self._history.env_info)
        if self._restore is not None:
            rewind = self._restore(rewind, step)
        stored.rewind(rewind)
        if rewind is not None and rewind != step:
            if (lost := step - max(rewind, 0)) > 0:
                notes.add(
                    f"The run goes back to step {step - lost:,}, and sets aside the "
                    f"{plural(lost, 'step')} after it. Their rows stay in its CSV files."
                )
            step = max(rewind, 0)
            _, time = stored.position()
        clearing.remove_partial_files(self._folder)
        checkpoints.set_aside(self._folder / checkpoints.FOLDER, step)
        stored.fill(context.history)
        context.names.earlier = stored.manifest.env
        context.apply_names()
        self._config.resume()
        self._resume_info(stored.manifest.info)
        played = self._history.played
        train.step = step
        train.start = (step, time)
        train.origin = perf_counter() - time
        context.evaluation = played[-1] if played else None
        if context.evaluation is not None:
            context.evaluation.env_info = self._history.env_info  # With the names of this run.
        if message := notes.message():
            checks.warn(message)
        return stored

    def check_env(self, now: EnvInfo | None) -> None:
        """Warn if a resumed run's env is not the one that its folder names."""
        if (was := self._stored_env) and now and was.task != now.task:
            self._stored_env = None
            self._warn_of_mixing(f"Episodes of {' and of '.join(tell_apart([was, now]))}")

    def _check_sets(self, stored: StoredRun) -> None:
        """Each set goes on with its own curve, and the main one stays the first."""
        was, now = stored.manifest.set_name, self._history.set_name
        is_renamed = was is not None and now not in (was, None)
        is_moved = now in stored.sets or was in self._history.other_sets
        if is_renamed or is_moved:
            raise ValueError(
                f"The main evaluation set of the run in {self._folder} is {was!r}, not {now!r}. "
                "Put that set first, or start anew with overwrite=True or another directory."
            )
        for name, further in self._history.other_sets.items():
            before = stored.sets[name].manifest.env if name in stored.sets else None
            if before and further.env_info and before.task != further.env_info.task:
                envs = " and of ".join(tell_apart([before, further.env_info]))
                self._warn_of_mixing(f"In the set {name!r}, episodes of {envs}")

    def _resume_info(self, summaries: Mapping[str, str]) -> None:
        """A curve that a rewind has left empty binds the run to nothing."""
        curves = self._history.metrics
        kept = [key for key in summaries if TRAINING + key in curves or EVALUATION + key in curves]
        self._context.info.resume({key: summaries[key] for key in kept})

    def _warn_of_mixing(self, cause: str) -> None:
        checks.warn(
            f"{cause} are being joined in {self._folder}, though their scores do not compare. "
            "To start anew, pass overwrite=True or another directory."
        )
