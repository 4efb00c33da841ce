"""Playing a policy for its own sake."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from gymnasium.vector import VectorEnv

from nbviz.adapters import envs
from nbviz.adapters.describe import describe
from nbviz.adapters.isolation import inference, is_module, stateful
from nbviz.adapters.policies import as_policy
from nbviz.core import checks
from nbviz.core.context import AgentContext
from nbviz.core.events import Callback
from nbviz.dashboard.board import Dashboard
from nbviz.loops import rollout
from nbviz.loops.stage import Stage, as_callbacks
from nbviz.output.viewers import choose_viewer
from nbviz.player.replay import Replay
from nbviz.plot.defaults import default_plots


def play(
    policy: Any,
    env: envs.EnvSource | None = None,
    *,
    callbacks: Iterable[Callback] | None = None,
    episodes: int = 1,
    max_steps: int | None = None,
    seed: int | None = None,
    fps: float | None = None,
    output: Any = None,
) -> Replay:
    """Play episodes, record them, and return their :class:`Replay`.

    >>> len(play(lambda observation: 0, "CartPole-v1", seed=0).episodes[0])
    11

    Args:
        policy: A function from observation to action or ``Decision``, a torch module, an agent
            or a Stable-Baselines3 model.
        env: An id, a factory or an env. By default, a new one like the agent's own.
        callbacks: With plots among them, the play is drawn live. Without, it runs at full speed.
        episodes: How many to play.
        max_steps: Where to cut an episode off. By default the env's own limit, or 1,000.
        seed: Of the first episode; the others count up from it. By default a random one.
        fps: Steps a second. By default the env's frame rate.
        output: An ``ipywidgets.Output`` to show in.
    """
    chosen = as_callbacks(callbacks)
    episodes = checks.count("episodes", episodes)
    max_steps = checks.optional_count("max_steps", max_steps)
    first = secrets.randbelow(2**31) if seed is None else checks.count("seed", seed, least=0)
    fps = None if fps is None else checks.positive("fps", fps)
    viewer = choose_viewer(True, output)
    with ExitStack() as cleanup:
        with inference():
            played, made = envs.resolve(_own_env(policy) if env is None else env)
        if made:
            cleanup.callback(played.close)
        if isinstance(played, VectorEnv):
            raise TypeError("play shows one env, not a vector env. Pass its id or a single env.")
        context = AgentContext()
        context.policy = adapted = as_policy(policy, played)
        context._env, context._env_info = played, describe(played)
        state = rollout.begin_play(context, played, episodes)
        dashboard = Dashboard(context, chosen, viewer, default_plots, fps=fps)
        stage = Stage(context, chosen, dashboard)
        cleanup.enter_context(inference(filter(is_module, stateful(adapted))))
        cleanup.push(lambda _, error, __: dashboard.end(error))
        cleanup.callback(stage.send_to_all, "on_play_end")
        stage.send("on_play_begin")
        state._planned = min(episodes, context._limits.episodes or episodes)
        cap = rollout.episode_cap(context, played, max_steps)
        dashboard.begin()
        for number in range(state._planned):
            if not context._stopped:
                rollout.play_episode(stage, played, adapted, seed=first + number, cap=cap)
    return Replay(state.episodes)


def _own_env(policy: Any) -> envs.EnvSource:
    checks.not_a_class("The policy", policy)
    if getattr(policy, "env", None) is None:
        raise TypeError('This policy has no env of its own. Write play(policy, "CartPole-v1").')
    if not envs.is_sb3(policy.env):
        envs.check_env(policy.env)
    try:
        return envs.twin(policy.env)
    except ValueError as error:
        raise ValueError(f"The agent's env cannot be made again: {error}. Pass env=.") from error
