"""Finding out, while a training can still be saved otherwise, that it could not be resumed."""

from __future__ import annotations

import io
import warnings
from contextlib import redirect_stdout
from pathlib import Path

from nbviz.core import checks
from nbviz.core.random_state import isolated
from nbviz.policies import detached, probe
from nbviz.policies.probe import Probe
from nbviz.policies.stores import store_for
from nbviz.save import restoring


class Rehearsal:
    """Loads checkpoints into a copy of the model as it was when the run began.

    Those are the first, and the first that acts otherwise than the copy: only that one shows
    whether what was learned comes back.
    """

    def __init__(self, model: object) -> None:
        self._name = type(model).__name__
        can_act = store_for(model).observation_space is not None
        self._copy = detached.with_own_weights(model) if can_act else None
        self._start = None if self._copy is None else probe.take(store_for(self._copy))
        self._is_first = True

    def check(self, checkpoint: Path, saved: Probe | None) -> None:
        has_learned = saved is not None and not (self._start and self._start.agrees_with(saved))
        if self._copy is None or not (has_learned or self._is_first):
            return
        problem = self._problem(checkpoint, saved)
        self._is_first = False
        if problem or has_learned or saved is None:
            self._copy = None
        if problem:
            checks.warn(
                f"This {self._name} cannot be restored from its checkpoints, so its run cannot be "
                f"resumed. {checkpoint.name} was loaded into a copy of it from before the "
                f"training, and {problem}. Have its save and load cover all that it learns, with "
                "load changing the model in place. Until then, keep its weights another way."
            )

    def _problem(self, checkpoint: Path, saved: Probe | None) -> str | None:
        store = store_for(self._copy)
        try:
            with (
                isolated(),
                redirect_stdout(io.StringIO()),
                warnings.catch_warnings(action="ignore"),
            ):
                restoring.read_into(store, checkpoint)
        except Exception as error:  # An agent of the user's may fail in any way.
            is_ours = isinstance(error, detached.Unavailable) or "read-only" in str(error)
            return None if is_ours else f"that failed ({type(error).__name__}: {error})"
        restored = saved and probe.take(store, saved.observations)
        if saved and restored and not saved.agrees_with(restored):
            return "that copy does not act as the model does"
        return None
