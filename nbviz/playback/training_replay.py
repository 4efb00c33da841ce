"""A training's evaluations, to be watched from its curve."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nbviz.core import checks
from nbviz.core.env_names import ActionNames, EnvNames, ObservationNames
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Evaluation
from nbviz.core.history import HasHistory, History, HistoryData
from nbviz.core.text import plural
from nbviz.envs.api import EnvSource
from nbviz.playback import landmarks, logged_clips, replay_source, scenarios, selection
from nbviz.playback.branches import Brancher
from nbviz.playback.data import EvaluationCurve, ReplayData
from nbviz.playback.drawing import Draw, Drawer
from nbviz.playback.kept_replay import KeptEpisodes, kept_replay
from nbviz.playback.options import discount, film_options, info_names
from nbviz.playback.replay import Replay
from nbviz.playback.store import store_of
from nbviz.playback.stored_clips import SHOWN_EPISODE
from nbviz.playback.training_episodes import TrainingEpisodes

_ONE_CHOICE = (
    'With training=True, pass either at= or episodes="worst" or "best". Only a sample of the '
    "training episodes is kept, so rows cannot name them."
)


def replay(
    source: HasHistory | History | str | os.PathLike[str] | Evaluation | selection.Rows,
    env: EnvSource | None = None,
    *,
    training: bool = False,
    at: Iterable[int] | int | None = None,
    action_names: ActionNames | None = None,
    observation_names: ObservationNames | None = None,
    info: Iterable[str] | str | None = None,
    gamma: float | None = None,
    views: Iterable[str] | str | None = None,
    draw: Draw | None = None,
    episodes: str | selection.Rows | None = None,
    frame_skip: int | None = None,
    frame_size: int | None = None,
    max_seconds: float = 15.0,
) -> Replay:
    """The evaluation curve above a player: click a point to watch the agent as it was then.

    Frames are rendered now, by playing the stored actions again from the stored seed. An episode
    that the env does not repeat gets its traces, and no frames. Where the run had a baseline
    policy, a bar for each scenario shows who won it, and a click plays the two side by side.

    Args:
        source: A run, its history or its folder; an evaluation; or rows of
            ``history.evaluation_episodes`` or of an evaluation's ``table``.
        env: An id, a factory or an env to render on. By default the evaluation's own.
        training: Show the training episodes that the run has kept, on the training curve. ``at``
            and ``episodes="worst"`` or ``"best"`` then choose among those.
        at: The training steps to show; each stands for the nearest evaluation. By default all
            evaluations, as far as the size budget and ``max_seconds`` allow.
        action_names: As :class:`Run` takes them. By default the run's.
        observation_names: Likewise.
        info: The numeric entries of ``info`` to show, each with a trace.
        gamma: The discount of the return that predicted values are set against. By default the
            agent's own.
        views: ``["observation"]`` shows what the policy was given, beside the frame.
        draw: ``draw(axes, episode)`` draws your own picture of an episode, with its steps along x.
            The player's cursor runs over it.
        episodes: ``"worst"`` or ``"best"`` for that episode of each evaluation; or rows of
            ``history.evaluation_episodes``, for just those. By default one seed in all.
        frame_skip: Render only one in so many steps. By default every step of up to 1,000.
        frame_size: The most pixels along a frame's longer side.
        max_seconds: How long to go on rendering. The first, best and last evaluations, the two
            around the largest drop, and those that you name are rendered in any case.
    """
    history, episodes, is_lone = replay_source.read(source, episodes)
    wanted = _steps(at)
    own = history.kept[-1].env if training and history.kept else history.env_info
    about = EnvNames(action_names, observation_names).on(own or EnvInfo())
    traced = info_names(info)
    gamma = discount(gamma)
    kind = selection.kind_of(episodes)
    options = film_options(traced, views, frame_skip, frame_size)
    options = replace(options, needs_infos=draw is not None)
    drawer = Drawer(draw)
    seconds = checks.positive("max_seconds", max_seconds)
    if options.saliency:
        raise ValueError(
            "Saliency needs the policy's weights, which an evaluation does not keep. Use "
            'nbviz.play(policy, env, views=["saliency"]), after loading a checkpoint if need be.'
        )
    if options.observation:
        options = replace(options, frame_stack=about.frame_stack)
    if training:
        if episodes is not None and (kind is None or wanted is not None):
            raise ValueError(_ONE_CHOICE)
        kept = KeptEpisodes(history, env, options, drawer)
        shown = kept_replay(kept, about, wanted, kind, seconds)
        shown.brancher = Brancher(env, options, drawer, history, kept.home_with_env)
        shown.data.gamma = gamma
        shown.data.info = traced
        shown.data.warn_of_unknown_info()
        return shown
    played = _by_row(history)
    baselines = {name: one for name, one in history.played_baselines.items() if one.episodes}
    everyone = played | {-1 - place: one for place, one in enumerate(baselines.values())}
    if episodes is None or isinstance(episodes, str):
        usual = None if store_of(history).packed_env is None else SHOWN_EPISODE
        steps, means = (np.array(history.evaluations[name]) for name in ("step", "return_mean"))
        choice = selection.choose(
            played, steps, means, at=wanted, kind=kind, usual=usual, any_start=bool(baselines)
        )
        compared = _compared(choice, _tags(history, played), named=bool(wanted))
        choice.pairs = scenarios.pairs(everyone, [choice.start], compared)
    elif wanted is None:
        choice = selection.from_rows(episodes, played)
        choice.pairs = scenarios.pairs(everyone, choice.needed, [])
    else:
        raise ValueError("Rows in episodes= name their own evaluations. Leave at= out.")
    stored = TrainingEpisodes(history, everyone, env, options, drawer)
    stored.embed(choice, seconds)
    data = ReplayData(
        title=" · ".join(filter(None, [history.name, about.id])) or "Replay",
        env=about,
        embedded=stored.embedded,
        source=stored,
        curve=None if is_lone else _curve(history, played, choice, stored.limit),
        start=choice.start,
        info=traced,
        gamma=gamma,
        normalizer=about.normalizer if options.observation else None,
        baselines=list(baselines),
        unfilmed=stored.unfilmed,
        listed=[key for key in choice.listed if key in stored.embedded],
    )
    data.warn_of_unknown_info()
    return TrainingReplay(data, Brancher(env, options, drawer, history))


class TrainingReplay(Replay):
    """A replay under an evaluation curve, which a list of episodes cannot describe."""

    def __init__(self, data: ReplayData, brancher: Brancher) -> None:
        self.data = data
        self.brancher = brancher
        self.episodes = list(data.listed_episodes().values())

    def __repr__(self) -> str:
        if self.data.curve is None:
            return super().__repr__()
        count = len({key.evaluation for key in self.data.embedded if key.evaluation >= 0})
        return f"<Replay: {count:,} of {plural(len(self.data.curve.steps), 'evaluation')}>"


def _steps(at: Iterable[int] | int | None) -> list[int] | None:
    if at is None:
        return None
    given = at if isinstance(at, Iterable) and not isinstance(at, str) else [at]
    steps = [checks.count("Each step in at", step, least=0) for step in given]
    if not steps:
        raise ValueError("at is empty. List training steps, such as at=[0, 20_000].")
    return steps


def _by_row(history: HistoryData) -> dict[int, Evaluation]:
    if found := logged_clips.playable(history):
        return found
    if len(history.evaluations):
        raise ValueError(
            "This run has evaluation scores, but not their episodes, which only nbviz's own runs "
            "store. For another tool's checkpoints, replay nbviz.evaluate_checkpoints(...)."
        )
    raise ValueError(
        "This run has no evaluations to replay. Train with nbviz.train, or give the Run an "
        "evaluator=nbviz.Evaluator(policy, env, every_steps=...). For its training episodes, pass "
        "training=True."
    )


def _compared(choice: selection.Choice, tags: dict[int, str], *, named: bool) -> list[int]:
    """The evaluations whose every scenario is embedded: those of ``at``, or the last and best."""
    rows = dict.fromkeys(key.evaluation for key in [choice.start, *choice.needed])
    return [
        row
        for row in rows
        if named or row == choice.start.evaluation or "best" in tags.get(row, "")
    ]


def _tags(history: HistoryData, played: dict[int, Evaluation]) -> dict[int, str]:
    rows = list(played)
    means = np.array(history.evaluations["return_mean"])[rows]
    return {rows[i]: words for i, words in landmarks.notable_evaluations(means).items()}


def _curve(
    history: HistoryData, played: dict[int, Evaluation], choice: selection.Choice, limit: str | None
) -> EvaluationCurve:
    names = ("step", "return_mean", "return_min", "return_max")
    steps, means, lows, highs = (np.array(history.evaluations[name]) for name in names)
    readable = played.keys() - choice.unreadable
    return EvaluationCurve(
        steps,
        means,
        lows,
        highs,
        playable=[row in readable for row in range(len(steps))],
        tags=_tags(history, played),
        baselines=dict(history.baselines),
        openings=choice.openings,
        why_some=limit,
    )
