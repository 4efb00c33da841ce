"""A live view in a page that was reloaded."""

import re
import time

import pytest
from support.charts import ChartPage

pytestmark = pytest.mark.browser

# The loss is the step, so the curve tells how far the page has come.
LOOP = """
import pathlib, threading, time, nbviz

def train():
    with nbviz.Run() as run:
        while not pathlib.Path("{signal}").exists():
            run.advance(1)
            run.log(loss=run.step)
            time.sleep(0.05)
        run.log(loss=-1, step=10_000)
    pathlib.Path("{signal}").unlink()
"""


def finish(signal):
    signal.touch()
    deadline = time.monotonic() + 120
    while signal.exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_final(lab):
    line = lab.cell(0).locator(".nbc-status")
    line.get_by_text("· done").wait_for()
    ChartPage(lab.page).wait_for_limits("Loss", [0, 10_250])
    assert "To save this one, run nbviz.show(run)." in line.inner_text()


def connections(page):
    """Those that the page opens from now on for a view, whose sessions are numbers."""
    opened = []
    page.on(
        "websocket",
        lambda socket: (
            opened.append(socket) if re.search(r"id=(\d+-){3}\d+$", socket.url) else None
        ),
    )
    return opened


@pytest.mark.parametrize("interface", ["open", "open_in_notebook_7"])
def test_a_busy_cell_s_view_catches_up_and_ends_with_the_result(lab, tmp_path, interface):
    signal, charts, opened = tmp_path / "enough", ChartPage(lab.page), connections(lab.page)
    getattr(lab, interface)(LOOP.format(signal=signal) + "train()\ntime.sleep(600)")
    lab.start(0)
    charts.wait_for_updates("Loss")
    opened.clear()
    lab.reload()
    charts.wait_for_updates("Loss")
    finish(signal)
    assert_final(lab)
    [socket] = opened
    if not socket.is_closed():
        socket.wait_for_event("close")


def test_a_thread_s_view_stays_in_its_cell_and_ends_while_the_page_is_closed(lab, tmp_path):
    signal, charts = tmp_path / "enough", ChartPage(lab.page)
    late = "go = threading.Event()\nthreading.Thread(target=lambda: go.wait() and train()).start()"
    lab.open(LOOP.format(signal=signal) + late, "go.set()\ntime.sleep(1)")
    lab.run(0)
    lab.run(1)
    charts.wait_for_updates("Loss")
    assert [lab.cell(n).locator(".nbc-view").count() for n in (0, 1)] == [1, 0]
    lab.reload(meanwhile=lambda: finish(signal))
    assert_final(lab)


def test_a_view_whose_kernel_is_gone_says_what_to_run(lab, tmp_path):
    charts, lost = ChartPage(lab.page), "This page lost its connection to the run"
    loop = LOOP.format(signal=tmp_path / "never").replace("Run()", "Run(directory='runs/gone')")
    lab.open(loop + "threading.Thread(target=train, daemon=True).start()")
    lab.run(0)
    charts.wait_for_updates("Loss")
    lab.reload()
    charts.wait_for_updates("Loss")
    [kernel] = lab.server.api("kernels")
    lab.server.api(f"kernels/{kernel['id']}/restart", "POST")
    lab.cell(0).get_by_text(lost).wait_for()

    lab.reopen_without_kernel()
    said = lab.cell(0).get_by_text(lost).inner_text()
    assert said.endswith(f'run nbviz.attach("{lab.server.root}/runs/gone").')
    assert (
        charts.limits("Loss", "x")[1] > 3
    )  # The saved updates are drawn, and not the first scene.
