"""The env that ``play`` steps: the user's own, unless only a copy can give frames."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.vector import VectorEnv

from nbviz.core.random_state import isolated
from nbviz.envs import frames, sources
from nbviz.envs.adapters import is_env
from nbviz.envs.api import EnvSource, check_env
from nbviz.envs.copier import Memo
from nbviz.envs.library import Env, Transparent
from nbviz.envs.making import renders_unannounced
from nbviz.envs.recipe import EnvRecipe, Opened
from nbviz.envs.sandbox import Sandbox
from nbviz.envs.snapshot import Snapshot, is_stock
from nbviz.envs.views import layers

_MOST_BYTES = 64 * 2**20


class PlayEnv(NamedTuple):
    """``given`` is what the user named. ``links`` lead from that to a copy in its place.

    ``source`` makes it again later, as it was before the play.
    """

    given: object
    env: Env
    links: Memo
    source: EnvRecipe | EnvSource


@contextmanager
def open_to_play(policy: Any, source: EnvSource | None) -> Iterator[PlayEnv]:
    with ExitStack() as stack:
        if source is None:
            recipe = _recipe_of_own_env(policy)
            yield PlayEnv(recipe.given, stack.enter_context(recipe.open()), {}, recipe)
            return
        with isolated():
            given = sources.make(source)
        env = sources.playable(given)
        if given is not source:
            stack.callback(sources.close, env)
        if isinstance(env, VectorEnv):
            raise TypeError("play shows one env, not a vector env. Pass its id or a single env.")
        before = _before_play(source, given, env)
        links: Memo = {}
        is_unannounced = env.render_mode is None and renders_unannounced(env.unwrapped)
        if (env.render_mode == "human" or is_unannounced) and (copy := _drawing_copy(env, stack)):
            if is_unannounced:
                env = _Drawn(env, stack.enter_context(closing(Sandbox())))
            else:
                env, links = copy
        yield PlayEnv(given, env, links, before)


def _before_play(source: EnvSource, given: object, env: Env) -> EnvRecipe | EnvSource:
    """The user's code may keep what no seed resets, such as a generator or a place in its data."""
    if all(map(is_stock, layers(env))):
        return source
    try:
        snapshot = Snapshot(env, link_all=True, most_bytes=_MOST_BYTES)
    except ValueError:
        return source
    recipe = EnvRecipe(snapshot)
    recipe.given = given
    return recipe if snapshot.is_exact or given is source else source


def _drawing_copy(env: Env, stack: ExitStack) -> Opened | None:
    with suppress(ValueError):  # It is played as it is, with its window if it has one.
        copy = stack.enter_context(EnvRecipe.copy_of(env).open_to_evaluate())
        return copy if frames.renders(copy.env.render_mode) else None
    return None


class _Drawn(Transparent, gym.Wrapper[Any, Any, Any, Any]):
    """The user's env, whose ``render`` gives a picture although it states no render mode."""

    render_mode = "rgb_array"

    def __init__(self, env: Env, sandbox: Sandbox) -> None:
        gym.Wrapper.__init__(self, env)
        self._sandbox = sandbox

    def reset(self, **given: Any) -> Any:
        return self.env.reset(**given)

    def render(self) -> Any:
        with self._sandbox:
            return self.unwrapped.render()


def _recipe_of_own_env(policy: Any) -> EnvRecipe:
    if getattr(policy, "env", None) is None:
        raise TypeError('This policy has no env of its own. Write play(policy, "CartPole-v1").')
    if not is_env(policy.env):
        check_env(policy.env)
    try:
        return EnvRecipe.copy_of(policy.env)
    except ValueError as error:
        raise ValueError(f"The agent's env cannot be made again: {error}. Pass env=.") from error
