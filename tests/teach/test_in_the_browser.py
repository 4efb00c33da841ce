import re

import pytest
from playwright.sync_api import expect
from support.stamp import Seen

pytestmark = pytest.mark.browser
TRACK = ".noUi-target, .ui-slider"  # In ipywidgets 8, and in 7.


def test_a_student_trains_twice_and_scrubs_through_the_value_map(lab):
    lab.open(
        "from nbviz import agents, plot, teach\n"
        "values = plot.ValueMap()\n"
        "panel = teach.Experiment(agents.QLearning, 'FrozenLake-v1', total_steps=2000,\n"
        "                         callbacks=[values, plot.Returns()], eval_episodes=1)\n"
        "panel",
        "print(list(panel.comparison.table.index), panel.agents[list(panel.runs)[1]].gamma)",
        "values.widget()",
    )
    cell = lab.run(0)
    train = cell.get_by_role("button", name="Train", exact=True)
    cell.locator("[data-guarding]").wait_for(state="attached")
    train.dblclick()
    cell.get_by_text("defaults ·").wait_for()
    cell.get_by_role("cell", name="defaults").wait_for()

    cell.get_by_label("sarsa").select_option("True")
    gamma = cell.locator(".widget-slider", has_text="gamma").locator(TRACK)
    gamma.click(position={"x": 1, "y": 2})
    expect(train).to_be_enabled()
    train.evaluate("button => { button.click(); button.click(); }")  # Before the kernel answers.
    cell.get_by_role("button", name="sarsa=True").wait_for()  # In the comparison's legend.
    found = lab.run(1).locator(".jp-OutputArea-output").inner_text().strip()
    assert re.fullmatch(r"\['defaults', 'gamma=(0\.5\d?), sarsa=True'\] \1", found), found
    assert cell.get_by_role("row").count() == 3

    cell = lab.run(2)
    cell.get_by_text("step 2,000").wait_for()
    last = cell.locator(".nbc-cells").inner_html()
    cell.get_by_label("Position").fill("0")
    cell.get_by_text("step 0").wait_for()
    assert cell.locator(".nbc-cells").inner_html() != last


def test_a_student_walks_the_cliff_by_button_and_key_and_replays_it_beside_the_agent(lab):
    lab.open(
        "from nbviz import teach\n"
        "game = teach.PlayYourself('CliffWalking-v1', agent=lambda state: 0, max_steps=20)\n"
        "game",
        "print(game.episodes[0].actions.tolist())",
    )
    cell, keyboard = lab.run(0), lab.page.keyboard
    cell.get_by_text("then the keys work").wait_for()
    start = cell.locator("img").get_attribute("src")
    cell.get_by_role("button", name="right").click()
    cell.get_by_text("step 1 · return so far −100 · at step 0, right earned −100").wait_for()
    for key in ["ArrowUp", *["ArrowRight"] * 10]:
        keyboard.press(key)
    cell.get_by_text("step 12 ·").wait_for()
    assert cell.locator("img").get_attribute("src") != start

    lab.page.set_viewport_size({"width": 1300, "height": 500})  # Too low for the notebook.
    cell.locator("img").click()
    notebook = lab.page.locator(".jp-Notebook .jp-WindowedPanel-outer")
    assert notebook.evaluate("one => one.scrollHeight - one.scrollTop - one.clientHeight") > 100
    top = notebook.evaluate("one => one.scrollTop")
    keyboard.press("Space")
    keyboard.press("ArrowRight")  # Its answer takes longer than a scroll needs to begin.
    cell.get_by_text("step 13 ·").wait_for()
    assert notebook.evaluate("one => one.scrollTop") == top

    lab.cell(1).locator(".cm-content").click()
    keyboard.press("ArrowLeft")  # This one is the editor's.
    cell.locator("img").click()
    keyboard.press("ArrowDown")
    cell.get_by_text("step 14 · return so far −113 · at step 13, down earned −1 · the e").wait_for()
    for key in "dd":
        keyboard.press(key)
    assert lab.page.locator(".jp-Notebook .jp-CodeCell").count() == 2

    cell.get_by_role("button", name="Replay").click()
    expect(cell.locator("video:visible")).to_have_count(2)
    Seen(cell).seek(1)  # The same number as in the game is the same state.
    assert Seen(cell).facts("pinned") == ["up", "-1", "-100"]
    lab.run(1).get_by_text(str([1, 0, *[1] * 11, 2])).wait_for()
    cell.get_by_role("button", name="Start again").click()
    cell.get_by_text("step 0 · return so far 0").wait_for()
