"""A panel in which a person is the policy."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping

import gymnasium as gym
import ipywidgets
import numpy as np

from nbviz.core import checks
from nbviz.core.env_names import EnvNames
from nbviz.core.episode import Episode
from nbviz.core.text import short
from nbviz.display import ansi, images
from nbviz.display.viewer import Status
from nbviz.envs.api import EnvSource
from nbviz.envs.describe import describe
from nbviz.envs.games import whole_games
from nbviz.envs.sources import make, playable
from nbviz.envs.traits import DEFAULT_STEP_CAP, traits_of
from nbviz.playback.play import play
from nbviz.playback.replay import Replay
from nbviz.policies.adapters import as_policy
from nbviz.teach.attempt import Attempt
from nbviz.teach.keys import ARROWS, KeyListener, bind

_MOST_ACTIONS = 32
_RECENT_REWARDS = 12
_WIDTHS = (256, 720)


class PlayYourself(ipywidgets.VBox):  # type: ignore[misc]
    """Step an env with buttons or keys, see the rewards, and get a replay of the attempt.

    >>> game = PlayYourself("CliffWalking-v1")
    >>> game.step(1)  # Right, and over the edge.
    >>> game.replay().episodes[0].episode_return
    -100.0

    Args:
        env: An id, a factory or an env, with at most 32 Discrete actions.
        agent: Any policy. The replay sets its episode, from the same seed, beside yours.
        seed: Of every attempt.
        max_steps: Where to cut an attempt off. By default the env's own limit, or 1,000.
        action_names: For the buttons: one for each action, or a dict of some.
        keys: A dict from ``"left"``, ``"right"``, ``"up"``, ``"down"`` or a character to an
            action. By default the arrows for actions named as directions, and digits for others.

    Attributes:
        episodes: The attempts that are over.
    """

    def __init__(
        self,
        env: EnvSource,
        *,
        agent: object = None,
        seed: int = 0,
        max_steps: int | None = None,
        action_names: Iterable[str] | Mapping[int, str] | None = None,
        keys: Mapping[str, int] | None = None,
    ) -> None:
        self._seed = checks.count("seed", seed, least=0)
        max_steps = checks.optional_count("max_steps", max_steps)
        self._env = whole_games(playable(make(env)))
        space = self._env.action_space
        if not isinstance(space, gym.spaces.Discrete) or space.n > _MOST_ACTIONS:
            raise TypeError(
                f"Buttons need one env with at most {_MOST_ACTIONS} Discrete actions, and this has "
                f"{space}. Try CliffWalking-v1, or wrap it in gymnasium.wrappers.TransformAction."
            )
        self._cap = max_steps or traits_of(self._env).step_limit or DEFAULT_STEP_CAP
        self._agent = None if agent is None else as_policy(agent, self._env)
        self._info = EnvNames(action_names).on(describe(self._env))
        self._names = dict(enumerate(self._info.action_names or (), self._info.first_action))
        bound = bind(self._names, keys)
        self.episodes: list[Episode] = []
        self._lock = threading.RLock()  # Some kernels deliver a click while another is handled.

        self._picture = ipywidgets.Image(format="png", layout={"max_width": "100%"})
        self._lines, self._player = ipywidgets.HTML(), ipywidgets.VBox()
        self._buttons = [self._action_button(action, bound) for action in self._names]
        self._replay_button = self._button("Replay", self._show_replay)
        others = [self._button("Start again", self.restart), self._replay_button]
        self._attempt = Attempt(self._env, self._seed, self._cap)
        self._show()
        keyed = ipywidgets.VBox(
            [
                ipywidgets.Box([] if self._attempt.frame is None else [self._picture]),
                self._lines,
                ipywidgets.Box([*self._buttons, *others], layout={"flex_flow": "row wrap"}),
                KeyListener(bound, lambda action: self._guarded(lambda: self.step(action))),
            ]
        )
        super().__init__([keyed.add_class("nbviz-keyed"), self._player])

    def step(self, action: int) -> None:
        """Do what the button of this action does. Once the attempt is over, that is nothing."""
        if action not in self._names:
            raise ValueError(f"{action!r} is no action of {self._env.action_space}.")
        with self._lock:
            if not self._attempt.over:
                self._attempt.step(int(action))
                if self._attempt.over:
                    self.episodes.append(self._attempt.episode)
                self._show()

    def restart(self) -> None:
        """Begin a new attempt, from the same seed."""
        with self._lock:
            self._end_attempt()
            self._attempt = Attempt(self._env, self._seed, self._cap)
            self._show()

    def replay(self, agent: object = None) -> Replay:
        """The latest attempt, beside the episode of ``agent`` or of the panel's own agent.

        An attempt that is under way ends here.
        """
        with self._lock:
            if not self.episodes and not len(self._attempt.episode):
                raise RuntimeError("There is nothing to replay yet. Take a step first.")
            if len(self._attempt.episode):
                self._end_attempt()
                self._show()
            mine, other = self.episodes[-1], self._agent if agent is None else agent
            if other is None:
                return Replay([mine], self._info, labels=["You"])
            theirs = play(other, self._env, seed=self._seed, max_steps=self._cap).episodes[0]
            if not self._attempt.over:  # It had not begun, and the agent has moved its env.
                self.restart()
            return Replay([mine, theirs], self._info, labels=["You", "Agent"], side_by_side=True)

    def _end_attempt(self) -> None:
        if not self._attempt.over and len(self._attempt.finish()):
            self.episodes.append(self._attempt.episode)

    def _show_replay(self) -> None:
        old, self._player.children = self._player.children, [self.replay().widget()]
        for widget in old:
            widget.close()

    def _show(self, problem: str = "") -> None:
        attempt, episode = self._attempt, self._attempt.episode
        if (frame := attempt.frame) is not None:
            pixels = ansi.to_pixels(frame) if isinstance(frame, str) else frame
            width = pixels.shape[1]
            if (scale := _WIDTHS[0] // max(pixels.shape[:2])) > 1:  # A browser would blur it.
                pixels, width = pixels.repeat(scale, axis=0).repeat(scale, axis=1), width * scale
            self._picture.value = images.png(pixels)
            self._picture.width = str(min(width, _WIDTHS[1]))
        # As in the player, step i is the state in which action i is chosen.
        parts = [f"step {len(episode):,}", f"return so far {_number(episode.episode_return)}"]
        if len(episode):
            action, reward = self._names[episode.actions[-1]], _number(episode.rewards[-1])
            parts.append(f"at step {len(episode) - 1:,}, {action} earned {reward}")
        if attempt.over:
            parts.append("the episode has ended" if episode.terminated else "cut off")
        rewards = ", ".join(map(_number, episode.rewards[-_RECENT_REWARDS:])) or "none yet"
        with np.printoptions(precision=3, suppress=True, threshold=_RECENT_REWARDS):
            seen = " ".join(str(attempt.observation).split())[:120]
        earlier = "…, " * (len(episode) > _RECENT_REWARDS)
        lines = [" · ".join(parts), problem or f"observation {seen} · rewards: {earlier}{rewards}"]
        self._lines.value = "".join(Status(line).as_html() for line in lines)
        for button in self._buttons:
            button.disabled = attempt.over
        self._replay_button.disabled = not (self.episodes or len(episode))

    def _action_button(self, action: int, bound: Mapping[str, int]) -> ipywidgets.Button:
        name = self._names[action]
        key = next((key for key in bound if bound[key] == action), name)
        label = name if key == name else f"{name} [{ARROWS.get(key, key.strip() or 'space')}]"
        return self._button(label, lambda: self.step(action), button_style="primary")

    def _button(self, label: str, do: Callable[[], None], **look: str) -> ipywidgets.Button:
        button = ipywidgets.Button(description=label, layout={"width": "auto"}, **look)
        button.on_click(lambda _: self._guarded(do))
        return button

    def _guarded(self, do: Callable[[], None]) -> None:
        try:
            do()
        except Exception as error:  # From a handler it would go to a log that nobody reads.
            self._show(f"{type(error).__name__}: {error}")


def _number(value: float) -> str:
    return short(float(value), 5).replace("-", "−")
