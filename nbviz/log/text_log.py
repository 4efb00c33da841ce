"""What the text logs share: a limit on their rate, and how they write numbers."""

from __future__ import annotations

from collections.abc import Mapping
from time import perf_counter

from nbviz.core import checks
from nbviz.core.context import AgentContext
from nbviz.core.events import Callback

BURST = 100
"""Lines that may come at once, before the rate applies."""
MOST_METRICS = 12


class TextLog(Callback):
    """Prints when the rate allows. Until then what is due waits, and is merged into one line."""

    def __init__(self, lines_per_second: float) -> None:
        self._gap = 1 / checks.positive("lines_per_second", lines_per_second)
        self._next_free = 0.0  # When the lines so far would be out, at the steady rate.
        self._waiting = 0

    def on_train_begin(self, context: AgentContext) -> None:
        self._next_free = perf_counter()
        self._waiting = 0

    def on_train_end(self, context: AgentContext) -> None:
        self._print(context)

    def _line(self, context: AgentContext, merged: int) -> str:
        """The text for the last ``merged`` things that were due."""
        raise NotImplementedError

    def _due(self, context: AgentContext) -> None:
        self._waiting += 1
        now = perf_counter()
        if self._next_free - now <= (BURST - 1) * self._gap:
            self._next_free = max(self._next_free, now) + self._gap
            self._print(context)

    def _print(self, context: AgentContext) -> None:
        merged, self._waiting = self._waiting, 0
        if merged:
            context.write(self._line(context, merged))


def amount(value: float) -> str:
    """A return or a length, in ten characters at the most.

    >>> [amount(v) for v in (0, -1234.5, 123456.7, 0.00123, 2e9, float("nan"))]
    ['0.00', '-1,234.50', '123,457', '0.00123', '2e+09', 'nan']
    """
    if value == 0 or 0.1 <= abs(value) < 9e6:
        return f"{value:,.{2 if abs(value) < 1e4 else 0}f}"
    return f"{value:.3g}"


def printable(name: str) -> str:
    """A name that cannot break a line or send commands to a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in name)


def named_values(values: Mapping[str, float]) -> list[str]:
    parts = [f"{printable(name)} {values[name]:.4g}" for name in list(values)[:MOST_METRICS]]
    return parts + [f"and {len(values) - len(parts):,} more"] * (len(values) > len(parts))
