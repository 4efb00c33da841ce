"""A JSON text as edits of an earlier one. ``assets/stream.js`` applies them.

Edits are a flat list. A string is new text. Two numbers copy text that the browser has:

- ``skip, length`` from the old text, beginning ``skip`` letters after the last such copy's end;
- ``start, -length`` from the new text, which repeats itself where series share their steps.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, compress, count, zip_longest
from operator import ne
from typing import TypeAlias

Edits: TypeAlias = list[str | int]

_SHORTEST_COPY = 12
"""Letters. A shorter text takes less room than its two numbers would."""
_SHORTEST_REPEAT = 100
"""Letters. Only columns are as long."""


def between(old: Sequence[str], new: Sequence[str]) -> Edits:
    """Both texts are ASCII, and come in parts. Each part is compared with the one in its place."""
    editor = _Editor()
    start = 0
    for before, after in zip_longest(old, new, fillvalue=""):
        if before == after:
            editor.copy(start, after)
        else:
            _edit_part(editor, start, before, after)
        start += len(before)
    return editor.finish()


def _edit_part(editor: _Editor, start: int, old: str, new: str) -> None:
    """Between two quotes lies a column, a name or a few numbers, and each changes by itself."""
    old_pieces, new_pieces = old.split('"'), new.split('"')
    if len(old_pieces) != len(new_pieces):  # Its marks have changed, so none can be paired.
        _write_part(editor, new_pieces)
        return
    letters = [0, *accumulate(map(len, old_pieces))]
    done = 0
    for index in compress(count(), map(ne, old_pieces, new_pieces)):
        place = letters[index] + index
        editor.copy(start + done, old[done:place])
        if not editor.repeat(new_pieces[index]):
            _edit_piece(editor, start + place, old_pieces[index], new_pieces[index])
        done = place + len(old_pieces[index])
    editor.copy(start + done, old[done:])


def _write_part(editor: _Editor, pieces: Sequence[str]) -> None:
    for index, piece in enumerate(pieces):
        editor.write('"' if index else "")
        if not editor.repeat(piece):
            editor.write(piece)


def _edit_piece(editor: _Editor, start: int, old: str, new: str) -> None:
    """A column changes at its end, and may have lost its oldest values."""
    kept = _shared_length(old, new)
    editor.copy(start, new[:kept])
    rest = new[kept:]
    if len(rest) >= _SHORTEST_REPEAT and (found := old.find(rest[: len(rest) // 2], kept)) >= 0:
        slid = _shared_length(old[found:], rest)
        editor.copy(start + found, rest[:slid])
        rest = rest[slid:]
    editor.write(rest)


def _shared_length(one: str, other: str) -> int:
    """Of their common start."""
    return bisect_left(range(len(other)), True, key=lambda i: not one.startswith(other[: i + 1]))


class _Editor:
    """Is told the new text from its start, and joins what it can."""

    def __init__(self) -> None:
        self._edits: Edits = []
        self._length = 0
        self._starts: dict[str, int] = {}
        """Of the long pieces so far, in the new text."""
        self._written: list[str] = []
        self._copied: list[str] = []
        self._copy_start = self._copy_end = self._last_end = 0

    def write(self, text: str) -> None:
        if text:
            self._end_copy()
            self._written.append(text)
            self._length += len(text)

    def copy(self, start: int, text: str) -> None:
        if start != self._copy_end or not self._copied:
            self._end_copy()
            self._copy_start = start
        self._copied.append(text)
        self._copy_end = start + len(text)
        self._length += len(text)

    def repeat(self, piece: str) -> bool:
        """Says whether the piece has come before, and so has been added."""
        if len(piece) < _SHORTEST_REPEAT:
            return False
        start = self._starts.setdefault(piece, self._length)
        if start == self._length:
            return False
        self.finish()
        self._edits += [start, -len(piece)]
        self._length += len(piece)
        return True

    def finish(self) -> Edits:
        self._end_copy()
        self._end_writing()
        return self._edits

    def _end_copy(self) -> None:
        copied, self._copied = self._copied, []
        length = self._copy_end - self._copy_start
        if length < _SHORTEST_COPY:
            self._written += copied
        elif copied:
            self._end_writing()
            self._edits += [self._copy_start - self._last_end, length]
            self._last_end = self._copy_end

    def _end_writing(self) -> None:
        if text := "".join(self._written):
            self._edits.append(text)
        self._written = []
