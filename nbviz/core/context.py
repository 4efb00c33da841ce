"""The state that every hook and plot is given."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Decision, Episode, Evaluation
from nbviz.core.history import History

RECENT_EPISODES = 20
"""How many training episodes count as "recent", in the progress line and the plots alike."""


@dataclass
class Limits:
    """Caps that a callback may lower when a run or a play begins."""

    episodes: int | None = None
    """Of a play or an evaluation."""
    episode_steps: int | None = None


class TrainState:
    """Where a training stands.

    Attributes:
        step: The steps taken so far, over all sub-envs.
        iteration: The pass of ``run.iterations()`` that is under way, from 0.
        total_steps: The step at which the run ends, if it has one.
    """

    def __init__(self, total_steps: int | None = None) -> None:
        self.step = 0
        self.iteration = 0
        self.total_steps = total_steps
        self._iterating = False
        """Whether the loop sends iteration events."""
        self._iterations: int | None = None
        """How many it means to send, if it has said."""
        self._origin = perf_counter()
        self._start = (0, 0.0)
        """The step and time at which this process took the run up."""
        self._directory: Path | None = None
        self._env: Any = None
        """The watched env, once there is one."""
        self._actions: Any = None
        """Of the episode that has just ended, under ``Need.ACTIONS``."""
        self._observations: Any = None
        """The same under ``Need.OBSERVATIONS``: one for each action, and the final one."""
        self._recent_actions: deque[Any] = deque(maxlen=RECENT_EPISODES)

    @property
    def _time(self) -> float:
        """Seconds since the run began."""
        return perf_counter() - self._origin


class PlayState:
    """Where a play or an evaluation stands.

    Attributes:
        episode: The :class:`Episode` under way, which grows with each step.
        episodes: Those that are over.
        observation: The newest observation.
        decision: In ``on_play_step_end``, the :class:`Decision` behind that step. In a plot's
            ``draw``, the one made on ``observation``, so that it belongs to ``frame``.
    """

    def __init__(self, planned: int, render: Callable[[], Any]) -> None:
        self.episode = Episode()
        self.episodes: list[Episode] = []
        self.observation: Any = None
        self.decision: Decision | None = None
        self._planned = planned
        self._render = render
        self._frame: Any = None
        self._rendered = True  # There is nothing to render before the first reset.

    @property
    def frame(self) -> Any:
        """The env's picture or text now, rendered when first asked for; ``None`` if it has none."""
        if not self._rendered:
            self._frame = self._render()
            self._rendered = True
        return self._frame

    def _observe(self, observation: Any) -> None:
        self.observation = observation
        self._rendered = False


class AgentContext:
    """What is going on. Exactly one of ``is_train``, ``is_eval`` and ``is_play`` is true.

    Attributes:
        train: The training's state; ``None`` in a plain play.
        play: The state of the play or evaluation; ``None`` outside one.
        evaluation: The latest evaluation, if there has been one.
        policy: A callable from observation to action or :class:`Decision`, if known.
        history: The results so far. In a play, ``episodes`` holds the played ones.
    """

    def __init__(self) -> None:
        self.train: TrainState | None = None
        self.play: PlayState | None = None
        self.evaluation: Evaluation | None = None
        self.policy: Callable[[Any], Any] | None = None
        self.history = History()
        self._env_info: EnvInfo | None = None
        self._env: Any = None
        """The env that the policy is played or evaluated on."""
        self._evaluates = False
        """Whether the run has an evaluator, which may yet be waiting for its env."""
        self._write: Callable[[str], None] = print
        """Shows a line of a text log where the run shows."""
        self._limits = Limits()
        self._stopped = False

    @property
    def is_train(self) -> bool:
        """Training, and not inside an evaluation."""
        return self.train is not None and self.play is None

    @property
    def is_eval(self) -> bool:
        """A play inside a training."""
        return self.train is not None and self.play is not None

    @property
    def is_play(self) -> bool:
        """A play of its own."""
        return self.train is None and self.play is not None

    def stop(self) -> None:
        """End the training or the play. An evaluation that is under way is completed first."""
        self._stopped = True
