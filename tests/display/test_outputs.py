"""What a kernel, a terminal and a screen get."""

import os
import pty
import re
import subprocess
import sys

import numpy as np
import pytest
from support.kernel import execute, pictures, printed

PLAY = (
    "_ = nbviz.play(lambda o: 0, 'CartPole-v1', episodes=3, fps=500, callbacks=[plot.Frame(), {}])"
)
LOOP = """
with nbviz.Run([{}], total_steps=3) as run:
    print("before")
    for step in run.steps():
        run.log_episode(4, 1)
        run.log(loss=1 / (step + 1))
        run.refresh()
        print("during")
"""
CELLS = {
    "imports": "import sys, nbviz\nfrom nbviz import plot",
    "loop": LOOP.format("") + "run",
    "pyplot": "print('matplotlib.pyplot' in sys.modules)",
    "figure": "run.figure",
    "removed": LOOP.format("plot.Clear(after_train=True)"),
    "own figure": "import matplotlib.pyplot as plt\nplt.plot([1])\n" + LOOP.format(""),
    "hidden": LOOP.format("").replace("total_steps", "show=False, total_steps"),
    "play": PLAY.format(""),
    "play each": PLAY.format("plot.Clear(between_episodes=False)"),
    "play none": PLAY.format("plot.Clear(after_play=True)"),
}


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    executed = execute(*CELLS.values(), folder=tmp_path_factory.mktemp("cells"))
    return dict(zip(CELLS, executed.cells, strict=True))


@pytest.mark.parametrize(
    ("cell", "count"),
    [
        *(("loop", 1), ("figure", 1), ("removed", 0), ("own figure", 2), ("hidden", 0)),
        *(("play", 1), ("play each", 3), ("play none", 0)),
    ],
)
def test_a_cell_keeps_just_the_pictures_that_it_should(cells, cell, count):
    assert [picture.format for picture in pictures(cells[cell])] == ["PNG"] * count
    assert printed(cells[cell], "stderr") == ""


@pytest.mark.parametrize("cell", ["loop", "removed", "own figure"])
def test_prints_are_never_erased(cells, cell):
    assert printed(cells[cell]).split() == ["before", *["during"] * 3]


def test_pyplot_is_never_touched(cells):
    assert printed(cells["pyplot"]) == "False\n"


def test_the_progress_line_has_steps_rate_and_return(cells):
    line = cells["loop"].outputs[0].data["text/plain"]
    assert re.fullmatch(r"3 / 3 steps · [\d.]+k? steps/s · \d:\d\d · return 4 · done", line)


def test_a_terminal_gets_one_line_that_is_rewritten():
    ours, theirs = pty.openpty()
    script = "import nbviz\n" + LOOP.format("") + "assert run.figure.axes"
    subprocess.run(
        [sys.executable, "-c", script], stderr=theirs, stdout=subprocess.PIPE, check=True
    )
    shown = os.read(ours, 10_000).decode()
    assert re.search(r"\r\[#+\.+\] 1 / 3 steps .* left", shown)
    assert re.search(r"\r\[#+\] 3 / 3 steps .* done\r\n$", shown)
    assert shown.count("\n") == 1


def test_a_screen_gets_a_window_that_does_not_block(program, tmp_path):
    pytest.importorskip("tkinter")
    script = (
        "import nbviz, sys, time\nfrom PIL import ImageGrab\n"
        + LOOP.format("")
        + "for _ in range(300):\n"
        "    screen = ImageGrab.grab()\n"
        "    if dict(map(reversed, screen.getcolors(10**6))).get((0, 114, 178), 0) > 100:\n"
        "        break\n"
        "    time.sleep(0.1)\n"
        "screen.save(sys.argv[1])"
    )
    command = [program("xvfb-run"), "-a", sys.executable, "-c", script, tmp_path / "screen.png"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    from PIL import Image

    assert (np.asarray(Image.open(tmp_path / "screen.png")) == (0, 114, 178)).all(
        axis=2
    ).sum() > 100
    assert "Traceback" not in done.stderr
