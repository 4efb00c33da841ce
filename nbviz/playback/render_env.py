"""The env that stored episodes are rendered on, in this process or in the worker."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import cast

from gymnasium.vector import VectorEnv

from nbviz.core.envinfo import EnvInfo
from nbviz.core.history import HistoryData
from nbviz.core.random_state import isolated
from nbviz.envs import replay_envs
from nbviz.envs.api import RECORDING, AnyEnv, EnvSource, spaces_of
from nbviz.envs.frames import renders
from nbviz.envs.library import Env
from nbviz.envs.making import drawing_mode
from nbviz.envs.sources import Copier, resolve
from nbviz.envs.stored_envs import from_folder
from nbviz.envs.views import layers
from nbviz.playback import sending
from nbviz.playback.film_recorder import FilmOptions, is_worth_filming, why_no_frames
from nbviz.playback.pictures import has_image

_ASK = "Pass env= to replay: an id, a factory or an env like the evaluation's, with a render mode."


@contextmanager
def open_env(
    history: HistoryData, given: EnvSource | None, options: FilmOptions
) -> Iterator[Env | str]:
    """An env to play on, or a sentence that says why there can be no frames.

    On leaving, an env that was made is closed, and the global random state is put back.
    """
    with isolated(), ExitStack() as cleanup:
        yield _find(history, given, options, cleanup)


def pack_env(history: HistoryData, given: EnvSource | None, options: FilmOptions) -> bytes | None:
    """The env of ``open_env`` as the worker takes it, if it can."""
    try:
        with open_env(history, given, options) as env:
            return None if isinstance(env, str) else sending.pack(env)
    except (ValueError, sending.NotSendable):
        return None  # A click then goes to open_env, and shows any error of it.


def pack_evaluation_env(env: AnyEnv, history: HistoryData) -> bytes:
    """The env of a running evaluation as the worker takes it, or ``NotSendable``."""
    source = replay_envs.recall(history)
    copier = source if isinstance(source, Copier) else None
    if isinstance(env, VectorEnv) and copier is None:
        raise sending.NotSendable("it has no single env to copy")
    if not (renders(env.render_mode) or drawing_mode(env) or has_image(spaces_of(env)[0])):
        raise sending.NotSendable("it renders nothing")
    return sending.pack(env, copier)


def _find(
    history: HistoryData, given: EnvSource | None, options: FilmOptions, cleanup: ExitStack
) -> Env | str:
    info = history.env_info or EnvInfo()
    own = replay_envs.recall(history)
    source = own if given is None else given
    if source is None:
        if info.id is None and not renders(info.render_mode):
            return f"This run's env gave no frames. {_ASK}"
        source = from_folder(info, _ASK)
    env = _resolve(source, cleanup)
    if isinstance(env, VectorEnv):
        env = _copy(env, cleanup)
    if not renders(env.render_mode) and drawing_mode(env):
        env = _copy(env, cleanup)
        if not renders(env.render_mode):
            raise ValueError(
                f"The env has no render mode, and fails to render when given one. {_ASK}"
            )
    elif env is own and _in_use(env, history):
        try:
            env = _copy(env, cleanup)
        except ValueError:
            return env
    asked = env.render_mode is None and (options.infos or options.observation)
    return env if asked or is_worth_filming(env) else why_no_frames(env)


def _resolve(source: EnvSource, cleanup: ExitStack) -> AnyEnv:
    resolved = resolve(source)
    cleanup.callback(resolved.close)
    return cast("AnyEnv", resolved.env)


def _copy(env: AnyEnv, cleanup: ExitStack) -> Env:
    try:
        return cast("Env", _resolve(Copier(env), cleanup))
    except ValueError as error:
        raise ValueError(f"The env cannot be made again to render: {error}. {_ASK}") from error


def _in_use(env: Env, history: HistoryData) -> bool:
    """Whether stepping it could disturb a training, or add to a wrapper's files."""
    recording = any(type(layer).__name__ in RECORDING for layer in layers(env))
    return recording or not history.finished
