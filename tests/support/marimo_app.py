"""A real marimo server on loopback."""

import os
import re
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def marimo_app(page, folder, *cells):
    """Runs a notebook of these cells, which share no names, and opens it in ``page``."""
    bodies = (textwrap.indent(cell.strip(), "    ") for cell in cells)
    code = "".join(f"\n@app.cell\ndef _():\n{body}\n    return\n" for body in bodies)
    (path := folder / "notebook.py").write_text(f"import marimo\napp = marimo.App()\n{code}")
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    settings = {"HOME": str(folder), "PYTHONPATH": paths, "PYTHONUNBUFFERED": "1"}
    command = [sys.executable, "-m", "marimo", "run", "--headless", "--host=127.0.0.1", path]
    environment = os.environ | settings | {"MARIMO_SERVER_SKIP_UPDATE_CHECK": "1"}
    page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = next(m[1] for line in server.stdout if (m := re.search(r"//.*:(\d+)", line)))
            _wait_for_port(server, int(port))
            page.goto(f"http://127.0.0.1:{port}")
            yield
        finally:
            server.terminate()
            server.communicate()


def _wait_for_port(server, port):
    """marimo prints its address before it listens."""
    while server.poll() is None:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
