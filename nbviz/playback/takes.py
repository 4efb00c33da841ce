"""Recording and filming the episodes of a play or an evaluation, and telling callbacks of them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import NamedTuple

from nbviz.core.arrays import Pixels
from nbviz.core.context import AgentContext, PlayState, observe
from nbviz.core.episode import Decision, Episode
from nbviz.core.events import PlotType, StepResult
from nbviz.core.info import InfoRules, InfoTally
from nbviz.core.internal import internal
from nbviz.core.protocols import Policy
from nbviz.dashboard.callback_list import CallbackList
from nbviz.display.video import uninterrupted
from nbviz.envs.observations import small_values
from nbviz.envs.registry import library_of
from nbviz.envs.traits import DEFAULT_STEP_CAP, Traits
from nbviz.playback.film_recorder import FilmOptions, FilmRecorder
from nbviz.rollout.loop import Actor, Lanes, Start, Track, rollout
from nbviz.rollout.recorder import Recorder
from nbviz.rollout.returns import ReturnReader, read_return


def cut_off_warning(steps: int) -> str:
    return (
        f"An episode was cut off at {steps:,} steps, since the env states no limit of its own, so "
        "its return is not that of a whole episode. Pass max_steps= (eval_max_steps= to train) to "
        "choose the limit."
    )


CUT_OFF = cut_off_warning(DEFAULT_STEP_CAP)


class Cap(NamedTuple):
    """The step at which an episode is cut off, if the env has not ended it."""

    steps: int
    is_default: bool

    def cut_off(self, episodes: Iterable[Episode]) -> bool:
        """Whether a cap that nobody chose has shortened one of these."""
        return self.is_default and any(episode.capped for episode in episodes)


def episode_cap(
    context: AgentContext, traits: Traits, max_steps: int | None, default: int = DEFAULT_STEP_CAP
) -> Cap:
    stated = max_steps or traits.step_limit
    cap = stated or default
    steps = min(cap, context.limits.episode_steps or cap)
    return Cap(steps, is_default=not stated and steps == cap)


def skipped_wrappers(env: object) -> str | None:
    """A warning for a policy that gets a library's env without what its own models get."""
    if not (names := library_of(env).skipped_wrappers(env)):
        return None
    return (
        f"This policy gets the observations from inside {' and '.join(names)}, which nbviz applies "
        "only for that library's models. Pass the model, unless the policy does the same itself."
    )


@dataclass(frozen=True)
class TakeOptions:
    """``film`` keeps each episode's frames, and the numbers in its ``info``."""

    policy: Policy
    cap: int
    episode_return: ReturnReader | None = None
    rules: InfoRules = field(default_factory=lambda: InfoRules({}))
    film: FilmOptions | None = None


class Take:
    """All that is kept of one episode.

    Attributes:
        steps: For callbacks that hear of the episode only after it has been played.
    """

    def __init__(
        self,
        track: Track,
        lanes: Lanes,
        options: TakeOptions,
        render: Callable[[], Pixels | str | None],
    ) -> None:
        gamma = getattr(options.policy, "gamma", None)
        self.track = track
        self.steps: list[tuple[Decision, StepResult]] = []
        self.film: FilmRecorder | None = None
        self._recorder = Recorder(track.start.seed, track.observation, gamma)
        self.episode = self._recorder.episode
        self.episode.options = track.start.options
        self.episode.cap = options.cap
        if track.raw_start is not None:
            self.episode.raw_start = small_values(track.raw_start)
        self._tally = InfoTally(options.rules)
        self._reader = options.episode_return
        if options.film:
            env = lanes.env_of(track.lane)
            self.film = FilmRecorder(env, options.film, render=render, policy=options.policy)
            self.film.add(track.info, track.observation)

    def explain(self, action: object) -> None:
        """The action that is about to be taken."""
        if self.film:
            self.film.explain(action)

    def add_step(self) -> None:
        track = self.track
        self._recorder.add(track.decision, track.observation, track.reward)
        if track.info:
            self._tally.add(track.info)
        if self.film:
            self.film.add(track.info, track.observation)

    def finish(self) -> None:
        track = self.track
        with uninterrupted():
            self._recorder.finish(track.terminated, capped=track.capped)
            if self.film:
                self.film.finish(self.episode)
        self.episode.summaries = self._tally.summaries()
        if self._reader is not None and track.over:
            self.episode.episode_return = read_return(self._reader, track.info)


def play_alone(
    callbacks: CallbackList, lanes: Lanes, actor: Actor, start: Start, options: TakeOptions
) -> None:
    """Play one episode into ``context.play``, with its hooks as it goes."""
    context = callbacks.context
    play, shown = _play_of(context), context.is_play

    def act(tracks: Sequence[Track]) -> list[Decision]:
        [play.decision] = decisions = list(actor(tracks))
        if shown:  # After the decision, so that the plots show a frame with its own.
            callbacks.listener.notify(PlotType.PLAY_STEP)
        take.explain(decisions[0].action)
        return decisions

    steps = rollout(lanes, act, [start], options.cap)
    track = next(steps)
    play.render = partial(lanes.render, 0)
    observe(play, track.observation)
    take = Take(track, lanes, options, lambda: play.frame)
    play.episode, play.decision = take.episode, None
    hooked = bool(callbacks.hooks["on_play_step_end"])
    try:
        callbacks.send("on_play_episode_begin")
        for _ in steps:
            observe(play, track.observation)
            take.add_step()
            if hooked:
                callbacks.send("on_play_step_end", track.decision.action, _result(track))
            track.over = track.over or (shown and context.stopped)
        if shown:
            callbacks.listener.notify(PlotType.PLAY_STEP)
    finally:
        take.finish()
    _end_episode(callbacks)


def play_together(
    lanes: Lanes, actor: Actor, starts: Sequence[Start], options: TakeOptions, *, hooked: bool
) -> list[Take]:
    """Play episodes side by side. ``announce`` sends their hooks, so that each's come in one piece.

    ``hooked`` is whether a callback wants each step.
    """
    takes: list[Take] = []
    for track in rollout(lanes, actor, starts, options.cap):
        if not track.length:
            takes.append(Take(track, lanes, options, partial(lanes.render, track.lane)))
            continue
        take = takes[track.lane]
        take.add_step()
        if hooked:
            take.steps.append((track.decision, copy.deepcopy(_result(track))))
        if track.over:
            take.finish()
    return takes


def announce(callbacks: CallbackList, lanes: Lanes, takes: Iterable[Take]) -> None:
    play = _play_of(callbacks.context)
    for take in takes:
        play.render = partial(lanes.render, take.track.lane)
        play.episode, play.decision = take.episode, None
        callbacks.send("on_play_episode_begin")
        for decision, result in take.steps:
            play.decision = decision
            observe(play, result.observation)
            callbacks.send("on_play_step_end", decision.action, result)
        observe(play, take.track.observation)
        _end_episode(callbacks)


def _end_episode(callbacks: CallbackList) -> None:
    context = callbacks.context
    play = _play_of(context)
    episode = play.episode
    play.episodes.append(episode)
    if context.is_play:
        table = internal(context.history).episodes
        step = (table.last("step") if len(table) else 0) + len(episode)
        table.append((step, episode.episode_return, len(episode), perf_counter() - play.began))
    callbacks.send("on_play_episode_end")
    if context.is_play:
        callbacks.listener.notify(PlotType.PLAY_EPISODE)


def _result(track: Track) -> StepResult:
    ends = (track.terminated, track.truncated)
    return StepResult(track.observation, track.reward, *ends, track.info)


def _play_of(context: AgentContext) -> PlayState:
    assert context.play is not None
    return context.play
