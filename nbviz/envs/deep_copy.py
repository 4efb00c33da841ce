"""``copy.deepcopy``, mended for what envs hold: code, modules, locks, figures and fonts."""

from __future__ import annotations

import copy
import pickle
import sys
import threading
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

import gymnasium as gym

from nbviz.envs.copier import Copier, Memo

T = TypeVar("T")

_NEW_LOCK = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_PLAIN = frozenset({int, float, str, bool})
_LARGE = 32 * 2**20
_NUMBER = "_nbviz_pyplot_number"


class Survey(pickle.Pickler):
    """Walks an object as ``deepcopy`` would, without building anything.

    A failed ``deepcopy`` leaves half-built objects, whose finalisers print errors or free what the
    original still uses. So what cannot be copied is found here first.

    Attributes:
        bytes: Roughly what a copy takes.
        code: The functions and classes that it holds.
        fonts: pygame's, which cannot be copied and do not change.
    """

    def __init__(self, memo: Memo) -> None:
        super().__init__(self, protocol=5, buffer_callback=lambda data: self.write(data.raw()))
        self._known = memo
        self._figure = getattr(sys.modules.get("matplotlib.figure"), "Figure", ())
        self.code: dict[int, FunctionType | type] = {}
        self.figures: dict[int, Any] = {}
        self.fonts: list[object] = []
        self.bytes = 0

    def write(self, data: Any) -> None:
        self.bytes += len(data)

    def persistent_id(self, thing: Any) -> int | None:
        kind = type(thing)
        if kind in _PLAIN:  # Nearly all of an env's data, so it skips the checks below.
            return None
        if kind is FunctionType or isinstance(thing, type):
            self.code[id(thing)] = thing
        elif id(thing) in self._known:
            pass
        elif kind in _NEW_LOCK:
            self._known[id(thing)] = _NEW_LOCK[kind]()
        elif isinstance(thing, ModuleType):
            self._known[id(thing)] = thing
        elif kind.__name__ == "Clock" and kind.__module__.startswith("pygame"):
            self._known[id(thing)] = None  # Envs make a new one when they find none.
        elif kind.__name__ == "Font" and kind.__module__.startswith("pygame"):
            self._known[id(thing)] = thing
            self.fonts.append(thing)
        elif kind.__name__ == "UninitializedBuffer":  # torch refuses to copy a lazy module's.
            self._known[id(thing)] = kind(device=thing.device, dtype=thing.dtype)
        elif kind.__name__ == "Tensor" and getattr(thing, "grad_fn", None):  # Nor one in a graph.
            self._known[id(thing)] = thing.detach().clone()
        elif hasattr(kind, "__deepcopy__"):
            size = getattr(thing, "nbytes", 0)
            self.bytes += size if isinstance(size, int) else 0
        else:
            self._note(thing)
            return None
        return 0

    def reducer_override(self, thing: object) -> Any:
        if type(thing) is MethodType:  # pickle would look it up by name, and deepcopy does not.
            return tuple, ((thing.__func__, thing.__self__),)
        return NotImplemented

    def _note(self, thing: object) -> None:
        if isinstance(thing, self._figure):
            self.figures[id(thing)] = thing
        elif isinstance(thing, gym.Space):
            _ = thing.np_random  # Else each copy would seed one of its own.


class EnvCodeCopier(Copier):
    """For the variables of an env's code. No replay buffer is among them, so it shares less."""

    _long = 10_000

    def __init__(self, memo: Memo | None = None) -> None:
        super().__init__(memo, large=_LARGE, read_only=True)
        self._room = 2 * _LARGE

    def _foreign(self, thing: Any, kind: type) -> Any:
        artist = getattr(sys.modules.get("matplotlib.artist"), "Artist", ())
        if issubclass(kind, artist) and obstacle(thing, self.memo) is None:
            return deep_copy(thing, Copier(self.memo))
        return super()._foreign(thing, kind)


def obstacle(value: object, memo: Memo) -> str | None:
    """Why this cannot be copied, if it cannot."""
    try:
        Survey(dict(memo)).dump(value)
    except Exception as error:  # An object's own __reduce__ may refuse in any way.
        return str(error)
    return None


def holds_font(value: object, memo: Memo) -> bool:
    survey = Survey(dict(memo))
    survey.dump(value)
    return bool(survey.fonts)


def deep_copy(value: T, copier: Copier | None = None) -> T:
    """All of its state by value. ``copier`` has the memo, and copies the code that it holds."""
    copier = copier or EnvCodeCopier()
    survey = Survey(copier.memo)
    survey.dump(value)
    for code in survey.code.values():
        copier.start(code)
    copied = copy.deepcopy(value, copier.memo)
    copier.finish()
    for figure in survey.figures.values():
        _give_canvas(copier.memo[id(figure)], figure)
    return copied


def _give_canvas(figure: Any, source: Any) -> None:
    """matplotlib copies a figure with no canvas. One of pyplot's is the sandbox's current one."""
    from matplotlib._pylab_helpers import Gcf
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    manager = source.canvas.manager
    number = manager.num if manager else getattr(source, _NUMBER, None)
    if number is None:
        FigureCanvasAgg(figure)
    else:
        setattr(figure, _NUMBER, number)
        Gcf._set_new_active_manager(FigureCanvasAgg.new_manager(figure, number))  # noqa: SLF001
