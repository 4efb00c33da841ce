"""Which step a logged number belongs to."""

from __future__ import annotations

from nbviz.core.context import AgentContext, TrainState


class StepSource:
    """The step is an env's, once a loop reports those. Until then it counts ``log`` calls.

    Attributes:
        real: Whether a loop reports steps.
    """

    def __init__(self, context: AgentContext, train: TrainState) -> None:
        self._context = context
        self._train = train
        self.real = False
        self._calls = 0
        self._steps_a_call = 1
        self._last_batch = 0

    @property
    def counts_calls(self) -> bool:
        """A call inside an evaluation is no step of the training."""
        return not self.real and self._context.play is None

    def begin(self) -> None:
        """After a resume has set the step."""
        self._calls = self._last_batch = self._train.step

    def make_real(self) -> None:
        """From now on the step is not the count of ``log`` calls, and nor were the earlier ones."""
        if not self.real:
            self.real = True
            self._train.step = self._train.start[0]

    def of_log(self, given: int | None) -> int:
        """The step of a ``log`` call, which is counted."""
        train = self._train
        if not self.counts_calls:
            return train.step if given is None else given
        self._calls += self._steps_a_call
        step = self._calls if given is None else given
        train.step = max(train.step, step)
        return step

    def of_completions(self, given: int | None) -> int:
        """Batches count apart from ``log`` calls, so a pass that makes one of each is one step."""
        train = self._train
        if not self.counts_calls:
            return train.step if given is None else given
        step = max(train.step, self._last_batch + 1) if given is None else given
        self._last_batch = step
        train.step = max(train.step, step)
        self._calls = max(self._calls, step - self._steps_a_call)
        return step

    def reach(self, step: int) -> None:
        """Where nothing reports steps, a later ``log`` with no step goes to the furthest one."""
        if self.counts_calls:
            self._train.step = max(self._train.step, step)
            self._calls = self._train.step
            self._steps_a_call = 0
