"""One window of a visdom server.

The picture is posted as visdom's client would post it. That client is not used, since it waits for
ever on a server that has frozen. So only the server's machine needs visdom installed.
"""

from __future__ import annotations

import json
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import unquote, urlsplit

from nbviz.core.arrays import Pixels
from nbviz.display import images

TIMEOUT_SECONDS = 5.0
_EXAMPLE = "such as http://localhost:8097, or http://localhost:8097/env/NAME"


class VisdomWindow:
    """``address`` is as a browser shows it. A window with the same ``title`` is replaced."""

    def __init__(self, address: str, title: str) -> None:
        if not isinstance(address, str):
            raise TypeError(f"visdom must be a server's address, {_EXAMPLE}, not {address!r:.60}.")
        try:
            url = urlsplit(address if "://" in address else f"http://{address}")
            if url.username is not None:
                raise ValueError("nbviz cannot log in to a server")
            if url.scheme not in ("http", "https") or not url.hostname or url.hostname.isdigit():
                raise ValueError(f"{address!r} names no web server")
            self._port = url.port or (443 if url.scheme == "https" else 80)
        except ValueError as error:
            raise ValueError(f"visdom must be an address, {_EXAMPLE}: {error}.") from None
        self._connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
        self._host, self._title = url.hostname, title
        self._base, _, env = url.path.rstrip("/").partition("/env/")
        self._env = unquote(env) or "main"
        self._window = f"nbviz-{b64encode(ascii(title).encode(), b'-_').decode()}"

    def show(self, pixels: Pixels, scale: int) -> None:
        """Raises ``ConnectionError`` unless the server has taken the picture."""
        source = f"data:image/png;base64,{b64encode(images.png(pixels)).decode()}"
        height, width = (size // scale for size in pixels.shape[:2])
        message = {
            "eid": self._env,
            "win": self._window,
            "opts": {"title": self._title, "width": width, "height": height},
            "data": [{"type": "image", "content": {"src": source, "caption": None}}],
        }
        server = f"The visdom server at {self._host}, port {self._port},"
        try:
            status, answer = self._post(json.dumps(message).encode())
        except TimeoutError:
            raise ConnectionError(
                f"{server} did not answer in {TIMEOUT_SECONDS:g} seconds. Restart it."
            ) from None
        except (OSError, HTTPException, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or repr(error)
            raise ConnectionError(
                f"{server} cannot be reached: {cause}. Start it, or check the address."
            ) from None
        if answer != self._window.encode():
            raise ConnectionError(
                f"{server} did not take the picture (HTTP {status}). Check that the address is "
                "visdom's, with its base URL, and that it asks for no login."
            )

    def _post(self, body: bytes) -> tuple[int, bytes]:
        with closing(self._connect(self._host, self._port, timeout=TIMEOUT_SECONDS)) as server:
            server.request("POST", f"{self._base}/events", body)
            response = server.getresponse()
            return response.status, response.read(len(self._window) + 1)
