"""An env whose frames spell out their own step, and the means to read it back from a player."""

import json
import re

import gymnasium as gym
import numpy as np

import nbviz

BITS = 10
MARKUP = "</script><img src=x onerror='window.broken=1'><!-- $a$ &amp; $b$"


class Stamp(gym.Env):
    """A frame's upper half is the step in binary, and its lower half the sum of the actions.

    Action ``a`` at step ``t`` pays ``10 * a + t % 7``.
    """

    metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, length=20, render_mode="rgb_array"):
        self.observation_space = gym.spaces.Box(0, np.inf, (2,))
        self.action_space = gym.spaces.Discrete(3)
        self.length, self.render_mode = length, render_mode
        self.buffer = np.zeros((2, BITS, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = self.total = 0
        self.start = seed or 0
        return self.observe(), {}

    def step(self, action):
        reward = 10.0 * action + self.t % 7
        self.t, self.total = self.t + 1, self.total + int(action)
        info = {"double": 2 * self.t, "words": "text", MARKUP: 0.5}
        return self.observe(), reward, self.t >= self.length + self.start % 3, False, info

    def observe(self):
        return np.array([self.t, self.total], np.float32)

    def render(self):
        if self.render_mode == "ansi":
            return f"\x1b[31mstep {self.t}\x1b[0m\n{MARKUP}"
        for row, value in zip(self.buffer, (self.t, self.total), strict=True):
            row[:] = [[255 * (value >> bit & 1)] for bit in range(BITS)]
        return self.buffer


class Blind(Stamp):
    """It renders nothing."""

    metadata = {}  # noqa: RUF012
    render = gym.Env.render

    def __init__(self, length=20):
        super().__init__(length, render_mode=None)


def cycling(observation):
    """Takes action ``t % 3`` at step ``t``."""
    step = int(observation[0])
    return nbviz.Decision(step % 3, q_values=[step, -1.5, 0.25], value=step / 2)


def trained(actions=(0, 1, 2, 0, 1, 1, 1, 1, 1), env=None, **options):
    """A run whose evaluation at step ``100 * k`` idles for 4 steps, then takes ``actions[k]``."""

    def policy(observation):
        return actions[run.step // 100] if observation[0] >= 4 else 0

    record = options.pop("record", False)
    evaluator = nbviz.Evaluator(policy, env or Stamp(), every_steps=100, episodes=3, record=record)
    run = nbviz.Run(evaluator=evaluator, show=False, **options)
    with run:
        for _ in actions[1:]:
            run.advance(100)
    return run


def read_stamp(pixels):
    """The step and the sum of the actions in a decoded frame."""
    height, width, _ = pixels.shape
    columns = ((np.arange(BITS) + 0.5) * width / BITS).astype(int)
    rows = pixels[[height // 4, 3 * height // 4]][:, columns, 1] > 127
    return tuple((rows @ 2 ** np.arange(BITS)).tolist())


def page_data(replay):
    markup = replay if isinstance(replay, str) else replay._repr_html_()
    return json.loads(re.search(r'<script type="application/json">(.*?)</script>', markup)[1])


READ_VIDEO = """(video, bits) => {
    const pen = new OffscreenCanvas(bits * 9, 18).getContext("2d");
    pen.drawImage(video, 0, 0, bits * 9, 18);
    const lit = (bit, y) => pen.getImageData(bit * 9 + 4, y, 1, 1).data[1] > 127;
    const all = [...Array(bits).keys()];
    return [4, 13].map(y => all.reduce((sum, bit) => sum + lit(bit, y) * 2 ** bit, 0));
}"""

_ON_CURVE = """async (plot, step) => {
    await new Promise(go => requestAnimationFrame(() => requestAnimationFrame(go)));
    const [low, high] = plot.dataset.x.split(",").map(Number);
    const {left, top, width, height} = plot.querySelector(".nbc-axis").getBoundingClientRect();
    return [left + 1 + (step - low) / (high - low) * width, top + height / 2];
}"""


class Seen:
    """One player in a browser, as a viewer meets it."""

    def __init__(self, scope):
        self.node = scope.locator(".nbviz-player")
        self.page = self.node.page

    @property
    def step(self):
        return int(self.node.get_attribute("data-step"))

    def control(self, label):
        return self.node.get_by_label(label, exact=True)

    def seek(self, step):
        self.control("Step").fill(str(step))

    def reach(self, **state):
        selector = "".join(f'[data-{name}="{value}"]' for name, value in state.items())
        self.node.and_(self.page.locator(selector)).wait_for()

    def stamp(self, pane="current", view=None):
        """What the video's pixels say, once it has finished seeking."""
        place = f'[data-view="{view}"]' if view else ".nbviz-screens >"
        video = self.node.locator(f".nbviz-pane.nbviz-{pane} {place} [data-frame] video")
        return tuple(video.evaluate(READ_VIDEO, BITS))

    def facts(self, pane="current"):
        return self.node.locator(f".nbviz-pane.nbviz-{pane} .nbviz-figure").all_inner_texts()

    def lane(self, name):
        return self.node.locator(f'[data-lane="{name}"] .nbviz-values').inner_text()

    def on_curve(self, step):
        """The place of a training step in the page, found from the curve's drawn axis."""
        plot = self.node.locator(".nbc-plot[data-x]")
        plot.scroll_into_view_if_needed()
        return plot.evaluate(_ON_CURVE, step)

    def click_curve(self, step):
        self.page.mouse.click(*self.on_curve(step))

    def click_across(self, selector, share):
        target = self.node.locator(selector)
        target.scroll_into_view_if_needed()
        box = target.bounding_box()
        self.page.mouse.click(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
