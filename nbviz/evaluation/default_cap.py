"""Where an evaluation cuts episodes off, on an env that states no limit."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.envs.traits import DEFAULT_STEP_CAP

_REACH = 10
"""How many times further than the cap, or than the training's episodes, an end is looked for."""


class DefaultCap:
    """It rises once an episode that it has cut off is seen to end by itself."""

    def __init__(self, steps: int = DEFAULT_STEP_CAP) -> None:
        self.steps = steps
        self._seen: int | None = None

    def rises(self, training_lengths: Floats, ends_within: Callable[[int], bool]) -> bool:
        """It looks once, and again only after a training episode that is longer than the cap."""
        is_first = self._seen is None
        longest = int(np.nan_to_num(training_lengths[self._seen :]).max(initial=0))
        self._seen = len(training_lengths)
        reach = _REACH * max(longest, DEFAULT_STEP_CAP)
        has_reason = is_first or longest > DEFAULT_STEP_CAP
        if has_reason and reach > self.steps and ends_within(reach):
            self.steps = reach
            return True
        return False
