"""Playing a policy for its own sake."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

from nbviz.core import checks
from nbviz.core.context import AgentContext, PlayState
from nbviz.core.env_names import ActionNames, EnvNames, ObservationNames
from nbviz.core.events import Callback, PlotType
from nbviz.core.links import strongly
from nbviz.dashboard.board import Dashboard
from nbviz.dashboard.callback_list import CallbackList, as_callbacks
from nbviz.display.cell import running_cell
from nbviz.display.viewer import NOWHERE, Viewer
from nbviz.display.viewers import choose_viewer
from nbviz.display.widgets import WidgetViewer
from nbviz.envs import frames, normalization
from nbviz.envs.api import EnvSource
from nbviz.envs.copier import Copier
from nbviz.envs.describe import describe
from nbviz.envs.games import whole_games
from nbviz.envs.registry import library_of
from nbviz.envs.sandbox import uncontained
from nbviz.envs.traits import traits_of
from nbviz.playback.branches import Brancher
from nbviz.playback.drawing import Draw, Drawer
from nbviz.playback.frame_rate import FrameClock
from nbviz.playback.options import discount, film_options, info_names
from nbviz.playback.origin import Origin
from nbviz.playback.play_env import open_to_play
from nbviz.playback.replay import Replay
from nbviz.playback.saliency import check_saliency
from nbviz.playback.takes import CUT_OFF, TakeOptions, episode_cap, play_alone, skipped_wrappers
from nbviz.plot.defaults import default_plots
from nbviz.policies.adapters import as_policy, check_policy, own_env
from nbviz.policies.isolation import inference, parts_of
from nbviz.rollout import actors
from nbviz.rollout.loop import Singles, Start


def play(
    policy: Any,
    env: EnvSource | None = None,
    *,
    callbacks: Iterable[Callback] | None = None,
    episodes: int = 1,
    max_steps: int | None = None,
    seed: int | None = None,
    fps: float | None = None,
    output: Any = None,
    deterministic: bool = True,
    action_names: ActionNames | None = None,
    observation_names: ObservationNames | None = None,
    info: Iterable[str] | str | None = None,
    gamma: float | None = None,
    views: Iterable[str] | str | None = None,
    draw: Draw | None = None,
    frame_skip: int | None = None,
    frame_size: int | None = None,
) -> Replay:
    """Play episodes, record them, and return their :class:`Replay`.

    >>> len(play(lambda observation: 0, "CartPole-v1", seed=0).episodes[0])
    11

    When the replay is shown in the same cell, it takes the place of the live picture. An interrupt
    ends the play, and what was played is still returned.

    Args:
        policy: A function from observation to action or ``Decision``, a torch module, an agent
            or a Stable-Baselines3 model.
        env: An id, a factory or an env. By default, a copy of the agent's own.
        callbacks: With plots among them, the play is drawn live. Without, it runs at full speed.
        episodes: How many to play.
        max_steps: Where to cut an episode off. By default the env's own limit, or 1,000.
        seed: Of the first episode; the others count up from it. By default a random one.
        fps: Steps a second. By default the env's frame rate.
        output: An ``ipywidgets.Output`` to show the live picture in, and then the player.
        deterministic: ``False`` makes a Stable-Baselines3 model sample its actions.
        action_names: As :class:`Run` takes them.
        observation_names: Likewise.
        info: The numeric entries of ``info`` to show, each with a trace.
        gamma: The discount of the return that predicted values are set against. By default the
            policy's own.
        views: What to show beside the frame: ``"observation"``, ``"saliency"`` or both.
        draw: ``draw(axes, episode)`` draws your own picture of an episode, with its steps along x.
            The player's cursor runs over it.
        frame_skip: Keep the frame of only one in so many steps. Traces keep every step.
        frame_size: The most pixels along a frame's longer side.
    """
    check_policy(policy)
    chosen = as_callbacks(callbacks)
    episodes = checks.count("episodes", episodes)
    max_steps = checks.optional_count("max_steps", max_steps)
    first = secrets.randbelow(2**31) if seed is None else checks.count("seed", seed, least=0)
    fps = None if fps is None else checks.positive("fps", fps)
    traced, gamma = info_names(info), discount(gamma)
    film = replace(film_options(traced, views, frame_skip, frame_size), fps=fps)
    drawer = Drawer(draw)
    names = EnvNames(action_names, observation_names)
    viewer, interrupted = choose_viewer(True, output), True
    with ExitStack() as cleanup:
        given, env_to_step, links, source = cleanup.enter_context(open_to_play(policy, env))
        played = uncontained(env_to_step)
        origin = Origin(source, policy=strongly(policy), deterministic=deterministic)
        origin = replace(origin, training_env=strongly(own_env(policy)))
        if links:  # The policy may read the env that it is played on, which is a copy.
            policy = Copier(dict(links)).copy(policy)
        context = AgentContext(names=names)
        context.policy = adapted = as_policy(
            policy, played, given=given, deterministic=deterministic
        )
        if film.saliency:
            check_saliency(adapted, played)
        traits, game = traits_of(played), whole_games(env_to_step)
        statistics = normalization.to_use(played, own_env(policy))
        cleanup.enter_context(normalization.frozen(played, statistics))
        blank = normalization.is_blank(statistics) and own_env(policy) is None
        is_model = library_of(policy).is_model(policy)
        skipped = None if is_model else skipped_wrappers(given)
        for problem in filter(
            None, [traits.problem, skipped, blank and normalization.NO_STATISTICS]
        ):
            checks.warn(str(problem))
        about = names.on(describe(played))
        context.env = played
        context.env_info = replace(about, fps=fps or about.fps)
        context.play = state = PlayState(episodes, partial(frames.render, game))
        dashboard = Dashboard(context, chosen, viewer, default_plots)
        hooks = CallbackList(context, chosen, _LivePlay(dashboard, state, fps, about.fps))
        cleanup.enter_context(suppress(KeyboardInterrupt))
        cleanup.enter_context(inference(parts_of(adapted)))
        cleanup.push(lambda _, error, __: dashboard.end(error))
        cleanup.callback(hooks.send_to_all, "on_play_end")
        hooks.send("on_play_begin")
        state.planned = min(episodes, context.limits.episodes or episodes)
        cap = episode_cap(context, traits, max_steps)
        dashboard.begin()
        lanes, options = Singles([game]), TakeOptions(adapted, cap.steps, film=film)
        for number in range(state.planned):
            if context.stopped:
                break
            play_alone(
                hooks, lanes, actors.one_by_one(adapted, lanes), Start(first + number), options
            )
        if cap.cut_off(state.episodes):
            checks.warn(CUT_OFF)
        interrupted = False
    unfinished = len(state.episode) > 0 and state.episode not in state.episodes[-1:]
    recorded = [*state.episodes, *[state.episode] * unfinished]
    replace(origin, env_info=context.env_info).mark(recorded)
    for episode in recorded:
        episode.normalization = statistics
    with suppress(KeyboardInterrupt):
        for episode in recorded:
            drawer.add_to(episode)
    replay = Replay(recorded, context.env_info, info=traced, gamma=gamma)
    replay.brancher = Brancher(film=film, drawer=drawer)
    if interrupted:
        replay.data.notes.append("The play was interrupted.")
    _hand_over(replay, dashboard, viewer)
    return replay


class _LivePlay:
    """Passes a play's events to its dashboard, at the frame rate where someone is watching."""

    def __init__(
        self, dashboard: Dashboard, play: PlayState, fps: float | None, own_fps: float
    ) -> None:
        self._dashboard, self._play = dashboard, play
        self._clock, self._fps_was_given = FrameClock(fps or own_fps), fps is not None
        self.needs, self.guard, self.poll = dashboard.needs, dashboard.guard, dashboard.poll

    def notify(self, event: PlotType) -> None:
        dashboard, viewer = self._dashboard, self._dashboard.viewer
        if event is PlotType.PLAY_STEP and not len(self._play.episode):
            dashboard.begin_episode()
        else:
            dashboard.notify(event)
        if event is PlotType.PLAY_EPISODE:
            dashboard.end_episode(last=len(self._play.episodes) >= self._play.planned)
        elif viewer is NOWHERE or not (self._fps_was_given or viewer.shows_pictures):
            dashboard.poll()
        elif self._clock.step():
            start = perf_counter()
            dashboard.show_now()
            self._clock.drew(perf_counter() - start)


def _hand_over(replay: Replay, dashboard: Dashboard, viewer: Viewer) -> None:
    """Have the player take the live picture's place: at once in an ``Output``, else when shown."""
    cell, live = running_cell(), not dashboard.settings.keeps_episodes
    if isinstance(viewer, WidgetViewer):
        if replay.episodes:
            if live:
                viewer.remove()
            viewer.add(replay.widget())
        replay.data.make_way = lambda: cell is None or cell != running_cell()
    elif cell is not None and live:

        def make_way() -> bool:
            if cell == running_cell():
                viewer.remove()
            return True

        replay.data.make_way = make_way
