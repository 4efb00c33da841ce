"""Answering a reloaded page that asks what its view has missed. ``comeback.js`` does the asking."""

from __future__ import annotations

import re
import sys
from collections import deque
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

from nbviz.display.viewer import Page

_TARGET = "nbviz.view"
_MOST_FINISHED = 8

_pages: WeakValueDictionary[str, Page] = WeakValueDictionary()
_finished: deque[Page] = deque(maxlen=_MOST_FINISHED)
"""These outlive their runs, for a tab that was closed meanwhile."""


def offer(page: Page) -> str:
    """Let pages ask for a live view. Returns the kernel's id on its server; empty if unknown."""
    _pages[page.id] = page
    return _listen()


def keep(page: Page) -> None:
    """Go on offering a view that has had its last update."""
    if page.id in _pages and page not in _finished:
        _finished.append(page)


@cache
def _listen() -> str:
    shell = sys.modules["IPython"].get_ipython()
    connection_file = shell.config.get("IPKernelApp", {}).get("connection_file", "")
    found = re.search(r"kernel-([\w-]+)\.json$", connection_file)  # As Jupyter's server names it.
    if found is None:
        return ""
    shell.kernel.comm_manager.register_target(_TARGET, _answer)
    return found[1]


def _answer(comm: Any, request: dict[str, Any]) -> None:
    page = _pages.get(str(request["content"]["data"].get("view")))
    comm.close({"messages": page.catch_up()} if page else {})
