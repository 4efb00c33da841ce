"""A run is "running" from the moment that its folder appears, and "failed" once it is killed."""

import subprocess
import sys

import pytest

import nbviz

# It halts just after the first rename to the name given, or else inside the run.
HALTING = """
import os, pathlib, sys
import nbviz

def halt():
    print(flush=True)
    sys.stdin.read()

def halting(rename):
    def renamed(source, target):
        done = rename(source, target)
        if pathlib.Path(target) == pathlib.Path(sys.argv[1]):
            halt()
        return done
    return renamed

pathlib.Path.rename = halting(pathlib.Path.rename)
pathlib.Path.replace = halting(pathlib.Path.replace)
with nbviz.Run(directory=os.path.abspath("run"), show=False):
    halt()
"""


@pytest.mark.parametrize(
    ("exists", "halt_at"), [(False, "run"), (True, "run/nbviz-run.json"), (False, "nowhere")]
)
def test_a_run_is_running_until_it_is_killed_however_early(exists, halt_at, tmp_path):
    folder = tmp_path / "run"
    if exists:
        folder.mkdir()
    command = [sys.executable, "-c", HALTING, tmp_path / halt_at]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as job:
        job.stdout.readline()
        alive = nbviz.load(folder).status
        job.kill()
    assert (alive, nbviz.load(folder).status) == ("running", "failed")
    with nbviz.Run(directory=folder, resume=True, show=False):
        assert nbviz.load(folder).status == "running"
    assert nbviz.load(folder).status == "finished"
    assert list(tmp_path.iterdir()) == [folder]
