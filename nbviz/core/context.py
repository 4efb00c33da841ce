"""The state that every hook and plot is given."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any, Protocol

from nbviz.core.baselines import Baseline
from nbviz.core.env_names import EnvNames
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Clip, Decision, Episode, Evaluation, Normalization
from nbviz.core.history import History, HistoryData
from nbviz.core.info import InfoRules
from nbviz.core.internal import internal
from nbviz.core.kept import KeptEpisode
from nbviz.core.links import SavedModel
from nbviz.core.media import MediaQueue

RECENT_EPISODES = 20
"""How many training episodes count as "recent", in the progress line and the plots alike."""


@dataclass
class Limits:
    """Caps that a callback may lower when a run or a play begins."""

    episodes: int | None = None
    """Of a play or an evaluation."""
    episode_steps: int | None = None


@dataclass
class StorageState:
    """What a callback that writes files must know of its run."""

    resumed: bool = False
    overwrite: bool = False
    dry_run: bool = False
    run_id: str | None = None
    """From the run's folder, where it has one. Resuming keeps it."""
    as_evaluated: bool = False
    """Whether resuming put back the very weights that the last evaluation scored."""
    diverged: bool = False
    """Whether the user has been told that the weights are not finite."""
    rehearsed: set[int] = field(default_factory=set)
    """The ids of the models of which a saver checks that they can be restored."""
    reward_statistics: Normalization = ()
    """Those of the checkpoint that was resumed from, for an env that is watched only later."""
    flush: Callable[[], None] | None = None
    """Brings the run's folder up to date now, and writes it again if it has been deleted."""
    lost: Callable[[Path], bool] | None = None
    """Whether a path is in the run's folder, and that has been deleted or is now another run's."""
    labels: set[tuple[Path, str]] = field(default_factory=set)
    """The folders and checkpoint names that savers have taken."""
    saved_models: list[SavedModel] = field(default_factory=list)
    """One for each saver."""
    media_queues: list[MediaQueue] = field(default_factory=list)
    """Each gets every histogram and image."""


@dataclass(eq=False, repr=False)
class TrainState:
    """Where a training stands.

    Attributes:
        step: The steps taken so far, over all sub-envs.
        iteration: The pass of ``run.iterations()`` that is under way, from 0.
        total_steps: The step at which the run ends, if it has one.
    """

    total_steps: int | None = None
    step: int = 0
    iteration: int = 0
    iterating: bool = False
    """Whether the loop sends iteration events."""
    iterations: int | None = None
    """How many it means to send, if it has said."""
    origin: float = field(default_factory=perf_counter)
    start: tuple[int, float] = (0, 0.0)
    """The step and time at which this process took the run up."""
    ended: float | None = None
    """The time at which the training ended."""
    directory: Path | None = None
    env: Any = None
    """The watched env, once there is one."""
    own_score: bool = False
    """Whether its returns come from ``info``."""
    actions: Sequence[Any] = ()
    """Of the episode that has just ended, under ``Need.ACTIONS``."""
    observations: Sequence[Any] = ()
    """The same under ``Need.OBSERVATIONS``: one for each action, and the final one."""
    recent_actions: deque[Sequence[Any]] = field(
        default_factory=lambda: deque(maxlen=RECENT_EPISODES)
    )

    @property
    def time(self) -> float:
        return perf_counter() - self.origin

    @property
    def elapsed(self) -> float:
        """As ``time``, but without what follows the training, such as a wait for its clips."""
        return self.time if self.ended is None else self.ended


@dataclass(eq=False, repr=False)
class PlayState:
    """Where a play or an evaluation stands.

    Attributes:
        episode: The :class:`Episode` under way, which grows with each step.
        episodes: Those that are over.
        observation: The newest observation.
        decision: In ``on_play_step_end``, the :class:`Decision` behind that step. In a plot's
            ``draw``, the one made on ``observation``, so that it belongs to ``frame``.
    """

    planned: int
    """How many episodes are to be played."""
    render: Callable[[], Any]
    began: float = field(default_factory=perf_counter)
    last_frame: Any = None
    rendered: bool = True
    """Whether ``last_frame`` is of the newest observation. There is none before the first reset."""
    episode: Episode = field(default_factory=Episode)
    episodes: list[Episode] = field(default_factory=list)
    observation: Any = None
    decision: Decision | None = None

    @property
    def frame(self) -> Any:
        """The env's picture or text now, rendered when first asked for; ``None`` if it has none."""
        if not self.rendered:
            self.last_frame = self.render()
            self.rendered = True
        return self.last_frame


def observe(play: PlayState, observation: Any) -> None:
    play.observation = observation
    play.rendered = False


class Clips(Protocol):
    """One episode of each evaluation, rendered in the background."""

    @property
    def failure(self) -> str | None:
        """A sentence that says why clips are missing, if some cannot be made."""

    def ready(self) -> Mapping[int, Clip]:
        """Those that are made, by row of ``history.evaluations``. This never waits."""

    def caption(self, row: int) -> str:
        """Which episode a ready clip shows, and its return."""

    def wait(self, seconds: float) -> bool:
        """Whether nothing was left to render within that time."""


class KeptClips(Protocol):
    """A clip of each training episode that is kept, rendered in the background."""

    def update(self) -> None:
        """The kept episodes have changed. Call this on the thread that steps the env."""

    def hurry(self) -> None:
        """Render all that are missing with no pause, since someone is waiting for them."""

    def stop(self) -> None:
        """The training is over, so nothing more is rendered without ``hurry``."""

    def of(self, kept: KeptEpisode) -> Clip | str | None:
        """Or a sentence that says why there can be none. This never waits."""

    def wait(self, seconds: float) -> bool:
        """Whether nothing was left to render within that time."""


@dataclass(eq=False, repr=False)
class AgentContext:
    """What is going on. Exactly one of ``is_train``, ``is_eval`` and ``is_play`` is true.

    Attributes:
        train: The training's state; ``None`` in a plain play.
        play: The state of the play or evaluation; ``None`` outside one.
        evaluation: The latest evaluation, if there has been one.
        policy: A callable from observation to action or :class:`Decision`, if known.
        history: The results so far. In a play, ``episodes`` holds the played ones.
    """

    train: TrainState | None = None
    play: PlayState | None = None
    evaluation: Evaluation | None = None
    policy: Callable[[Any], Any] | None = None
    history: History = field(default_factory=History)
    clips: Clips | None = None
    """Where the run has evaluations, and is shown in a notebook or has a folder."""
    further_clips: dict[str, Clips] = field(default_factory=dict)
    """The same for each further evaluation set."""
    kept_clips: KeptClips | None = None
    env_info: EnvInfo | None = None
    names: EnvNames = field(default_factory=EnvNames)
    env: Any = None
    """The env that the policy is played or evaluated on."""
    evaluates: bool = False
    """Whether the run has an evaluator, which may yet be waiting for its env."""
    write: Callable[[str], None] = print
    """Shows a line of a text log where the run shows."""
    info: InfoRules = field(default_factory=InfoRules)
    baselines: list[Baseline] = field(default_factory=list)
    limits: Limits = field(default_factory=Limits)
    storage: StorageState = field(default_factory=StorageState)
    stopped: bool = False

    def apply_names(self) -> None:
        # For after an env_info has been set, here or in the history.
        if self.env_info is not None:
            self.env_info = self.names.on(self.env_info)
        for history in self.history_data.sets().values():
            if history.env_info is not None:
                history.env_info = self.names.on(history.env_info)

    @property
    def history_data(self) -> HistoryData:
        return internal(self.history)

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
        self.stopped = True
