"""One episode that a person plays, a step at a time."""

from __future__ import annotations

from nbviz.core.episode import Episode
from nbviz.core.random_state import isolated
from nbviz.envs import frames
from nbviz.envs.library import Env
from nbviz.playback.film_recorder import FilmRecorder
from nbviz.rollout.loop import Start, follow
from nbviz.rollout.recorder import Recorder


class Attempt:
    """Frames are recorded at each step, so that the replay is right even if the env is random.

    Attributes:
        episode: It grows with each step.
        frame: The env's picture or text now; ``None`` where it has none.
    """

    def __init__(self, env: Env, seed: int, cap: int) -> None:
        self._env = env
        self._action = 0
        self._steps = follow(env, lambda _: self._action, Start(seed), cap)
        with isolated():
            self._track = next(self._steps)
        self._recorder = Recorder(seed, self.observation)
        self._film = FilmRecorder(env, render=lambda: self.frame)
        self.episode = self._recorder.episode
        self.over = False
        self._record_frame()

    @property
    def observation(self) -> object:
        return self._track.observation

    def step(self, action: int) -> None:
        self._action = action
        try:
            track = next(self._steps)
        except Exception:  # The loop cannot go on after it.
            self.finish()
            raise
        self._recorder.add(track.decision, track.observation, track.reward)
        self._record_frame()
        if track.over:
            self.finish()

    def finish(self) -> Episode:
        if not self.over:
            self.over = True
            self._film.finish(self._recorder.finish(self._track.terminated))
        return self.episode

    def _record_frame(self) -> None:
        self.frame = frames.render(self._env)
        self._film.add(self._track.info, self.observation)
