"""A click on an action's bar, in JupyterLab."""

from pathlib import Path

import pytest
from support.stamp import MARKUP, Seen

pytestmark = pytest.mark.browser

WIDGET = f"""
import sys, time, pathlib, threading, nbviz
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from support.stamp import *

def policy(observation):
    assert threading.current_thread() is threading.main_thread(), "beside a cell"
    assert observation[1] < 9, "too far"
    return cycling(observation)

widget = nbviz.play(policy, Stamp(9), seed=0, gamma=0, action_names=["a", "b", MARKUP]).widget()
widget
"""


def test_a_click_branches_between_cells_and_back_leads_to_the_episode(lab, tmp_path):
    signal = tmp_path / "enough"
    busy = f"print('busy')\nwhile not pathlib.Path({str(signal)!r}).exists(): time.sleep(0.05)"
    lab.open(WIDGET, busy, "widget.step = 1")
    player = Seen(lab.run(0))

    def click(step, action, pane="current"):
        player.seek(step)
        player.node.locator(f".nbviz-pane.nbviz-{pane} .nbviz-track").nth(action).click()

    def rows(step):
        player.node.get_by_text(f"Action at step {step}").wait_for()
        return [
            row.split("\n") for row in player.node.locator("button.nbviz-branch").all_inner_texts()
        ]

    lab.start(1)
    lab.cell(1).locator(".jp-OutputArea").get_by_text("busy").wait_for()
    click(5, 0)
    player.node.locator(".nbviz-waiting").wait_for()
    signal.touch()
    assert rows(5) == [[f"{MARKUP} as played", "0.25", "25", "112"], ["a", "5", "5", "92"]]
    assert player.step == 5
    player.seek(6)
    assert (player.stamp("pinned"), player.stamp()) == ((6, 6), (6, 4))

    click(0, 2, "pinned")
    player.node.locator(".nbviz-notes").get_by_text("too far").wait_for()
    click(7, 0)
    assert [row[-1] for row in rows(7)] == ["92", "82"]
    player.control("Close these branches").click()
    assert len(rows(5)) == 2
    lab.run(2)
    player.reach(step=1)
    assert player.node.locator(".nbviz-branches").count() == 0
    assert lab.page.evaluate("window.broken") is None
