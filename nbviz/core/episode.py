"""What a policy decided and what came of it."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nbviz.core import evaluation_table
from nbviz.core.arrays import Floats
from nbviz.core.envinfo import EnvInfo
from nbviz.core.links import Link
from nbviz.core.start_state import StartState

if TYPE_CHECKING:
    import pandas as pd

REASONS = ("q_values", "probabilities", "scores", "value")
"""The fields of a :class:`Decision` that explain its action."""


class Moments(NamedTuple):
    """The statistics of one ``NormalizeObservation``."""

    mean: NDArray[Any]
    var: NDArray[Any]
    count: float  # type: ignore[assignment]


Normalization: TypeAlias = tuple[Moments, ...]
"""Those of each such wrapper of an env, from the inside out."""


@dataclass(eq=False, slots=True)
class Decision:
    """What a policy may return in place of a bare action, so that its reasons are shown.

    >>> q = [0.2, 1.5]
    >>> Decision(1, q_values=q, value=max(q)).action
    1

    ``q_values``, ``probabilities`` and ``scores`` (outputs of no stated meaning) hold a number
    for each discrete action. ``value`` is the discounted return that the policy expects.
    """

    action: Any
    _: KW_ONLY
    q_values: Any = None
    probabilities: Any = None
    value: Any = None
    scores: Any = None


@dataclass(frozen=True, eq=False, repr=False)
class Clip:
    """An episode's frames: an H.264 MP4 in ``video``, or text renderings in ``texts``.

    Frame i is the state in which action i was chosen, so a whole episode of n steps has n + 1.
    Every field but ``video`` survives a trip through JSON.
    """

    frames: int
    fps: float
    video: bytes = b""
    texts: list[str] = field(default_factory=list)
    width: int = 0
    height: int = 0
    scale: int = 1
    """How many of the video's pixels, each way, show one of the env's."""
    stride: int = 1
    """Steps per frame. Frame i then shows step i * stride, and the last frame the last step."""


class Features(NamedTuple):
    """Named numbers: a column for each name, and a row for each frame."""

    names: list[str]
    rows: NDArray[np.float32]


class Drawing(NamedTuple):
    """What the user's ``draw`` made of an episode. Places are shares of the picture's sides."""

    png: bytes
    steps: tuple[float, float]
    """Where step 0 and the episode's end lie."""
    axes: tuple[float, float, float, float]
    """Their left, bottom, right and top."""


@dataclass(frozen=True, eq=False)
class Views:
    """What the player shows beside the env's frames."""

    clips: dict[str, Clip] = field(default_factory=dict)
    """By title. Text in the observation is here too."""
    inputs: Features | None = None
    saliency: Features | None = None
    method: str = ""
    """How ``saliency`` was measured."""
    undone: tuple[str, ...] = ()
    """Wrappers that change rewards or ends in training, and not in this episode."""
    drawing: Drawing | str | None = None
    """Or a sentence that says why it failed."""


@dataclass(eq=False, repr=False)
class Episode:
    """One played episode. ``len()`` is its number of steps.

    Attributes:
        episode_return: The sum of the rewards, or the env's own score where one was asked for.
        terminated: Whether the env reached an end state.
        truncated: Whether a step limit or a stop cut the episode off.
        seed: What ``reset`` was given; ``None`` where no seed repeats this episode.
    """

    seed: int | None = None
    episode_return: float = 0.0
    terminated: bool = False
    truncated: bool = False
    options: dict[str, Any] | None = None
    """What ``reset`` was given besides the seed."""
    start: StartState | None = None
    """Of a training episode, what else its reset depended on."""
    action_rows: Any = field(default_factory=list)
    """This and the next three are lists while the episode is played, and arrays afterwards."""
    reward_rows: Any = field(default_factory=list)
    observation_rows: Any = field(default_factory=list)
    """n + 1 flat rows, where observations are small; else empty."""
    checksums: Any = field(default_factory=list)
    """n + 1 checksums, where observations are large; else empty."""
    reasons: dict[str, NDArray[Any]] = field(default_factory=dict)
    """n rows for each of ``REASONS`` that the policy gave; NaN at steps where it gave none."""
    gamma: float | None = None
    """The discount behind the predicted values, where the policy states one."""
    capped: bool = False
    """Whether nbviz cut it off, and not the env."""
    cap: int | None = None
    """The step at which nbviz would have, if that is known."""
    normalization: Normalization = ()
    """What the observations were normalised with."""
    raw_start: Floats | None = None
    """The first observation before a wrapper normalised it, if that is small."""
    origin: Link | None = None
    """The env and the policy that played it, in the process where they did."""
    info_columns: dict[str, Floats] = field(default_factory=dict)
    """Numeric ``info`` entries of a filmed episode: n + 1 values each, NaN where absent."""
    summaries: dict[str, float] = field(default_factory=dict)
    """One number for each ``info`` key that the run follows, such as ``is_success``."""
    clip: Clip | None = None
    """The frames, where they were filmed as the episode was played."""
    views: Views = field(default_factory=Views)
    why_no_frames: str | None = None
    """A sentence for the replay, where frames are missing and cannot be rendered later."""
    frames_only: bool = False
    """Whether it stands for a logged clip, with no actions, rewards or ending."""

    @property
    def has_start(self) -> bool:
        """Whether a seed or a state says how to begin it again."""
        return self.seed is not None or self.start is not None

    @property
    def actions(self) -> NDArray[Any]:
        """The action that the env received at each step."""
        if len(self.action_rows) and isinstance(self.action_rows[0], dict | tuple):
            return np.fromiter(self.action_rows, dtype=object, count=len(self.action_rows))
        return np.asarray(self.action_rows)

    @property
    def rewards(self) -> Floats:
        """The reward of each step."""
        return np.asarray(self.reward_rows, dtype=np.float64)

    @property
    def observations(self) -> Floats | None:
        """A flat row for the reset and for each step; ``None`` where one has over 32 numbers."""
        rows = self.observation_rows
        return np.array(rows, dtype=np.float64) if len(rows) else None

    @property
    def infos(self) -> dict[str, Floats] | None:
        """Each number in ``info``, with a value for each step, as in ``rewards``; NaN if absent.

        It is ``None`` unless the episode was played by ``play``, replayed or recorded.
        """
        return {name: column[1:].copy() for name, column in self.info_columns.items()} or None

    @property
    def q_values(self) -> Floats | None:
        """A row for each step and a column for each action; ``None`` if the policy gave none."""
        return self._policy_output("q_values")

    @property
    def probabilities(self) -> Floats | None:
        """A row for each step and a column for each action; ``None`` if the policy gave none."""
        return self._policy_output("probabilities")

    @property
    def values(self) -> Floats | None:
        """The value that the policy predicted at each step; ``None`` if it gave none."""
        return self._policy_output("value")

    def _policy_output(self, name: str) -> Floats | None:
        rows = self.reasons.get(name)
        return None if rows is None else np.array(rows, dtype=np.float64)

    def __len__(self) -> int:
        return len(self.reward_rows)

    def __repr__(self) -> str:
        end = "terminated" if self.terminated else "cut off" if self.truncated else "running"
        return f"<Episode: {len(self):,} steps, return {self.episode_return:g}, {end}>"


class Logged(NamedTuple):
    """What ``run.log_evaluation`` was told. A number that it was not told is NaN."""

    returns: Floats
    """Empty where only their mean is known."""
    mean: float
    std: float
    clip: Clip | None
    """Which episode it shows is not known."""


@dataclass(eq=False, repr=False)
class Evaluation:
    """A set of episodes played apart from training, at training step ``step``."""

    episodes: list[Episode]
    step: int = 0
    _: KW_ONLY
    time: float = 0.0
    deterministic: bool | None = None
    """Whether the policy always took its best action; ``None`` where it does not say."""
    cut_off: bool = False
    """Whether nbviz's default cap has shortened an episode."""
    means: dict[str, float] = field(default_factory=dict)
    """Over its episodes: of each ``info`` key that the run follows, and of each agent's return."""
    frame: Any = None
    """The last frame, kept for the latest evaluation where a plot needs it."""
    render_error: Exception | None = None
    """Why that frame is missing."""
    logged: Logged | None = None
    """In place of ``episodes``, if it was played elsewhere."""
    number: int = 0
    """Its row of its history's ``evaluations``."""
    env_info: EnvInfo | None = None

    @property
    def returns(self) -> Floats:
        """The return of each episode. It is empty if only their mean was logged."""
        if self.logged is not None:
            return self.logged.returns.copy()
        return np.array([episode.episode_return for episode in self.episodes], dtype=np.float64)

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The length of each episode."""
        return np.array([len(episode) for episode in self.episodes], dtype=np.int64)

    @property
    def table(self) -> pd.DataFrame:
        """Its rows of ``History.evaluation_episodes``. :func:`replay` takes any of them."""
        return evaluation_table.as_frame(table_rows(self, self.number, self.env_info), self)

    def __repr__(self) -> str:
        if self.logged is not None:
            return f"<Evaluation: played elsewhere, mean return {self.logged.mean:g}>"
        return f"<Evaluation: {len(self.episodes)} episodes, mean return {self.returns.mean():g}>"


def filmed_clip(evaluation: Evaluation) -> Clip | None:
    """The one that was logged, or filmed as its first episode was played."""
    if evaluation.logged is not None:
        return evaluation.logged.clip
    return evaluation.episodes[0].clip if evaluation.episodes else None


def table_rows(evaluation: Evaluation, number: int, env: EnvInfo | None) -> list[dict[str, Any]]:
    facts = [
        {
            "seed": episode.seed,
            "episode_return": episode.episode_return,
            "length": len(episode),
            "terminated": episode.terminated,
            **evaluation_table.further_columns(episode.summaries, _own_start(episode), env),
        }
        for episode in evaluation.episodes
    ]
    if evaluation.logged is not None:
        facts = [{"seed": None, "episode_return": one} for one in evaluation.logged.returns]
    place = {"step": evaluation.step, "evaluation": number}
    return [{**place, "episode": index, **one} for index, one in enumerate(facts)]


def _own_start(episode: Episode) -> Floats | None:
    """``None`` if it is large, or only known as it was normalised."""
    if episode.raw_start is not None or episode.normalization or not len(episode.observation_rows):
        return episode.raw_start
    return np.asarray(episode.observation_rows[0], dtype=np.float64)
