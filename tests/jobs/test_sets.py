from pathlib import Path

import pytest
from support.charts import ChartPage

SET_UP = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
import nbviz
from support.inventory import Grower, Shop, weeks
make = lambda: Grower(Shop([2], "rgb_array"))
sets = {{"train": weeks(2), "test": weeks(0, 1, 3)}}
options = dict(total_steps=120, eval_every_steps=30, eval_scenarios=sets, overwrite=True)
options |= dict(directory="sets", baseline={{"two": lambda _: 2}})
"""


@pytest.mark.browser
@pytest.mark.parametrize(
    "code", ["run = nbviz.train(make(), **options)", "job = nbviz.launch(make, **options)"]
)
def test_a_click_plays_the_clip_of_the_nearest_set(code, lab):
    lab.open(SET_UP + code)
    cell, charts = lab.run(0), ChartPage(lab.page)
    cell.get_by_text("train · Step 120").wait_for(timeout=120_000)
    assert "two, test (1.33)" in charts.panel("Return").inner_text()
    charts.click("Return", 90, -1)
    cell.get_by_text("test · Step 90 · Episode 1 of 3 · return -3").wait_for()
    charts.click("Return", 90, 9)
    cell.get_by_text("train · Step 90 · Episode 1 of 1 · return 9").wait_for()
