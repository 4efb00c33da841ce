"""Heatmaps and intervals in a page that has no kernel behind it."""

import numpy as np
import pytest
from support.maps import Map

import nbviz
from nbviz import plot, teach
from nbviz.teach.value_view import Position, show_positions

pytestmark = pytest.mark.browser
GRID = teach.Grid(["S.#", "..G"])


def show(charts, thing, look=""):
    markup = thing._repr_mimebundle_()[0]["text/html"]
    charts.page.set_content(f'<body style="{look}">{markup}')
    charts.settle()
    return charts.page


def tip_at(page, across, down, panel=0):
    """Both are shares of the plot."""
    area = page.locator(".nbc-plot").nth(panel)
    box = area.bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
    return area.locator(".nbc-tip").inner_text().splitlines()


def test_each_position_of_the_slider_has_the_numbers_that_matplotlib_draws(charts):
    rng = np.random.default_rng(0)
    tables = [rng.integers(3, size=(6, 4)).astype(float)]
    for value in (np.nan, -np.inf, 0, 1e-60, -12.34):
        tables.append(tables[-1].copy())
        tables[-1][rng.integers(2), rng.integers(4)] = value
    page = show(charts, teach.show_values(tables, GRID))
    for table in reversed(tables):
        drawn = Map(teach.show_values(table, GRID).figure).numbers()
        expected = [words for sides in drawn.values() for words in sides.values()]
        assert page.locator(".nbc-number").all_text_contents() == expected
        page.get_by_role("button", name="Previous").click()
        charts.settle()
    assert page.locator(".nbc-position").inner_text() == "table 0"


def test_the_pointer_reads_a_cell_and_the_highlight_follows_the_slider(charts):
    q = np.zeros((6, 4))
    q[4] = [0.123456, 0, 2, 2]
    positions = [Position("<b>first</b>"), Position("second", 4, 2, 5)]
    page = show(charts, show_positions([q * 0, q], GRID, positions), "color: #eee; width: 320px")
    assert page.locator(".nbc-position").inner_text() == "<b>first</b>"
    assert page.locator(".nbc-highlight").count() == 0
    page.get_by_label("Position").fill("1")
    charts.settle()
    lines = ["left (0): 0.123456", "down (1): 0", "right (2): 2", "up (3): 2", "best: right, up"]
    assert tip_at(page, 0.37, 0.75) == [*lines, "state 4 · row 1, column 1"]
    assert page.locator(".nbc-tip b").inner_text() == "0.123456"
    assert page.locator(".nbc-dark").count() == 1
    assert tip_at(page, 0.9, 0.1)[0] == "wall"

    area = page.locator(".nbc-plot").bounding_box()
    assert area["width"] / area["height"] == pytest.approx(3 / 2, abs=0.02)
    outline = page.locator(".nbc-highlight").evaluate("path => path.getBBox().x")
    assert outline == pytest.approx(area["width"] / 2, abs=1)
    label = page.locator(".nbc-end").first.bounding_box()
    assert area["x"] + area["width"] < label["x"] < area["x"] + 320 - label["width"]


def test_a_plane_reads_as_its_axes_say(charts):
    def swing(seen):
        return nbviz.Decision(2 if seen[1] > 0 else 0, value=seen[1])

    evaluator = nbviz.Evaluator(swing, "MountainCar-v0", episodes=1, max_steps=3)
    with nbviz.Run([values := plot.ValueMap()], evaluator=evaluator, show=False):
        pass
    page = show(charts, values.widget())
    place = "position −1.163, velocity 0.06708"  # The middle of the cell at the top left.
    assert tip_at(page, 0.01, 0.01) == ["value 0.0670833", place]
    assert tip_at(page, 0.01, 0.01, panel=1) == ["action right", place]
    assert tip_at(page, 0.01, 0.99, panel=1)[0] == "action left"


def test_an_aggregate_reads_as_its_table_in_the_page_s_own_colours(charts):
    runs = {"a": [np.full(3, score) for score in (1.0, 2.0, 9.0)]}
    aggregate = nbviz.compare(runs).aggregate()
    page = show(charts, aggregate, "color: rgb(238, 238, 238)")
    row = aggregate.table.loc["a"]
    assert tip_at(page, 0.5, 0.5, panel=1) == ["4 a", f"{row.mean_low:g} to {row.mean_high:g}"]
    tick = page.locator(".nbc-mark path").nth(1)
    assert tick.evaluate("path => getComputedStyle(path).stroke") == "rgb(238, 238, 238)"
    assert page.locator(".nbc-controls").is_hidden()
