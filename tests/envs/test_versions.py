import subprocess
import sys
import tomllib
from pathlib import Path

from nbviz.envs.versions import OLDEST


def test_a_gymnasium_that_is_too_old_is_named_before_any_of_its_missing_parts():
    old = (
        "import gymnasium as g; g.__version__ = '0.29.1'; del g.vector.AutoresetMode; import nbviz"
    )
    done = subprocess.run([sys.executable, "-c", old], capture_output=True, text=True, check=False)
    assert "needs Gymnasium 1.2 or later, and this is 0.29.1" in done.stderr.splitlines()[-1]


def test_the_version_is_the_one_that_pip_is_asked_for():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    assert (
        "gymnasium[classic-control]>={}.{}.0".format(*OLDEST) in project["project"]["dependencies"]
    )
