"""What a reader can do with a view, in a page with no Jupyter."""

import itertools
import time

import numpy as np
import pytest
from support.charts import ChartPage

from nbviz.charts.live import LiveView
from nbviz.charts.scene import LIVE_POINTS, Chart, Detail, Panel, Playable, Scene
from nbviz.core.episode import Clip
from nbviz.display import images, style
from nbviz.display.viewer import Status

pytestmark = pytest.mark.browser

RUNNING = Status("5 / 10 steps · 2k steps/s · 0:28 left · return 3", 0.5)


def curves(size=100, title="Curves", **columns):
    """By default ``up`` is the row's number from 1, at ten steps and two seconds a row."""
    chart, rows = (
        Chart(title=title, x_label="step", detail=Detail(LIVE_POINTS)),
        np.arange(size) + 1.0,
    )
    columns = columns or {"up": rows, "high": rows + 1000}
    for (name, y), color in zip(columns.items(), style.PALETTE, strict=False):
        chart.key(name, color)
        chart.series(name, rows * 10, y, color, locate=lambda at: {"seconds": (at + 1.0) * 2})
    return Panel([chart])


def test_what_the_reader_sets_takes_effect_and_no_update_undoes_it(charts):
    page, view = charts.page, LiveView().set(Scene([curves()]))
    charts.show(view)
    assert charts.limits("Curves", "y")[1] > 1100
    page.get_by_role("button", name="high").click()
    assert charts.limits("Curves", "y") == pytest.approx([1 - 5.94, 100 + 5.94])
    page.get_by_label("Smoothing").select_option("5")
    page.get_by_label("Scale").select_option("log")
    page.get_by_label("x axis").select_option("seconds")
    page.get_by_label("Last").fill("40")
    assert charts.limits("Curves", "x") == pytest.approx([160, 201])

    charts.update(view.set(Scene([curves(150)])))
    assert charts.limits("Curves", "x") == pytest.approx([260, 301])
    assert charts.plot("Curves").get_attribute("data-scale") == "log"
    charts.hover("Curves", 280)
    assert charts.tip("Curves").splitlines() == ["140 up", "seconds 280 · mean of 5: 138"]
    assert charts.panel("Curves").locator(".nbc-key").first.inner_text() == "up, mean of 5"
    charts.plot("Curves").dblclick()
    assert charts.limits("Curves", "x") == pytest.approx([0, 307.5])


def test_a_running_mean_stays_in_a_view_of_the_last_points(charts):
    chart = Chart(title="Leap", x_label="step")
    chart.series("", None, np.r_[np.zeros(190), np.full(10, 500.0)], style.BLUE, 100)
    charts.show(LiveView().set(Scene([Panel([chart])])))
    charts.page.get_by_label("Last").fill("5")
    low, high = charts.limits("Leap", "y")
    assert low < 5 * 500 / 100  # The mean at the view's first point.
    assert high > 500


def test_a_chart_fits_a_plot_whose_height_changes_after_it_is_drawn(charts):
    charts.show(LiveView().set(Scene([curves()])))
    charts.page.add_style_tag(content=".nbc-title { height: 120px }")
    charts.settle()
    charts.settle()
    label = charts.plot("Curves").get_by_text("step").bounding_box()
    plot = charts.plot("Curves").bounding_box()
    assert label["y"] + label["height"] == pytest.approx(plot["y"] + plot["height"], abs=3)


def test_a_text_clip_plays_and_gives_way_to_that_of_a_later_evaluation_in_its_row(charts):
    def scene(text, time, **about):
        chart = Chart(title="Frame")
        chart.image("", None, plays=True)
        clips = {0: Playable(Clip(1, 10, texts=[text]), f"Clip {time}", time)}
        return Scene([Panel([chart])], clips=clips, **about)

    coming = {"clips_coming": True, "clip_note": "Clips are being rendered."}
    charts.show(view := LiveView().set(scene("old", 1, **coming)))
    shown = charts.panel("Frame").locator("pre, .nbc-caption")
    assert shown.all_inner_texts() == ["old", "Clip 1. Clips are being rendered."]
    charts.update(view.set(scene("new", 2)))
    assert shown.all_inner_texts() == ["new", "Clip 2"]


def test_a_panel_that_the_browser_cannot_show_leaves_the_others_drawn(page):
    chart, errors = Chart(title="Frame"), []
    chart.image("", None, plays=True)
    clips = {0: Playable(Clip(1, 10, texts=["text"]), "")}
    page.on("pageerror", lambda error: errors.append(error.message))
    page.add_init_script("HTMLPreElement.prototype.replaceChildren = () => { throw Error('No'); }")
    charts = ChartPage(page)
    charts.show(LiveView().set(Scene([Panel([chart]), curves()], clips=clips)))
    assert charts.limits("Curves", "x") == pytest.approx([0, 1025])
    assert set(errors) == {"No"}


def test_a_zoom_into_a_long_series_says_when_it_is_a_summary(charts):
    charts.show(LiveView().set(Scene([curves(2_000, up=np.arange(2_000) + 1.0)])))
    charts.drag("Curves", 2_000, 6_000)
    charts.hover("Curves", 4_000)
    assert "summary" in charts.panel("Curves").inner_text()
    assert "mean of 5, from" in charts.tip("Curves")
    charts.page.get_by_label("Last").fill("300")
    charts.hover("Curves", 19_900)
    assert "summary" not in charts.panel("Curves").inner_text()
    assert charts.tip("Curves").splitlines() == ["1,990 up", "step 19,900"]


def test_an_early_outlier_is_marked_and_can_be_read_or_brought_into_view(charts):
    charts.show(LiveView().set(Scene([curves(40, cliff=np.r_[-3000, np.full(39, -13.0)])])))
    assert charts.limits("Curves", "y")[0] > -20
    assert "off the scale" in charts.panel("Curves").inner_text()
    charts.hover("Curves", 10)
    assert charts.tip("Curves").startswith("−3,000 cliff")
    charts.page.get_by_label("Scale").select_option("linear")
    assert charts.limits("Curves", "y")[0] < -3000


def test_at_400_pixels_panels_stack_and_no_label_is_cut_or_overlaps(charts):
    name, decay = "a_very/long/name_of_a_metric_" * 4, np.geomspace(0.9, 0.1, 100)
    strips = [curves(**{name: decay * 7**power}).charts[0] for power in range(3)]
    for strip in strips:
        strip.y_scale = "log"
    charts.page.set_viewport_size({"width": 400, "height": 900})
    charts.show(LiveView().set(Scene([curves(), Panel(strips), curves()]), RUNNING))
    charts.hover("Curves", 500)
    assert charts.page.evaluate("document.documentElement.scrollWidth") == 400
    assert {one.bounding_box()["width"] for one in charts.page.locator(".nbc-panel").all()} == {384}
    boxes = charts.page.locator(
        ".nbc-view :is(text, .nbc-key, .nbc-title:not(:empty))"
    ).evaluate_all(
        "all => all.map(one => one.getBoundingClientRect().toJSON()).filter(box => box.width)"
    )
    assert len(boxes) > 40
    assert all(box["left"] >= 0 and box["right"] <= 400 for box in boxes)
    for one, two in itertools.combinations(boxes, 2):
        across = min(one["right"], two["right"]) - max(one["left"], two["left"])
        assert min(across, min(one["bottom"], two["bottom"]) - max(one["top"], two["top"])) < 2


def test_it_takes_its_ink_from_the_page(charts):
    charts.show(LiveView().set(Scene([curves()])))
    charts.page.add_style_tag(content="body { background: #111; color: #eee }")
    charts.hover("Curves", 500)
    pixels = images.read(charts.page.locator(".nbc-view").screenshot())
    assert (pixels.max(axis=2) < 60).mean() > 0.85
    assert images.read(charts.page.get_by_text("Curves").screenshot()).max() > 200


def test_a_view_with_no_news_says_so_and_forecasts_nothing(charts):
    charts.page.clock.install()
    view, line = LiveView().set(Scene([curves()]), RUNNING), charts.page.locator(".nbc-status")
    charts.show(view)
    assert line.inner_text() == RUNNING.text
    charts.page.clock.run_for(12_000)
    assert line.inner_text().startswith("5 / 10 steps · return 3No update for 0:1")
    charts.update(view.set(Scene([curves()]), RUNNING))
    assert line.inner_text() == RUNNING.text
    charts.update(view.set(Scene([curves()]), RUNNING._replace(pause=90)))
    charts.page.clock.run_for(30_000)
    assert line.inner_text() == RUNNING.text
    charts.update(view.set(Scene([curves()]), Status("done"), final=True))
    charts.page.clock.run_for(60_000)
    assert line.inner_text() == "done"


def test_a_view_that_was_saved_in_mid_run_is_old_as_soon_as_it_opens(charts):
    charts.page.clock.set_fixed_time(time.time() + 3.5 * 3600)
    charts.show(LiveView().set(Scene([curves()]), RUNNING))
    said = charts.page.locator(".nbc-status").inner_text()
    assert "No update for 3 hours" in said
    assert "left" not in said


def test_a_slider_stays_at_its_step_while_pictures_arrive(charts):
    def scene(count):
        chart = Chart(title="Pictures")
        greys = [images.png(np.full((4, 4, 3), 50 * n, np.uint8)) for n in range(count)]
        chart.images("", [100 * n for n in range(count)], greys)
        return Scene([Panel([chart])])

    def grey():
        charts.settle()
        pixels = images.read(charts.page.locator(".nbc-screen").screenshot())
        return pixels[len(pixels) // 2, pixels.shape[1] // 2, 0]

    charts.show(view := LiveView().set(scene(2)))
    charts.update(view.set(scene(3)))
    assert grey() == 100
    charts.page.get_by_label("Step", exact=True).fill("1")
    charts.update(view.set(scene(4)))
    assert grey() == 50
    assert "step 100" in charts.panel("Pictures").inner_text()


def test_a_users_words_stay_words(charts):
    name = "</script><img src=x onerror='window.ran=1'> $a$ <!--"
    charts.show(LiveView().set(Scene([curves(title=f"T {name}", **{name: np.ones(100)})])))
    charts.hover("T", 500)
    assert charts.panel("T").inner_text().count(name) == 3
    assert charts.page.locator(".nbc-view img").count() == 0


def test_updates_leave_nothing_behind_in_the_page(charts):
    tools, view = charts.page.context.new_cdp_session(charts.page), LiveView()

    def after(updates):
        for size in range(updates):
            charts.update(view.set(Scene([curves(60 + size)])))
        charts.update(view.set(Scene([curves()])))
        tools.send("HeapProfiler.collectGarbage")
        counts = tools.send("Memory.getDOMCounters")
        return counts["nodes"], counts["jsEventListeners"]

    charts.show(view.set(Scene([curves()])))
    assert after(10) == after(30)  # By ten, each channel holds a message.
