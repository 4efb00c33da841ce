"""Clicking the kept training episodes, in the dashboard and in their replay."""

import gymnasium as gym
import pytest
from support.charts import ChartPage

import nbviz
from nbviz.core.internal import internal
from nbviz.run.stored_context import context_of

# On the lake "SFG", the first episode times out, and each later one wins after 20 - n steps.
TRAINING = """
import pathlib, time, gymnasium as gym, nbviz
from nbviz.playback import kept_clips
kept_clips._FIRST_PAUSE = kept_clips._PAUSE = 0
lake = gym.make(
    "FrozenLake-v1", desc=["SFG"], is_slippery=False, max_episode_steps=20, render_mode="ansi"
)
with nbviz.Run(directory="{folder}") as run:
    env = run.watch(lake)
    for actions in ([0] * 20, [0] * 17 + [2, 2], [1] * 16 + [2, 2]):
        env.reset()
        for action in actions:
            env.step(action)
    while not pathlib.Path("{signal}").exists():
        time.sleep(0.05)
        run.refresh()
"""


@pytest.mark.browser
def test_a_click_plays_one_while_the_cell_trains_and_with_no_kernel(lab, tmp_path):
    from playwright.sync_api import expect

    signal = tmp_path / "end"
    training = TRAINING.format(folder=tmp_path / "run", signal=signal)
    lab.open(training, "nbviz.replay(run, training=True)")
    charts = ChartPage(lab.page)
    dashboard, player = lab.cell(0), lab.cell(1)

    def click_the_first_success():
        expect(dashboard.locator('[data-label="kept episode"]')).to_have_count(3)
        x, y = charts.point("Return", 39, 1)
        lab.page.mouse.click(x, y)
        caption = dashboard.locator(".nbc-caption")
        expect(caption).to_have_text("Training episode 2 · step 39 · return 1")
        expect(dashboard.locator(".nbc-text")).to_contain_text("SFG")

    lab.start(0)
    click_the_first_success()
    signal.touch()
    lab.wait()
    lab.run(1)
    lab.reopen_without_kernel()
    click_the_first_success()
    expect(player).to_contain_text("Training episode 2, at step 39")
    player.locator('[data-label="kept episode"]').last.click(force=True)
    expect(player).to_contain_text("Training episode 3, at step 57")


def test_show_renders_them_from_a_folder_and_a_figure_has_no_marks(tmp_path):
    with nbviz.Run(show=False, directory=tmp_path) as run:
        env = run.watch(gym.make("CartPole-v1"))
        env.reset(seed=0)
        while not env.step(0)[2]:
            pass
    assert "kept episode" not in str(run.figure.axes[0].get_legend().get_texts())
    context = context_of(nbviz.load(tmp_path))
    context.kept_clips.hurry()
    assert context.kept_clips.wait(150)
    [kept] = internal(context.history).kept
    assert context.kept_clips.of(kept).frames == run.step + 1
