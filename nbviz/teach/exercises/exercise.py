"""What every kind of exercise has."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from nbviz.core.numbers import to_numpy

Answer: TypeAlias = Sequence[float]
Function: TypeAlias = Callable[..., Any]
Parts: TypeAlias = Mapping[str, Function]
"""The parts of a rule, by name. A variation replaces one of them."""


class NoAnswer(Exception):
    """A student's function gave nothing that can be judged. The text is for the student.

    Attributes:
        blocks: Lines of code or of numbers, to show under the text.
    """

    def __init__(self, text: str, *blocks: Sequence[str]) -> None:
        super().__init__(text)
        self.blocks = list(blocks)


class Case(Protocol):
    """One small problem."""

    def ask(self, function: Function) -> Answer:
        """Call it on new objects, which it may change. This may raise ``NoAnswer``."""

    def answers(self, rule: Parts) -> Iterable[Answer]:
        """All that a function which follows this rule may give."""

    def given(self) -> list[str]:
        """The arguments, as lines to read."""

    def working(self, answer: Answer) -> list[str]:
        """The right numbers worked out, and this wrong answer. Never code or a formula."""


class Variation(NamedTuple):
    """Another way in which people write one part of a rule: a mistake, unless ``is_right``.

    One that ``is_random`` is put down only to a function whose answers change from call to call.
    """

    part: str
    replacement: Function
    remark: str
    is_right: bool = False
    is_random: bool = False


class Exercise(NamedTuple):
    """``cases`` gives the same ones each time, the smallest first."""

    title: str
    parameters: tuple[str, ...]
    cases: Callable[[], Sequence[Case]]
    rule: Parts
    variations: Sequence[Variation]


def agree(first: Answer, second: Answer) -> bool:
    """To within what float32 loses."""
    pairs = zip(first, second, strict=True)
    return all(math.isclose(one, other, rel_tol=1e-5, abs_tol=1e-5) for one, other in pairs)


def numbers_in(result: object, count: int, wanted: str) -> list[float]:
    """From a number, or a list, array or tensor of ``count`` of them."""
    try:
        array = to_numpy(result)
        fits = array.size == count and array.dtype.kind not in "US"
        numbers = [float(item) for item in array.ravel().tolist()] if fits else None
    except (TypeError, ValueError):
        numbers = None
    if numbers is None:
        raise NoAnswer(f"Your function returns {_described(result)}. It should return {wanted}.")
    return numbers


def _described(result: object) -> str:
    kind = type(result).__name__
    if shape := tuple(getattr(result, "shape", ())):
        return f"an array of shape {shape}"
    if isinstance(result, list | tuple | dict):
        return f"a {kind} of {len(result)}"
    return f"the {kind} {result!r:.40}"


def number(value: float) -> str:
    """With enough digits to tell apart any two that do not ``agree``.

    >>> number(0.1 + 0.2), number(-2.0), number(-0.0)
    ('0.3', '-2', '0')
    """
    return f"{round(value, 6) + 0.0:.7g}"


def term(value: float) -> str:
    """A number within a sum or a product."""
    return f"({number(value)})" if value < 0 else number(value)


def listed(values: Iterable[float]) -> str:
    return f"[{', '.join(map(number, values))}]"
