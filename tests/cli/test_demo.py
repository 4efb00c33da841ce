import subprocess
import sys

from PIL import Image

import nbviz
from nbviz.cli import main

WITHOUT_EXTRAS = """
import runpy, sys
extras = ["torch", "stable_baselines3", "tensorboard", "visdom", "ray", "jupyterlab", "scipy"]
sys.modules.update(dict.fromkeys(extras))
runpy.run_module("nbviz", run_name="__main__")
"""


def test_the_demo_learns_with_no_extras_and_can_be_run_again(tmp_path):
    command = [sys.executable, "-c", WITHOUT_EXTRAS, "demo"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr
    folder = tmp_path / "nbviz-demo"
    picture, page = folder / "dashboard.png", folder / "replay.html"
    assert str(picture) in done.stdout
    assert str(page) in done.stdout
    with Image.open(picture) as dashboard:
        assert dashboard.width > 1000
    assert "data:video/mp4" in page.read_text(encoding="utf-8")
    returns = nbviz.load(folder / "demo-run").evaluations.return_mean
    assert returns.iloc[0] <= -200  # It never delivers the passenger.
    assert returns.iloc[-1] > 5  # The best possible mean is about 8.

    before = picture.read_bytes()
    (folder / "notes.txt").write_text("mine")
    assert main(["demo", "-o", str(folder), "--steps", "1"]) == 0
    assert picture.read_bytes() != before
    assert nbviz.load(folder / "demo-run").evaluations.step.max() == 1
    assert (folder / "notes.txt").read_text() == "mine"
