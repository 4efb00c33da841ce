"""Set up .venv in this checkout, then do one thing in it. Needs only Python 3.11 or later.

python scripts/dev.py install    only set it up
python scripts/dev.py notebook   open the first notebook in JupyterLab
python scripts/dev.py test       run the tests; further arguments go to pytest
python scripts/dev.py check      run ruff, mypy and the import-direction check
python scripts/dev.py check-js   lint the browser code and check its types; needs Node.js too
python scripts/dev.py wheel      install a wheel in a clean environment, and use it there
"""

from __future__ import annotations

import hashlib
import os
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PINS = "requirements/pins.txt"

# visdom's set-up script needs an older setuptools than pip would fetch for it, so the pinned
# build tools go in first and are used for every build.
BUILD_TOOLS = ["setuptools", "wheel", "hatchling", "editables"]
FOR_NOTEBOOKS = ["-e", ".[sb3,lab]"]
FOR_DEVELOPMENT = [
    "-e",
    ".[sb3,lab,tensorboard,visdom,ray,torchrl,pettingzoo,lightning,trl]",
    "-r",
    "requirements/dev.txt",
]


def call(program: str, *arguments: str) -> None:
    environment = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"}
    # Packages are compiled when first imported, which is quicker only if that is then kept.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT, env=environment):
        sys.exit(status)


def set_up(packages: list[str]) -> None:
    """Install what is missing. Once it is there, this needs no network."""
    sources = [ROOT / "pyproject.toml", *sorted(ROOT.glob("requirements/*.txt"))]
    wanted = repr([packages, *(source.read_bytes() for source in sources)])
    done = VENV / f"installed-{hashlib.sha256(wanted.encode()).hexdigest()[:12]}"
    if done.exists():
        return
    print("Installing into .venv. The first time, this takes a few minutes.", flush=True)
    if not (VENV / "pyvenv.cfg").exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    install = ["-m", "pip", "install", "--quiet", "--no-compile", "--constraint", PINS]
    call("python", *install, *BUILD_TOOLS)
    call("python", *install, "--no-build-isolation", *packages)
    done.touch()


def check_browser_code() -> None:
    """ESLint and tsc. Only this task needs Node.js, and it does not need .venv."""
    npm = shutil.which("npm")
    if npm is None:
        sys.exit("Checking the browser code needs Node.js 18.18 or later, with npm on PATH.")
    install = ["ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"]
    for arguments in (install, ["run", "check"]):
        if status := subprocess.call([npm, *arguments], cwd=ROOT):
            sys.exit(status)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"nbviz needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    task, *rest = sys.argv[1:] or [""]
    if task == "check-js":
        check_browser_code()
        return
    if task not in ("install", "notebook", "test", "check", "wheel"):
        sys.exit(__doc__)
    set_up(FOR_NOTEBOOKS if task == "notebook" else FOR_DEVELOPMENT)
    if task == "notebook":
        signal.signal(signal.SIGINT, lambda *_: None)  # JupyterLab shuts itself down on Ctrl-C.
        options = ["--allow-root", f"--ServerApp.root_dir={ROOT}", *rest]
        call("python", "-m", "jupyterlab", "notebooks/01-tour.ipynb", *options)
    elif task == "test":
        call("pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal", *rest)
    elif task == "wheel":
        call("python", "scripts/check_install.py", *rest)
    elif task == "check":
        call("ruff", "check", ".")
        call("ruff", "format", "--check", ".")
        call("mypy")
        call("lint-imports")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
