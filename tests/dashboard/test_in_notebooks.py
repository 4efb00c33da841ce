import base64
import re

import nbformat
import pytest
from support.charts import ChartPage
from support.jobs import until
from support.marimo_app import marimo_app

pytestmark = pytest.mark.browser

TRAINING = """
import pathlib, time, gymnasium as gym, nbviz
with nbviz.Run(name="$a$ <b>run</b> $b$") as run:
    env = run.watch(gym.make("CartPole-v1"))
    env.reset(seed=0)
    print("printed in training")
    while not pathlib.Path("{signal}").exists():
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
            AFTER_EPISODE
"""

# The evaluation at step 100 n lasts n + 3 steps, and its frames are of the grey 40 n + 20.
KNOWN = """
import pathlib, time, gymnasium as gym, numpy as np, nbviz

class Greys(gym.Env):
    metadata = {{"render_modes": ["rgb_array"], "render_fps": 10}}
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(9)
    render_mode = "rgb_array"
    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.t = self.action = 0
        return 0, {{}}
    def step(self, action):
        self.t, self.action = self.t + 1, action
        return 0, 2.0, self.t >= action + 3, False, {{}}
    def render(self):
        return np.full((40, 60, 3), 40 * self.action + 20, np.uint8)

evaluator = nbviz.Evaluator(lambda _: min(run.step // 100, 4), Greys, episodes=1, every_steps=100)
run = nbviz.Run(evaluator=evaluator)
with run:
    for step in range(10, 401, 10):
        run.advance(10)
        run.log_episode(step / 40, 10)
        run.log(loss=step * 3)
    while not pathlib.Path("{signal}").exists():
        time.sleep(0.05)
        run.log(clock=time.time() % 100)
"""

CLEAR_ONCE = """
        if pathlib.Path("{clear}").exists():
            pathlib.Path("{clear}").unlink()
            out.clear_output(wait=True)
            print("gone")
"""

GREY = """video => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(video, 0, 0, 1, 1);
    const playing = video.readyState > 1 && video.currentTime > 0.1;
    return playing ? pen.getImageData(0, 0, 1, 1).data[0] : -1;
}"""


def training(signal, after_episode="time.sleep(0.02)"):
    return TRAINING.format(signal=signal).replace("AFTER_EPISODE", after_episode)


def plays(charts, grey):
    videos = charts.page.locator(".nbc-view video")
    for _ in range(1200):
        if any(abs(seen - grey) < 8 for seen in videos.evaluate_all(f"all => all.map({GREY})")):
            return
        charts.page.wait_for_timeout(100)
    raise AssertionError(f"No clip of the grey {grey} played")


def hover_zoom_and_click(charts, between):
    charts.hover("Loss", 250)
    assert re.match(r"750 loss\s+step 250", charts.tip("Loss"))
    assert charts.tip("Return").split()[0] == "6.25"  # The same cursor, in another panel.
    charts.click("Return", 200)
    plays(charts, 100)
    assert "Step 200 · Episode 1 of 1 · return 10" in charts.panel("Evaluation").inner_text()
    charts.drag("Loss", 95, 205)
    between()
    assert charts.limits("Return", "x") == pytest.approx([95, 205], abs=3)
    assert charts.limits("Loss", "y") == pytest.approx([300 - 18, 600 + 18])
    plays(charts, 100)


def test_hover_zoom_and_click_work_while_a_cell_trains_and_with_no_kernel(lab, tmp_path):
    signal, charts = tmp_path / "enough", ChartPage(lab.page)
    lab.open(KNOWN.format(signal=signal))
    lab.start(0)
    plays(charts, 180)
    charts.wait_for_updates("Metrics")
    lab.page.wait_for_timeout(1500)
    hover_zoom_and_click(charts, lambda: charts.wait_for_updates("Metrics"))
    signal.touch()
    lab.wait()
    assert charts.limits("Return", "x") == pytest.approx([95, 205], abs=3)

    lab.reopen_without_kernel()
    assert lab.server.api("kernels") == []
    plays(charts, 180)
    hover_zoom_and_click(charts, lambda: None)
    charts.plot("Loss").dblclick()
    charts.wait_for_limits("Loss", [0, 410])

    saved = nbformat.read(lab.path, 4)
    [png] = [o.data["image/png"] for o in saved.cells[0].outputs if "image/png" in o.data]
    assert base64.b64decode(png).startswith(b"\x89PNG")
    saved.cells[0].source += "\n# Changed, so no longer trusted."
    lab.open_notebook(saved)
    assert lab.cell(0).locator("img").evaluate("image => image.naturalWidth") > 1000
    assert lab.page.locator(".nbc-view").count() == 0


MANY = """
import pathlib, time, nbviz
with nbviz.Run() as run:
    for step in range(1, 101):
        constants = {{f"constant{{n}}": n for n in range(9)}}
        run.log(constants | {{f"curve{{n}}": step * (n + 1) for n in range(20)}}, step=step)
    while not pathlib.Path("{signal}").exists():
        time.sleep(0.05)
        run.log(curve19=2_000, step=min(run.step + 1, 300))
"""


def test_any_metric_can_be_opened_and_the_keys_stay_with_the_controls(lab, tmp_path):
    def open_curve():
        lab.page.get_by_label("Find a metric").press_sequentially("19 CUR")
        lab.page.get_by_role("button", name="curve19").click()
        charts.drag("curve19", 30, 70)
        charts.hover("curve19", 50)
        assert charts.tip("curve19").splitlines() == ["1,000 curve19", "step 50"]

    signal, charts = tmp_path / "enough", ChartPage(lab.page)
    lab.open(MANY.format(signal=signal), "'the next cell'")
    lab.start(0)
    until(lambda: charts.limits("Metrics, part 4", "x")[1] >= 100)  # At step 1, all are constant.
    assert "constant" not in " ".join(lab.page.locator(".nbc-key").all_inner_texts())
    lab.page.get_by_label("Find a metric").fill("curve19")
    lab.page.keyboard.press("Enter")
    charts.wait_for_updates("curve19", 1)
    signal.touch()
    lab.wait()

    lab.reopen_without_kernel()
    open_curve()
    lab.page.get_by_label("Smoothing").press("ArrowDown")
    assert lab.page.get_by_label("Smoothing").input_value() == "1"
    assert lab.page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex") == 0


def test_hover_zoom_and_click_work_in_marimo(page, tmp_path):
    signal, charts = tmp_path / "enough", ChartPage(page)
    with marimo_app(page, tmp_path, KNOWN.format(signal=signal)):
        plays(charts, 180)
        hover_zoom_and_click(charts, lambda: charts.wait_for_updates("Metrics"))
        signal.touch()
        page.get_by_text("· done").wait_for()
        assert page.locator(".nbc-view").count() == 1


def test_it_is_live_in_notebook_7_and_stays_in_its_own_cell(lab, tmp_path):
    pytest.importorskip("notebook")
    signal, charts = tmp_path / "enough", ChartPage(lab.page)
    in_background = "import threading\nthreading.Thread(target=exec, args=[loop, {}]).start()"
    loop = training(signal)
    lab.open_in_notebook_7(f"loop = {loop!r}\n{in_background}", "print('elsewhere')")
    lab.run(0)
    charts.wait_for_updates("Return")
    lab.run(1)
    charts.wait_for_updates("Return")
    signal.touch()
    lab.cell(0).get_by_text("· done").wait_for()
    assert [lab.cell(n).locator(".nbc-view").count() for n in (0, 1)] == [1, 0]


def test_clips_and_zoom_outlive_clear_output_in_an_output_widget(lab, tmp_path):
    signal, charts = tmp_path / "enough", ChartPage(lab.page)
    clear = tmp_path / "clear"
    loop = KNOWN.format(signal=signal) + CLEAR_ONCE.format(clear=clear)
    lab.open(f"import ipywidgets\ndisplay(out := ipywidgets.Output())\nwith out: exec({loop!r})")
    lab.start(0)
    plays(charts, 180)
    charts.click("Return", 100)
    plays(charts, 60)
    charts.drag("Loss", 95, 205)
    clear.touch()
    lab.cell(0).locator(".jp-OutputArea").first.get_by_text("gone").wait_for()
    plays(charts, 60)
    signal.touch()
    lab.wait()
    assert charts.limits("Return", "x") == pytest.approx([95, 205], abs=3)


@pytest.mark.parametrize("place", ["cell", "with Output", "interact"])
def test_the_view_outlives_clear_output_wherever_it_is(lab, tmp_path, place):
    signal, charts = tmp_path / "enough", ChartPage(lab.page)
    loop = training(signal, "time.sleep(0.1); clear_output(wait=True); print('cleared')")
    code = {
        "cell": "exec(loop)",
        "with Output": "out = w.Output()\ndisplay(out)\nwith out: exec(loop)",
        "interact": "@w.interact_manual\ndef go(): exec(loop)",
    }[place]
    imports = "import time, ipywidgets as w\nfrom IPython.display import clear_output, display"
    lab.open(f"{imports}\nloop = {loop!r}\n{code}")
    lab.start(0)
    if place == "interact":
        lab.cell(0).get_by_role("button", name="Run Interact").click()
    charts.wait_for_updates("Return")
    signal.touch()
    outputs = lab.cell(0).locator(".jp-OutputArea").first
    outputs.get_by_text("· done").wait_for()
    charts.plot("Return").wait_for()
    assert outputs.locator(".nbc-view").count() == 1
    assert "$a$ <b>run</b> $b$" in outputs.inner_text()
    assert "cleared" in outputs.inner_text()


def test_the_stop_button_leaves_the_view_and_returns_the_run(lab):
    lab.open(
        "import nbviz\n"
        "agent = nbviz.agents.QLearning('FrozenLake-v1', seed=0)\n"
        "nbviz.train(agent, total_steps=10**9)"
    )
    lab.start(0)
    ChartPage(lab.page).wait_for_updates("Return")
    lab.command("notebook:interrupt-kernel")
    lab.wait()
    outputs = lab.cell(0).locator(".jp-OutputArea")
    assert outputs.locator(".nbc-view").count() == 1
    assert "interrupted" in outputs.inner_text()
    assert " left" not in outputs.inner_text().split("Return")[0]
    assert "<Run:" in outputs.inner_text()


@pytest.mark.parametrize("clearing", ["pass", "out.clear_output()"])
def test_a_button_trains_into_an_output_widget_again_and_again(lab, tmp_path, clearing):
    signal = tmp_path / "enough"
    loop = training(signal).replace('name="$a$ <b>run</b> $b$"', "output=out")
    lab.open(
        "import ipywidgets as w\n"
        "out, button = w.Output(), w.Button(description='Go')\n"
        f"def go(_):\n    {clearing}\n    exec({loop!r})\n"
        "button.on_click(go)\n"
        "w.VBox([button, out])"
    )
    cell = lab.run(0)
    for _ in range(2):
        signal.unlink(missing_ok=True)
        cell.get_by_role("button", name="Go").click()
        ChartPage(lab.page).wait_for_updates("Return")
        signal.touch()
        cell.get_by_text("· done").wait_for()
        lab.page.wait_for_timeout(500)
        assert cell.locator(".nbc-view").count() == 1
