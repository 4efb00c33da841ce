"""What else acts on a cell's outputs: an ``Output`` widget that captures them, and clearing."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING
from weakref import WeakMethod

if TYPE_CHECKING:
    from ipywidgets import Output

_listeners: list[WeakMethod[Callable[[], None]]] = []


def in_notebook() -> bool:
    """Whether this is a Jupyter kernel, as opposed to a script or IPython in a terminal."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and getattr(ipython.get_ipython(), "kernel", None) is not None


def running_cell() -> str | None:
    """Tells one run of a cell, or one call of a widget's handler, from every other."""
    if not in_notebook():
        return None
    request = sys.modules["IPython"].get_ipython().get_parent()
    return str(request.get("header", {}).get("msg_id"))


def capturing_outputs() -> list[Output]:
    """The ``Output`` widgets whose ``with`` block is under way, as in ``interact``."""
    ipywidgets = sys.modules.get("ipywidgets")
    cell = running_cell()
    if ipywidgets is None or cell is None:
        return []
    # ipywidgets 8 has no public list of its widgets.
    known = getattr(ipywidgets.widgets.widget, "_instances", None)
    widgets = list((ipywidgets.Widget.widgets if known is None else known).values())
    return [one for one in widgets if isinstance(one, ipywidgets.Output) and one.msg_id == cell]


def after_clearing(method: Callable[[], None]) -> None:
    """Call a bound method after each ``clear_output``, until ``forget`` or its object goes."""
    publisher = sys.modules["IPython"].get_ipython().display_pub
    # The publisher's hooks would be tidier, but older kernels do not call them for this message.
    if not isinstance(publisher.clear_output, _Clearing):
        publisher.clear_output = _Clearing(publisher.clear_output)
    _listeners.append(WeakMethod(method))


def forget(method: Callable[[], None]) -> None:
    _listeners[:] = [known for known in _listeners if known() not in (None, method)]


class _Clearing:
    def __init__(self, clear: Callable[..., None]) -> None:
        self._clear = clear

    def __call__(self, *arguments: object, **named: object) -> None:
        self._clear(*arguments, **named)
        for listener in filter(None, [known() for known in _listeners]):
            listener()
