"""Which cell an output belongs to. The kernel gives a thread's to whichever is running."""

from __future__ import annotations

import sys
import threading
from collections.abc import Mapping
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from nbviz.display.capture import in_notebook

Header: TypeAlias = Mapping[str, object]
"""Of the kernel's message that ran a cell."""

_cells: WeakKeyDictionary[threading.Thread, str | None] = WeakKeyDictionary()
"""The cell that started each thread, if one did."""
_requests: dict[str, Header] = {}
"""The last run of each such cell. An earlier run has lost its outputs."""


def request() -> Header:
    """That of the cell which started this thread, or else of the running one."""
    cell = _cells.get(threading.current_thread())
    if cell is not None:
        return _requests[cell]
    header: Header = _parent().get("header", {})
    return header


def _parent() -> Any:
    return sys.modules["IPython"].get_ipython().get_parent()


def _cell_id() -> str:
    parent = _parent()
    return str(parent.get("metadata", {}).get("cellId") or parent.get("header", {}).get("msg_id"))


def _before_cell(*_: object) -> None:
    for thread in threading.enumerate():
        _cells.setdefault(thread, None)
    if (cell := _cell_id()) in _requests:
        _requests[cell] = _parent()["header"]


def _after_cell(*_: object) -> None:
    for thread in threading.enumerate():
        if thread not in _cells and thread is not threading.main_thread():
            cell = _cell_id()
            _requests[cell] = _parent().get("header", {})
            _cells[thread] = cell


if in_notebook():  # Now, since a thread's cell may have ended before it makes its first output.
    _events = sys.modules["IPython"].get_ipython().events
    _events.register("pre_run_cell", _before_cell)
    _events.register("post_run_cell", _after_cell)
