"""What a student is told about their function."""

from __future__ import annotations

import html
from collections.abc import Sequence

from nbviz.display import style
from nbviz.teach.exercises.exercise import NoAnswer


class Verdict:
    """It shows itself in a cell, prints as text, and is true if the function passed.

    Attributes:
        passed: Whether the function is right.
        message: All that it shows, as text.
    """

    def __init__(
        self, passed: bool, remarks: Sequence[str], blocks: Sequence[Sequence[str]] = ()
    ) -> None:
        """The first remark is the headline. Blocks are lines of numbers."""
        self.passed = passed
        self._remarks = remarks
        self._blocks = ["\n".join(lines) for lines in blocks if lines]
        self.message = "\n\n".join(["\n".join(remarks), *self._blocks])

    @classmethod
    def of(cls, problem: NoAnswer) -> Verdict:
        return cls(False, [str(problem)], problem.blocks)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.message

    def _repr_html_(self) -> str:
        color = style.GREEN if self.passed else style.ORANGE
        headline, *remarks = map(html.escape, self._remarks)
        parts = [f"<div><b>{headline}</b></div>"]
        parts += [f'<div style="margin-top:.4em">{remark}</div>' for remark in remarks]
        parts += [
            f'<pre style="margin:.8em 0 0;white-space:pre-wrap">{html.escape(block)}</pre>'
            for block in self._blocks
        ]
        # The classes keep Jupyter from typesetting what lies between two dollar signs.
        return (
            '<div class="nbviz-verdict tex2jax_ignore mathjax_ignore" '
            f'style="border-left:4px solid {color};padding:.4em .9em">{"".join(parts)}</div>'
        )
