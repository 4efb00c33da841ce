"""Which step a logged number belongs to."""

from __future__ import annotations

from nbviz.core.context import TrainState


class StepSource:
    """The step is an env's, once a loop reports those. Until then it counts ``log`` calls.

    Attributes:
        real: Whether a loop reports steps.
    """

    def __init__(self, train: TrainState) -> None:
        self._train, self.real = train, False
        self._calls, self._steps_a_call = 0, 1

    def begin(self) -> None:
        """After a resume has set the step."""
        self._calls = self._train.step

    def make_real(self) -> None:
        """From now on the step is not the count of ``log`` calls, and nor were the earlier ones."""
        if not self.real:
            self.real, self._train.step = True, self._train.start[0]

    def of_log(self, given: int | None) -> int:
        """The step of a ``log`` call, which is counted."""
        train = self._train
        if self.real:
            return train.step if given is None else given
        self._calls += self._steps_a_call
        step = self._calls if given is None else given
        train.step = max(train.step, step)
        return step

    def reach(self, step: int) -> None:
        """Where nothing reports steps, a later ``log`` with no step goes to the furthest one."""
        if not self.real:
            self._calls = self._train.step = max(self._train.step, step)
            self._steps_a_call = 0
