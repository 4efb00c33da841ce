"""Install nbviz with no extras in a clean environment outside the checkout, and use it there.

With no argument, a wheel built from this checkout is installed. Else the argument is what pip
should install, such as ``git+file:///path/to/clone``.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOK = ROOT / "notebooks" / "02-cliff.ipynb"  # The lesson that needs no torch.


def check(place: Path, source: str | None) -> None:
    programs = place / "env" / ("Scripts" if os.name == "nt" else "bin")

    def call(program: str | Path, *arguments: str | Path) -> None:
        subprocess.run([programs / program, *arguments], cwd=place, check=True)

    if source is None:
        call(sys.executable, "-m", "build", "--no-isolation", "--outdir", place, ROOT)
        source = str(next(place.glob("nbviz-*.whl")))
    venv.create(place / "env", with_pip=True, symlinks=os.name != "nt")
    install = ["-m", "pip", "install", "--quiet", "--no-compile"]
    call("python", *install, "--constraint", ROOT / "requirements/pins.txt", source, "ipykernel")

    installed = next((place / "env").glob("**/site-packages/nbviz"))
    files = [
        path for kind in ("*.js", "*.css", "py.typed") for path in ROOT.glob(f"nbviz/**/{kind}")
    ]
    if lost := [
        path for path in files if not (installed / path.relative_to(ROOT / "nbviz")).exists()
    ]:
        sys.exit(f"The installed package lacks {', '.join(map(str, lost))}.")

    call("nbviz", "demo")
    for kind in ("png", "html"):
        if not any(path.stat().st_size for path in place.glob(f"nbviz-demo/*.{kind}")):
            sys.exit(f"nbviz demo wrote no .{kind} file.")

    call("python", "-m", "ipykernel", "install", "--prefix", place, "--name", "clean")
    os.environ["JUPYTER_PATH"] = str(place / "share" / "jupyter")
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    resources = {"metadata": {"path": str(place)}}
    NotebookClient(notebook, kernel_name="clean", resources=resources).execute()
    print(f"{Path(source).name}: the demo and {NOTEBOOK.name} ran from a clean install.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(Path(folder), next(iter(sys.argv[1:]), None))
