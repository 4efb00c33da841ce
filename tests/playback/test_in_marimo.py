"""The player in a real marimo server on loopback."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support.stamp import Seen

NOTEBOOK = """
import marimo

app = marimo.App()


@app.cell
def _():
    import nbviz
    from support.stamp import trained

    nbviz.replay(trained(), at=0)
    return
"""


def wait_for_port(server, port):
    """marimo prints its address before it listens."""
    while server.poll() is None:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)


@pytest.mark.browser
def test_the_whole_player_shows_and_renders_what_is_clicked(page, tmp_path):
    (path := tmp_path / "notebook.py").write_text(NOTEBOOK)
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    settings = {"HOME": str(tmp_path), "PYTHONPATH": paths, "PYTHONUNBUFFERED": "1"}
    command = [sys.executable, "-m", "marimo", "run", "--headless", "--host=127.0.0.1", path]
    environment = os.environ | settings | {"MARIMO_SERVER_SKIP_UPDATE_CHECK": "1"}
    page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = next(m[1] for line in server.stdout if (m := re.search(r"//.*:(\d+)", line)))
            wait_for_port(server, int(port))
            page.goto(f"http://127.0.0.1:{port}")
            player = Seen(page)
            player.click_curve(500)
            player.reach(evaluation=5, step=21)
            assert player.stamp() == (21, 17)
            player.click_across(".nbviz-overlay", 1 / 3)  # The traces, at its very foot.
            assert player.stamp() == (7, 3)
        finally:
            server.terminate()
            server.communicate()
