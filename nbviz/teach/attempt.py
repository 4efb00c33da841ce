"""One episode that a person plays, a step at a time."""

from __future__ import annotations

from nbviz.core.episode import Decision, Episode
from nbviz.core.numbers import to_scalar
from nbviz.envs import frames
from nbviz.envs.library import Env
from nbviz.playback.film_recorder import FilmRecorder
from nbviz.rollout.recording import Recorder


class Attempt:
    """Frames are recorded at each step, so that the replay is right even if the env is random.

    Attributes:
        episode: It grows with each step.
        frame: The env's picture or text now; ``None`` where it has none.
    """

    def __init__(self, env: Env, seed: int, cap: int) -> None:
        self._env, self._cap = env, cap
        self.observation, info = env.reset(seed=seed)
        self._recorder = Recorder(seed, self.observation)
        self._filming = FilmRecorder(env, render=lambda: self.frame)
        self.episode = self._recorder.episode
        self.over = False
        self._record_frame(info)

    def step(self, action: int) -> None:
        self.observation, reward, terminated, truncated, info = self._env.step(action)
        self._recorder.add(Decision(action), self.observation, to_scalar("The reward", reward))
        self._record_frame(info)
        if terminated or truncated or len(self.episode) >= self._cap:
            self.finish(bool(terminated))

    def finish(self, terminated: bool = False) -> Episode:
        if not self.over:
            self.over = True
            self._filming.finish(self._recorder.finish(terminated))
        return self.episode

    def _record_frame(self, info: object) -> None:
        self.frame = frames.render(self._env)
        self._filming.add(info, self.observation)
