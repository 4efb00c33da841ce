"""Against a real visdom server on loopback."""

import base64
import io
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image
from support.logs import monitor

import nbviz
from nbviz.cli import main
from nbviz.display import figures
from nbviz.display.visdom import VisdomWindow

pytestmark = pytest.mark.skipif(
    not find_spec("visdom") and not os.environ.get("CI"), reason="visdom is not installed"
)
# Not the `visdom` command, which downloads scripts and listens on every interface.
SERVER = """
import sys
from visdom.server.run_server import start_server
ready = lambda port: print("port", port, flush=True)
start_server(int(sys.argv[1]), base_url="", env_path=sys.argv[2], bind_local=True, print_func=ready)
"""


class Server:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        command = [sys.executable, "-c", SERVER, str(self.port), folder]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert f"port {self.port}\n" in self.process.stdout
        self.address = f"http://127.0.0.1:{self.port}"

    def windows(self, env):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("POST", "/win_data", json.dumps({"eid": env, "win": None}))
            return list(json.load(connection.getresponse()).values())

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("visdom"))
    with server.process:
        yield server
        server.process.kill()


@pytest.fixture
def server(running):
    yield running
    running.thaw()


@pytest.fixture
def dead():
    """The address of a port that is ours, with nothing listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def shows(window, comparison):
    picture = Image.open(io.BytesIO(base64.b64decode(window["content"]["src"].split(",")[1])))
    return np.array_equal(picture, figures.sharp_pixels(comparison.figure)[..., :3])


def test_follow_keeps_one_window_up_to_date(server, tmp_path, between_looks):
    monitor(tmp_path, [1])
    between_looks(lambda: monitor(tmp_path, [1, 2]))
    address, title = f"{server.address}/env/lab", "<b>α</b>"
    comparison = nbviz.follow(tmp_path, visdom=address, title=title, timeout=4, show=False)
    (window,) = server.windows("lab")
    assert window["title"] == title
    assert comparison.table.final.tolist() == [2]
    assert shows(window, comparison)


def test_the_command_replaces_its_window_and_writes_no_file(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for returns in ([1], [1, 2]):
        monitor(tmp_path / "run", returns)
        assert main(["plot", "run", "--visdom", server.address]) == 0
    (window,) = server.windows("main")
    assert shows(window, nbviz.compare("run"))
    assert list(tmp_path.iterdir()) == [tmp_path / "run"]


def test_a_dead_server_is_one_line(dead, tmp_path, capsys):
    monitor(tmp_path, [1])
    with pytest.raises(ConnectionError, match="cannot be reached"):
        nbviz.follow(tmp_path, visdom=dead, show=False)
    assert main(["plot", str(tmp_path), "--visdom", dead]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert dead.replace(":", ", port ") in line


def test_a_wrong_base_url_is_not_taken_for_success(server, tmp_path):
    monitor(tmp_path, [1])
    with pytest.raises(ConnectionError, match="did not take the picture"):
        nbviz.follow(tmp_path, visdom=f"{server.address}/elsewhere", timeout=0, show=False)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
def test_a_server_that_freezes_warns_once_and_is_caught_up_later(
    server, tmp_path, between_looks, monkeypatch
):
    def freeze():
        server.freeze()
        monkeypatch.setattr("nbviz.display.visdom.TIMEOUT_SECONDS", 0.2)
        monitor(tmp_path, [1, 2])

    def thaw():
        server.thaw()
        monkeypatch.setattr("nbviz.display.visdom.TIMEOUT_SECONDS", 60)
        server.windows("main")  # It first works off the pictures that were given up on.
        monitor(tmp_path, [1, 2, 3])

    monitor(tmp_path, [1])
    between_looks(freeze, lambda: None, thaw)
    options = {"visdom": f"{server.address}/env/frozen", "every_seconds": 40, "timeout": 120}
    with pytest.warns(UserWarning, match="did not answer in 0.2 seconds") as caught:
        comparison = nbviz.follow(tmp_path, show=False, **options)
    assert len(caught) == 1
    assert comparison.table.final.tolist() == [3]
    assert shows(server.windows("frozen")[0], comparison)


@pytest.mark.parametrize("address", [True, "", "8097", "ftp://host", "host:port", "me:secret@host"])
def test_what_is_no_address_is_refused_before_any_connection(address):
    with pytest.raises((TypeError, ValueError), match="such as http://localhost:8097") as caught:
        VisdomWindow(address, "title")
    assert "secret" not in str(caught.value)
