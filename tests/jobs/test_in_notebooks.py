"""The views of jobs, in real kernels and in JupyterLab."""

import json
import re
from pathlib import Path

import pytest
from support.charts import ChartPage
from support.jobs import until
from support.kernel import execute, pictures, printed

import nbviz

CELL = """
import time, warnings
import gymnasium as gym, numpy as np, nbviz

class Slope(gym.Env):
    metadata = {"render_modes": ["rgb_array"]}
    render_mode = "rgb_array"
    observation_space, action_space = gym.spaces.Discrete(7), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.at = 0
        return 0, {}

    def step(self, action):
        time.sleep(0.01)
        self.at += 1
        return self.at, float(action), self.at == 6, False, {}

    def render(self):
        return np.full((20, 30, 3), 40 * self.at, np.uint8)

def make(seed=0):
    print("Costs $1 and $2 <b>")
    warnings.warn("The slope is steep.")
    return nbviz.agents.QLearning(Slope(), seed=1 // (2 - seed))
"""
LONG = "total_steps=10**6, eval_every_steps=200, eval_episodes=1"


def text_of(cell):
    return "\n".join(output.get("data", {}).get("text/plain", "") for output in cell.outputs)


def clips_in(cell):
    """Of evaluations. Those of training episodes have numbers of ten digits."""
    html = "".join(output.get("data", {}).get("text/html", "") for output in cell.outputs)
    return len(re.findall(r'"clip \d{1,9}":{[^{}]*data:video/mp4', html))


def test_a_saved_cell_has_the_dashboard_its_clips_and_the_news_and_no_widget():
    options = "directory='job', total_steps=30, eval_every_steps=10, eval_episodes=1"
    draws = """
        import random
        np.random.seed(0), random.seed(0)
        drawn = []
        while job.status == "running" or len(drawn) < 3_000:
            drawn.append(np.random.random() + random.random())
            time.sleep(0.001)
        job.wait()
        np.random.seed(0), random.seed(0)
        print(drawn == [np.random.random() + random.random() for _ in drawn])"""
    own_plot = """
        class Slow(nbviz.plot.Plot):
            plot_type = nbviz.PlotType.TRAIN_EVAL
            def draw(self, axes, context):
                time.sleep(0.1)
        plots = [nbviz.plot.Frame(), nbviz.plot.Returns(), Slow()]"""
    cells = execute(
        CELL + own_plot.replace("\n        ", "\n"),
        f"job = nbviz.launch(make, callbacks=plots, {options})\njob",
        draws.replace("\n        ", "\n"),
        "job",
        "failed = nbviz.launch(lambda: make(2), directory='failed', total_steps=9)",
        "try: failed.wait()\nexcept ZeroDivisionError: pass",
    ).cells
    _, launched, meanwhile, again, failed, _ = cells
    assert printed(meanwhile) == "True\n"  # The view's thread leaves the generators alone.
    for cell in (launched, again):
        assert (len(pictures(cell)), clips_in(cell)) == (1, 4)
        assert re.search(r"(?s)<b>\nWarning: The slope is steep.*30 / 30 steps", text_of(cell))
        assert "widget-view" not in json.dumps(cell.outputs)
    assert "seed=1 // (2 - seed))\n" in text_of(failed)
    assert [printed(cell, "stderr") for cell in cells] == [""] * len(cells)

    [shown] = execute("import nbviz; nbviz.show('job')").cells
    assert clips_in(shown) == 4
    assert "Evaluation" in json.dumps(shown.outputs)


def test_sets_and_baselines_reach_the_job_and_each_set_has_its_clips_in_the_view():
    launch = """
job = nbviz.launch(
    make, directory="job", total_steps=10, eval_every_steps=10, eval_scenarios=[3],
    eval_env={"train": None, "test": Slope()}, baseline={"up": lambda _: 1, "par": 2.5},
    action_names=["rest", "climb"],
)
history = job.wait()
print(history.baselines, *history.evaluation_sets)"""
    [cell] = execute(CELL + launch).cells
    assert printed(cell).endswith("} train test\n")
    assert nbviz.load("job").baselines == {"up": 6, "par": 2.5}
    assert clips_in(cell) == 4
    assert "climb" in json.dumps(cell.outputs)


def steps_shown(cell):
    line = cell.locator(".nbc-status").get_by_text("steps").inner_text()
    return int(re.search(r"([\d,]+) /", line)[1].replace(",", ""))


def button(cell, name):
    return cell.get_by_role("button", name=name, exact=True)


def assert_moves(cell):
    until(lambda: "/ 1,000,000" in cell.inner_text())
    before = steps_shown(cell)
    until(lambda: steps_shown(cell) > before)


@pytest.mark.browser
def test_a_job_is_watched_through_a_reload_and_a_restart_and_paused_and_stopped(lab, tmp_path):
    folder, charts = tmp_path / "job", ChartPage(lab.page)
    lab.open(
        f"{CELL}\njob = nbviz.launch(make, directory={str(folder)!r}, {LONG})",
        "print(6 * 7)",
        f"import nbviz\nnbviz.attach({str(folder)!r})",
    )
    first = lab.run(0).locator(".jp-OutputArea")
    lab.run(1).get_by_text("42").wait_for()
    first.get_by_text("Costs $1 and $2 <b>").wait_for()
    assert_moves(first)

    lab.reload()
    assert_moves(first)
    button(first, "Pause").click()
    first.get_by_text("Paused.").wait_for()
    button(first, "Resume").click()
    assert_moves(first)

    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    first.get_by_text("nbviz.attach(").wait_for()
    attached = lab.run(2).locator(".jp-OutputArea")
    assert_moves(attached)
    until(lambda: len(nbviz.load(folder).evaluations) > 2)
    lab.page.evaluate("jupyterapp.shell.currentWidget.content.widgets[0].model.outputs.clear()")
    charts.wait_for_updates("Return")
    charts.click("Return", 200)
    attached.get_by_text("Step 200 · Episode 1 of 1").wait_for()
    until(lambda: attached.locator("video").evaluate("video => video.currentTime"))

    button(attached, "Stop").click()
    attached.locator(".nbviz-status").get_by_text("interrupted").wait_for()
    reached = nbviz.load(folder).episodes.step.max()
    assert int(max(folder.glob("checkpoints/*latest*")).name.split("_")[1]) >= reached
    until(lambda: not button(attached, "Stop").count())


@pytest.mark.browser
def test_a_sweep_and_a_follow_come_back_after_a_reload_and_end_with_their_results(lab, tmp_path):
    place = str(tmp_path / "sweep")
    lab.open_in_notebook_7(
        f"{CELL}\nsweep = nbviz.sweep(make, {{'seed': [2, 0, 1]}}, directory={place!r}, {LONG}, "
        "workers=1)",
        f"following = nbviz.follow({place!r}, block=False, every_seconds=0.5)",
        "last = following.stop()",
    )
    sweep, follow = (lab.run(index).locator(".jp-OutputArea") for index in (0, 1))
    sweep.get_by_text("3 jobs · 1 failed · 1 running · 1 waiting").wait_for()
    sweep.get_by_role("cell", name="ZeroDivisionError").wait_for()
    follow.get_by_text("Following 1 run").wait_for()

    lab.reload()
    button(sweep, "Stop").click()
    sweep.locator(".nbc-status").get_by_text("3 jobs · 2 interrupted · 1 failed").wait_for()
    follow.get_by_text("Following 1 run · 1 interrupted").wait_for()
    lab.run(2)
    follow.locator(".nbc-status").get_by_text("Followed 1 run").wait_for()
    assert not Path(place, "seed=1", "nbviz-run.json").exists()
