"""What a replay needs besides the actions: an episode's frames, and the numbers in its infos."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from nbviz.adapters import frames
from nbviz.adapters.envs import drawing_mode
from nbviz.adapters.protocols import Env
from nbviz.adapters.recording import InfoLog
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Episode
from nbviz.core.internal import internal
from nbviz.display.clips import ClipRecorder


class Filming:
    """Call ``add`` after the reset and after each step, and ``finish`` with the finished episode.

    Args:
        env: A single env.
        fps: By default the env's own rate.
        infos: Entries of ``info`` to keep, however many others there are.
        render: Gives the frame now, where the caller has it already.
    """

    def __init__(
        self,
        env: Env,
        *,
        fps: float | None = None,
        infos: Collection[str] = (),
        render: Callable[[], Any] | None = None,
    ) -> None:
        self._render = render or (lambda: frames.render(env))
        self._infos = InfoLog(infos)
        self._recorder = ClipRecorder(fps or env.metadata.get("render_fps") or EnvInfo.fps)
        if not frames.renders(env.render_mode):
            self._recorder.failure = why_no_frames(env)

    def add(self, info: object) -> None:
        self._infos.add(info)
        self._recorder.record(self._render)

    def finish(self, episode: Episode) -> None:
        data = internal(episode)
        data.infos = self._infos.finish(len(episode) + 1)
        data.clip = self._recorder.finish()
        data.why_no_frames = self._recorder.failure


def why_no_frames(env: Env) -> str:
    if mode := drawing_mode(env):
        return f'This env gave no frames. Make it with render_mode="{mode}", or pass its id.'
    return "This env renders nothing."
