"""Playing episodes on a single env, for a play or an evaluation."""

from __future__ import annotations

from collections.abc import Iterable
from time import perf_counter
from typing import NamedTuple

from nbviz.core.context import AgentContext, PlayState, observe
from nbviz.core.episode import Episode
from nbviz.core.events import PlotType, StepResult
from nbviz.core.info import InfoRules, InfoTally
from nbviz.core.internal import internal
from nbviz.core.numbers import to_scalar
from nbviz.core.protocols import Policy
from nbviz.core.random_state import seed_globals
from nbviz.dashboard.callback_list import CallbackList
from nbviz.display.video import uninterrupted
from nbviz.envs import frames
from nbviz.envs.api import checked_reset, checked_step
from nbviz.envs.library import Env
from nbviz.envs.registry import library_of
from nbviz.envs.traits import DEFAULT_STEP_CAP, Traits
from nbviz.playback.film_recorder import FilmOptions, FilmRecorder
from nbviz.policies.adapters import decide, reset_policy
from nbviz.rollout.recording import Recorder
from nbviz.rollout.returns import ReturnReader, read_return

CUT_OFF = (
    f"An episode was cut off at {DEFAULT_STEP_CAP:,} steps, since the env states no limit of its "
    "own, so its return is not that of a whole episode. Pass max_steps= (eval_max_steps= to "
    "train) to choose the limit."
)


class Cap(NamedTuple):
    """The step at which an episode is cut off, if the env has not ended it."""

    steps: int
    is_default: bool

    def cut_off(self, episodes: Iterable[Episode]) -> bool:
        """Whether a cap that nobody chose has shortened one of these."""
        return self.is_default and any(episode.capped for episode in episodes)


def skipped_wrappers(env: object) -> str | None:
    """A warning for a policy that gets a library's env without what its own models get."""
    if not (names := library_of(env).skipped_wrappers(env)):
        return None
    return (
        f"This policy gets the observations from inside {' and '.join(names)}, which nbviz applies "
        "only for that library's models. Pass the model, unless the policy does the same itself."
    )


def begin_play(context: AgentContext, env: object, episodes: int) -> PlayState:
    context.play = PlayState(episodes, lambda: frames.render(env))
    return context.play


def episode_cap(context: AgentContext, traits: Traits, max_steps: int | None) -> Cap:
    stated = max_steps or traits.step_limit
    cap = stated or DEFAULT_STEP_CAP
    steps = min(cap, context.limits.episode_steps or cap)
    return Cap(steps, is_default=not stated and steps == cap)


def play_episode(
    callbacks: CallbackList,
    env: Env,
    policy: Policy,
    *,
    seed: int,
    cap: int,
    episode_return: ReturnReader | None = None,
    rules: InfoRules | None = None,
    film: FilmOptions | None = None,
) -> Episode:
    """Play one episode into ``callbacks.context.play``. Call this inside ``isolation.inference``.

    ``film`` keeps its frames, and the numbers in its ``info``.
    """
    context, space = callbacks.context, env.action_space
    play, shown = context.play, context.is_play
    if play is None:
        raise RuntimeError("begin_play must come first.")
    seed_globals(seed)
    observation, info = checked_reset(env, seed)
    reset_policy(policy)
    recorder = Recorder(seed, observation, getattr(policy, "gamma", None))
    filming = film and FilmRecorder(env, film, render=lambda: play.frame, policy=policy)
    play.episode, play.decision = recorder.episode, None
    observe(play, observation)
    terminated = over = capped = False
    tally = InfoTally(rules or InfoRules({}))
    try:
        if filming:
            filming.add(info, observation)
        callbacks.send("on_play_episode_begin")
        decision = play.decision = decide(policy, observation, space)
        if shown:
            callbacks.listener.notify(PlotType.PLAY_STEP)
        while not over:
            if filming:
                filming.explain(decision.action)
            observation, reward, terminated, truncated, info = checked_step(
                env.step(decision.action)
            )
            reward, terminated = to_scalar("The reward", reward), bool(terminated)
            recorder.add(decision, observation, reward)
            tally.add(info)
            capped = len(play.episode) >= cap and not (terminated or truncated)
            truncated = bool(truncated) or capped
            observe(play, observation)
            if filming:
                filming.add(info, observation)
            result = StepResult(observation, reward, terminated, truncated, info)
            callbacks.send("on_play_step_end", decision.action, result)
            over = terminated or truncated or (shown and context.stopped)
            if not over:  # Before the plots, so that they show a frame with its own decision.
                decision = play.decision = decide(policy, observation, space)
            if shown:
                callbacks.listener.notify(PlotType.PLAY_STEP)
    finally:
        with uninterrupted():
            episode = recorder.finish(terminated, capped=capped)
            if filming:
                filming.finish(episode)
    episode.summaries = tally.summaries()
    if episode_return is not None:
        episode.episode_return = read_return(episode_return, info)
    play.episodes.append(episode)
    if shown:
        table = internal(context.history).episodes
        step = (table.last("step") if len(table) else 0) + len(episode)
        table.append((step, episode.episode_return, len(episode), perf_counter() - play.began))
    callbacks.send("on_play_episode_end")
    if shown:
        callbacks.listener.notify(PlotType.PLAY_EPISODE)
    return episode
