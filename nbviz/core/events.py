"""The events of a training or a play: as flags for plots, and as hooks for callbacks."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Flag, auto
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from nbviz.core.context import AgentContext


class PlotType(Flag):
    """The events that make a subplot due. Combine them with ``|``."""

    NONE = 0
    PLAY_STEP = auto()
    PLAY_EPISODE = auto()
    TRAIN_EPISODE = auto()
    TRAIN_METRICS = auto()
    TRAIN_ITERATION = auto()
    TRAIN_EVAL = auto()


PLAY_EVENTS = PlotType.PLAY_STEP | PlotType.PLAY_EPISODE
TRAIN_EVENTS = ~PLAY_EVENTS


class Need(Flag):
    """Data that costs time to keep, and so is kept only when a callback asks for it."""

    NOTHING = 0
    ACTIONS = auto()
    """The actions of each training episode."""
    OBSERVATIONS = auto()
    """The observations of each training episode, where they are small."""
    FRAME = auto()
    """The last frame of each evaluation."""


class StepResult(NamedTuple):
    """Gymnasium's five values, named."""

    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]


class Callback:
    """Override the hooks that you need; each is given the :class:`AgentContext`.

    An evaluation sends the play hooks, with ``context.is_eval`` true. Its result is in
    ``context.evaluation`` by the time of ``on_play_end``.

    >>> class Cheer(Callback):
    ...     def on_play_end(self, context):
    ...         if context.is_eval:
    ...             print(context.train.step, context.evaluation.returns.mean())
    """

    _needs: Need = Need.NOTHING

    def on_train_begin(self, context: AgentContext) -> None:
        """The run starts."""

    def on_train_end(self, context: AgentContext) -> None:
        """The run ends, also after an interrupt or an error."""

    def on_train_iteration_begin(self, context: AgentContext) -> None:
        """A pass of ``run.iterations()`` starts."""

    def on_train_iteration_end(self, context: AgentContext) -> None:
        """A pass of ``run.iterations()`` is over."""

    def on_train_episode_end(self, context: AgentContext) -> None:
        """A training episode is over, and is the last row of ``context.history.episodes``."""

    def on_train_metrics(self, context: AgentContext, metrics: Mapping[str, float]) -> None:
        """``run.log`` was called."""

    def on_evaluation_end(self, context: AgentContext, name: str | None) -> None:
        """The set of this name has been evaluated. Only the main one sends the play hooks too."""

    def on_play_begin(self, context: AgentContext) -> None:
        """A play or an evaluation starts."""

    def on_play_end(self, context: AgentContext) -> None:
        """A play or an evaluation is over. An evaluation that was cut short does not send this."""

    def on_play_episode_begin(self, context: AgentContext) -> None:
        """The env has been reset."""

    def on_play_episode_end(self, context: AgentContext) -> None:
        """The episode is over, and is the last of ``context.play.episodes``."""

    def on_play_step_end(self, context: AgentContext, action: Any, step_result: StepResult) -> None:
        """The env has taken ``action``."""


def needs_of(callback: Callback) -> Need:
    return callback._needs  # noqa: SLF001
