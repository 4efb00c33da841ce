"""The player in a real kernel, in nbconvert's page and in JupyterLab."""

from pathlib import Path

import nbformat
import pytest
from support.kernel import execute, pictures, printed
from support.stamp import MARKUP, Seen

IMPORTS = f"""
import sys, time, pathlib, ipywidgets as w, nbviz
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from nbviz import plot
from support.stamp import *
"""
LIVE = "nbviz.play(cycling, Stamp(9), seed=0, fps=200, callbacks=[plot.Frame()]{})"
CELLS = {
    "imports": IMPORTS,
    "last": "print('kept')\n" + LIVE.format(""),
    "assigned": "replay = " + LIVE.format(""),
    "later": "replay",
    "displayed": f"display({LIVE.format('')})\nprint('kept')",
    "output": "out = w.Output()\n" + LIVE.format(", output=out"),
    "training": "nbviz.replay(trained(), at=200)",
    "movie": "nbviz.play(cycling, Stamp(9), seed=0, callbacks=[plot.Movie()]);",
}


@pytest.fixture(scope="module")
def executed(tmp_path_factory):
    return execute(*CELLS.values(), folder=tmp_path_factory.mktemp("cells"))


@pytest.mark.parametrize(
    ("name", "videos", "stills"),
    [
        *(("last", 1, 0), ("assigned", 0, 1), ("later", 1, 0), ("displayed", 1, 0)),
        *(("output", 0, 0), ("training", 1, 0), ("movie", 1, 0)),
    ],
)
def test_nothing_shows_twice(executed, name, videos, stills):
    cell = executed.cells[list(CELLS).index(name)]
    markup = "".join(output.get("data", {}).get("text/html", "") for output in cell.outputs)
    assert (markup.count("<video "), len(pictures(cell))) == (videos, stills)
    assert "Rendering episode" not in markup
    assert printed(cell) == "kept\n" * ("kept" in cell.source)
    assert printed(cell, "stderr") == ""


@pytest.mark.browser
def test_the_player_works_in_nbconverts_page(executed, page, tmp_path):
    from nbconvert import HTMLExporter

    path = tmp_path / "page.html"
    path.write_text(HTMLExporter().from_notebook_node(executed)[0], encoding="utf-8")
    page.context.set_offline(True)
    page.goto(path.as_uri())
    player = Seen(page.locator(".nbviz-replay").last)
    player.seek(6)
    assert player.stamp() == (6, 4)


@pytest.mark.browser
def test_an_untrusted_notebook_shows_plain_videos_with_posters(executed, lab):
    cells = [executed.cells[list(CELLS).index(name)] for name in ("last", "movie")]
    lab.open_notebook(nbformat.v4.new_notebook(cells=cells, metadata=executed.metadata))
    for index in range(2):
        video = lab.cell(index).locator("video[controls]")
        assert video.get_attribute("poster").startswith("data:image/jpeg")
        assert video.evaluate("video => video.play().then(() => video.videoWidth)") > 0
    words = lab.cell(0).locator(".jp-OutputArea").inner_text()
    assert "9 steps" in words
    assert len(words) < 200


@pytest.mark.browser
def test_the_player_needs_no_kernel_and_keeps_its_keys_from_the_notebook(lab, tmp_path):
    signal = tmp_path / "enough"
    lab.open(
        IMPORTS + "nbviz.play(cycling, Stamp(60), seed=0, action_names=[MARKUP] * 3)",
        f"print('busy')\nwhile not pathlib.Path({str(signal)!r}).exists(): time.sleep(0.05)",
    )
    player = Seen(lab.run(0))
    lab.start(1)
    lab.cell(1).locator(".jp-OutputArea").get_by_text("busy").wait_for()
    player.click_across(".nbviz-overlay", 0.5)
    for key in ("a", "b", "d", "d", "x", "m", "ArrowDown", "Enter", "ArrowRight"):
        lab.page.keyboard.press(key)
    assert player.stamp()[0] == 31
    assert lab.page.locator(".jp-Notebook .jp-CodeCell").count() == 2
    signal.touch()
    lab.wait()

    lab.reopen_without_kernel()
    player.seek(45)
    assert (player.stamp(), player.facts()[:2]) == ((45, 45), [MARKUP, "3"])
    assert lab.server.api("kernels") == []


@pytest.mark.browser
def test_the_widget_links_both_ways_and_renders_what_is_clicked(lab):
    lab.open(
        IMPORTS + "player = nbviz.replay(trained(), at=0).widget()\n"
        "boxes = {name: w.IntText(description=f'linked {name}') for name in ('step', 'episode')}\n"
        "links = [w.link((player, name), (box, 'value')) for name, box in boxes.items()]\n"
        "w.VBox([*boxes.values(), player])",
        "player.evaluation, player.step = 2, 9",
        "out, button = w.Output(), w.Button(description='Go')\n"
        f"button.on_click(lambda _: {LIVE.format(', output=out')})\n"
        "w.VBox([button, out])",
    )
    from playwright.sync_api import expect

    cell = lab.run(0)
    player = Seen(cell)
    step, episode = (cell.get_by_label(f"linked {name}") for name in ("step", "episode"))
    player.seek(12)
    expect(step).to_have_value("12")
    for box, value in ((step, "7"), (episode, "2")):
        box.fill(value)
        box.press("Enter")
    player.reach(episode=2, step=7)
    assert player.stamp() == (7, 0)

    player.click_curve(500)
    player.reach(evaluation=5, step=22)
    assert player.stamp() == (22, 18)
    expect(step).to_have_value("22")
    player.control("Episode").select_option(label="Episode 1 · return 217 (worst)")
    expect(episode).to_have_value("0")
    lab.run(1)
    player.reach(evaluation=2, episode=0, step=9)
    assert player.stamp() == (9, 10)

    cell = lab.run(2)
    cell.get_by_role("button", name="Go").click()
    Seen(cell).seek(5)
    assert Seen(cell).stamp() == (5, 4)
    assert cell.locator("img.widget-image").count() == 0


@pytest.mark.browser
def test_a_widget_whose_kernel_was_restarted_says_so_and_still_plays(lab):
    lab.open(IMPORTS + "nbviz.replay(trained(), at=0).widget()")
    player = Seen(lab.run(0))
    player.seek(3)
    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    player.click_curve(500)
    player.node.get_by_text("shut down or restarted").wait_for(timeout=30_000)
    player.seek(7)
    assert player.stamp() == (7, 0)


@pytest.mark.browser
def test_a_pair_is_rendered_by_the_widget_and_plays_in_the_saved_notebook(lab):
    lab.open(
        IMPORTS + "run = trained([2], baseline={'one': lambda observation: 1})\n"
        "nbviz.replay(run, max_seconds=1e-9).widget()",
        "nbviz.replay(run)",
    )

    def plays_the_last_pair(player):
        player.node.locator(".nbviz-match").last.click()
        player.reach(episode=2, step=22)
        return (player.stamp("pinned"), player.stamp()) == ((22, 22), (22, 36))

    assert plays_the_last_pair(Seen(lab.run(0)))
    saved = Seen(lab.run(1))
    lab.reopen_without_kernel()
    assert plays_the_last_pair(saved)
