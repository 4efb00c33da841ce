"""What these checks read: the end of a curve, and groups from the end of the training."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from nbviz.charts.scene import Chart
from nbviz.core.completion_curves import Curves, curves_among
from nbviz.core.groups import Group, plain
from nbviz.diagnosis import charts
from nbviz.diagnosis.evidence import Evidence
from nbviz.diagnosis.finding import Unchecked, number
from nbviz.diagnosis.returns import Curve
from nbviz.display import style
from nbviz.plot.sources import SHARE_AXIS

T = TypeVar("T")
_FEWEST_COMPLETIONS, _FEWEST_POINTS = 16, 3
_END_POINTS = 5
_EXAMPLES, _ROWS = 2, 2
_HEAD, _TAIL = 70, 70


class End(NamedTuple):
    """The last quarter of a curve, or its last few points."""

    curve: Curve
    first_step: float
    mean: float

    @property
    def since(self) -> str:
        return f"Since step {self.first_step:,.0f}"

    def share_chart(self, title: str) -> Chart:
        chart = charts.over_training(title)
        self.curve.draw(chart, "share", style.TRAINING)
        chart.y_limits, chart.y_ticks = SHARE_AXIS
        return chart


def curves(evidence: Evidence) -> Curves:
    """It raises if there is too little to go by."""
    history = evidence.history
    if (found := curves_among(history.metrics)) is None:
        raise Unchecked("The run has no completions.")
    logged = history.completions.totals.completions
    if 0 < logged < _FEWEST_COMPLETIONS:
        raise Unchecked(f"It needs {_FEWEST_COMPLETIONS} completions.")
    if not logged and len(history.metrics[found.reward]) < _FEWEST_POINTS:
        raise Unchecked(f"It needs {_FEWEST_POINTS} logged steps.")
    return found


def end_of(evidence: Evidence, metric: str | None, missing: str) -> End:
    """``missing`` says what is needed, if the run has no such curve."""
    table = evidence.history.metrics.get(metric or "")
    if table is None or not (known := np.isfinite(table["value"])).any():
        raise Unchecked(missing)
    order = np.argsort(table["step"][known], kind="stable")
    curve = Curve(table["step"][known][order], table["value"][known][order])
    first_step = curve.steps[-max(len(order) // 4, min(len(order), _END_POINTS))]
    return End(curve, first_step, float(curve.values[curve.steps >= first_step].mean()))


def groups_since(evidence: Evidence, step: float) -> list[Group]:
    """Of the sample, oldest first."""
    groups = (group for group in evidence.history.completions.sample() if group.step >= step)
    return sorted(groups, key=lambda group: group.number)


def is_solved(evidence: Evidence, groups: Sequence[Group]) -> bool:
    """Whether the reward has risen, and most of these groups have only the best one seen."""
    if not evidence.has_learned:
        return False
    if not groups:
        return True
    best = evidence.history.completions.totals.best
    return sum(min(group.rewards) >= best for group in groups) > len(groups) / 2


def spread(items: Sequence[T], most: int) -> list[T]:
    """At even distances, the last first."""
    places = np.linspace(len(items) - 1, 0, min(len(items), most)).round().astype(int)
    return [items[place] for place in places]


def examples(groups: Sequence[Group], rows: Iterable[Sequence[int]] | None = None) -> list[str]:
    """Lines about a few of the groups. ``rows`` are the completions to choose from in each."""
    rows = [range(len(group.completions)) for group in groups] if rows is None else rows
    lines = []
    for group, chosen in spread(list(zip(groups, rows, strict=True)), _EXAMPLES):
        asked = group.prompt if isinstance(group.prompt, str) else group.prompt[-1:]
        lines.append(f"Step {group.step:,}, prompt {_excerpt(plain(asked))}")
        seen = Counter(
            (number(group.rewards[row]), plain(group.completions[row])) for row in chosen
        )
        for (reward, words), times in seen.most_common(_ROWS):
            repeats = f", {times:,} times" if times > 1 else ""
            lines.append(f"  reward {reward}{repeats}: {_excerpt(words)}")
    return lines


def _excerpt(words: str) -> str:
    """``repr`` spells out what could steer a terminal, or turn the line around."""
    if len(words) <= _HEAD + _TAIL:
        return repr(words)
    return f"{words[:_HEAD]!r} ... {words[-_TAIL:]!r}"
