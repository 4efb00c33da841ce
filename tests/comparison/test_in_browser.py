"""A comparison as a reader uses it."""

import io
from base64 import b64decode

import pandas as pd
import pytest
from PIL import Image
from support.charts import ChartPage
from support.logs import monitor
from support.marimo_app import marimo_app

import nbviz


@pytest.fixture
def call(tmp_path):
    """The arguments of a comparison of two groups, in one panel."""
    for name, returns in {"a-0": [1, 2, 3, 4], "a-1": [3, 6, 5, 8], "$b$ <i>-0": [9] * 4}.items():
        monitor(tmp_path / "runs" / name, returns)
    return {"groups": str(tmp_path / "runs"), "by": "name", "panels": "env"}


@pytest.mark.browser
def test_hover_zoom_and_the_legend_work_with_no_kernel_at_400_pixels(page, call):
    data, _ = nbviz.compare(**call)._repr_mimebundle_()
    assert "image/png" in data
    page.set_viewport_size({"width": 400, "height": 800})
    page.set_content(data["text/html"])
    charts = ChartPage(page)
    charts.hover("CartPole", 20)
    for words in ("9 $b$ <i>", "4 a", "2 to 6 · 2 runs"):
        assert words in charts.tip("CartPole")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    page.get_by_role("button", name="$b$ <i> (1 run)").click()
    charts.drag("CartPole", 10, 30)
    assert charts.limits("CartPole", "x") == pytest.approx([10, 30], abs=0.3)
    assert 6 <= charts.limits("CartPole", "y")[1] < 8


def test_a_changed_figure_is_shown_as_its_picture(call):
    comparison = nbviz.compare(**call)
    axes = comparison.figure.axes[0]
    assert "text/html" in comparison._repr_mimebundle_()[0]
    axes.axvline(25)
    assert list(comparison._repr_mimebundle_()[0]) == ["image/png"]


@pytest.mark.parametrize(("panels", "scale"), [(1, 2), (13, 1)])
def test_the_kept_picture_is_sharp_unless_it_is_large(panels, scale):
    table = pd.DataFrame({"task": range(panels), "step": 1, "reward": 1})
    data, about = nbviz.compare(table, panels="task")._repr_mimebundle_()
    with Image.open(io.BytesIO(b64decode(data["image/png"]))) as picture:
        assert picture.width == scale * about["image/png"]["width"]


@pytest.mark.browser
def test_marimo_shows_a_comparison_its_aggregate_and_a_following(page, call, tmp_path):
    cells = (
        f"import nbviz as _n\n_n.compare(**{call})",
        f"import nbviz as _n\n_n.compare(**{call}).aggregate()",
        f"import nbviz as _n\n_n.follow(**{call}, every_seconds=0.1, block=False)",
    )
    with marimo_app(page, tmp_path, *cells):
        page.get_by_text("Following 3 runs").wait_for()
        monitor(tmp_path / "runs" / "a-2", [0])
        page.get_by_text("a (3 runs)").wait_for()
        charts = ChartPage(page)
        charts.hover("CartPole", 20)
        assert "4 a" in charts.tip("CartPole")
        assert page.locator(".nbc-heading").count() == 3
        page.locator(".nbc-title", has_text="Interquartile mean").wait_for()
