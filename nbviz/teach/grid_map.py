"""Reading a grid's map and the rewards of its letters."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping, Set

from nbviz.agents.common import finite
from nbviz.core.text import plural

START, FREE, WALL = "S", ".", "#"
_USUAL_REWARDS = {"G": 1.0, "X": -1.0}
_MOST_CELLS = 2_500


def read_rewards(given: Mapping[str, float] | None) -> dict[str, float]:
    """The reward of each letter that ends an episode."""
    if given is None:
        return dict(_USUAL_REWARDS)
    if not isinstance(given, Mapping):
        raise TypeError(f'rewards must be a dict such as {{"G": 10, "X": -5}}, not {given!r:.60}.')
    for letter in given:
        is_letter = isinstance(letter, str) and len(letter) == 1 and letter.isalnum()
        if not is_letter or letter == START:
            raise ValueError(
                f"rewards has the key {letter!r:.60}. Each key must be a letter or digit of the "
                "map that ends an episode, and not S. For the other cells, set step_reward."
            )
    own = {letter: finite(f"rewards[{letter!r}]", reward) for letter, reward in given.items()}
    return _USUAL_REWARDS | own


def read_rows(given: str | Iterable[str], endings: Iterable[str]) -> tuple[str, ...]:
    """The map's rows. ``endings`` are the letters that it may use beside S, . and #."""
    rows = _split(given)
    if (cells := sum(map(len, rows))) > _MOST_CELLS:
        raise ValueError(f"A Grid has at most {_MOST_CELLS:,} cells, and this map has {cells:,}.")
    known = [START, FREE, WALL, *endings]
    for row, letters in enumerate(rows):
        for column, letter in enumerate(letters):
            if letter not in known:
                raise ValueError(
                    f"The map has {letter!r} at {_place(row, column)}. {_fix(letter, known)}"
                )
    width = len(rows[0]) if rows else 0
    for row, letters in enumerate(rows):
        if len(letters) != width:
            fault = "lacks a cell" if len(letters) < width else "has a cell too many"
            raise ValueError(
                f"The map {fault} at {_place(row, min(len(letters), width))}: that row has "
                f"{plural(len(letters), 'cell')}, and the first has {width}. Make them equally "
                "long, with # for walls."
            )
    if not any(START in letters for letters in rows):
        raise ValueError('The map has no start. Write S in one of its cells, as in ["S.G"].')
    return rows


def _split(given: str | Iterable[str]) -> tuple[str, ...]:
    if isinstance(given, str):
        given = inspect.cleandoc(given.strip()).splitlines()
    misfit = TypeError(f'The map must be text, or rows such as ["S.", ".G"], not {given!r:.60}.')
    if isinstance(given, Set | Mapping):
        raise misfit
    try:
        return tuple("".join(row).rstrip() for row in given)
    except TypeError:
        raise misfit from None


def _place(row: int, column: int) -> str:
    return f"row {row}, column {column} (counting from 0)"


def _fix(letter: str, known: list[str]) -> str:
    if letter == "\ufeff":
        return 'That is a byte order mark. Read the file with encoding="utf-8-sig".'
    if letter.isspace():
        return "Write . for a free cell, and no space between cells."
    if letter.isalnum():
        return f"Use one of {' '.join(known)}, or make it an ending with rewards={{{letter!r}: 1}}."
    return f"Use one of {' '.join(known)}."
