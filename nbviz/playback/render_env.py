"""The env that stored episodes are rendered on, in this process or in the worker."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from gymnasium.vector import VectorEnv

from nbviz.core.envinfo import EnvInfo
from nbviz.core.history import HistoryData
from nbviz.core.random_state import isolated
from nbviz.envs import history_envs, sources
from nbviz.envs.api import AnyEnv, EnvSource, spaces_of
from nbviz.envs.frames import renders
from nbviz.envs.library import Env
from nbviz.envs.making import drawing_mode, renders_unannounced
from nbviz.envs.recipe import EnvRecipe
from nbviz.playback import env_pickle
from nbviz.playback.film_recorder import FilmOptions, is_worth_filming, why_no_frames
from nbviz.playback.pictures import has_image

_ASK = "Pass env= to replay: an id, a factory or an env like the run's, with a render mode."
_ONLY_TRACES = (
    "This run's env gave no frames, and cannot be made from its folder. Pass env= to replay for "
    "the numbers in its info, and for frames if it has a render mode."
)


@contextmanager
def open_recipe(
    history: HistoryData, given: EnvSource | None, options: FilmOptions
) -> Iterator[EnvRecipe | str]:
    """The recipe to render from, or a sentence that says why there can be no frames.

    On leaving, an env that was made is closed, and the global random state is put back.
    """
    info = history.env_info or EnvInfo()
    is_at_hand = given is not None or history_envs.recall(history) or history.env_id
    if not (is_at_hand or renders(info.render_mode) or _folder_can_make(info)):
        yield _ONLY_TRACES
        return
    with isolated(), history_envs.recipe_for(history, given, _ASK) as recipe:
        if recipe.copier is None and isinstance(recipe.own, VectorEnv):
            recipe = _of_sub_env(recipe.own)
        with recipe.open(may_step_own=True) as env:
            why = _why_no_frames(env, options)
        yield why or recipe


def pack_env(opening: AbstractContextManager[EnvRecipe | str]) -> bytes | None:
    """The recipe of ``open_recipe`` as the worker takes it, if it can."""
    try:
        with opening as recipe:
            return None if isinstance(recipe, str) else env_pickle.pack(recipe)
    except (ValueError, env_pickle.NotSendable):
        return None  # A click then goes to open_recipe, and shows any error of it.


def pack_evaluation_env(env: AnyEnv, history: HistoryData) -> bytes:
    """The env of a running evaluation as the worker takes it, or ``NotSendable``."""
    recipe = history_envs.recall(history)
    assert recipe is not None
    if not may_give_frames(env):
        raise env_pickle.NotSendable("it renders nothing")
    return env_pickle.pack(recipe)


def may_give_frames(env: AnyEnv) -> bool:
    """Whether it renders, or a copy of it would, or its observations are pictures."""
    can_draw = drawing_mode(env) or renders_unannounced(env.unwrapped)
    return bool(renders(env.render_mode) or can_draw or has_image(spaces_of(env)[0]))


def _folder_can_make(info: EnvInfo) -> bool:
    try:
        sources.from_folder(info, _ASK)
    except ValueError:
        return False
    return True


def _of_sub_env(env: AnyEnv) -> EnvRecipe:
    try:
        return EnvRecipe.copy_of(env)
    except ValueError as error:
        raise ValueError(f"The env cannot be made again to render: {error}. {_ASK}") from error


def _why_no_frames(env: Env, options: FilmOptions) -> str | None:
    if not renders(env.render_mode) and drawing_mode(env):
        raise ValueError(f"The env has no render mode, and fails to render when given one. {_ASK}")
    asked = env.render_mode is None and (
        options.infos or options.needs_infos or options.observation
    )
    return None if asked or is_worth_filming(env) else why_no_frames(env)
