"""The completions have become nearly the same text: within each group, or whatever the prompt."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from nbviz.core.groups import Group, Text, plain
from nbviz.diagnosis import charts
from nbviz.diagnosis.completions.evidence import (
    curves,
    end_of,
    examples,
    groups_since,
    is_solved,
    spread,
)
from nbviz.diagnosis.evidence import Evidence
from nbviz.diagnosis.finding import Finding, Unchecked
from nbviz.diagnosis.returns import Curve
from nbviz.display import style
from nbviz.plot.sources import SHARE_AXIS

_Pair: TypeAlias = tuple[Text, Text]
_ALIKE, _SAME = 0.9, 0.99
_BRIEF = 12
_MOST_GROUPS, _MOST_ROWS, _FEWEST_PAIRS = 60, 6, 4
_NO_TEXTS = "It needs the texts of several completions."
_ADVICE = (
    "Read them, to see whether this is what you want. For more variety, sample at a higher "
    "temperature, lower the learning rate, or add a KL penalty (TRL's beta)."
)


class _Change(NamedTuple):
    """In likeness, from the start of the training to its end."""

    before: float
    now: float

    @property
    def is_alike(self) -> bool:
        """Texts that were so alike from the start only follow the task's form."""
        return self.now >= (_SAME if self.before >= _ALIKE else _ALIKE)

    def __str__(self) -> str:
        return f"{self.now:.0%}" + (f" (at first {self.before:.0%})" if self.before >= 0 else "")


def check(evidence: Evidence) -> Finding | str:
    end = end_of(evidence, curves(evidence).reward, _NO_TEXTS)
    everything = groups_since(evidence, 0)
    first = spread(everything[: len(everything) // 4], _MOST_GROUPS)
    last = spread(groups_since(evidence, end.first_step), _MOST_GROUPS)[::-1]
    within = _Change(_likeness(_within(first)), _likeness(_within(last)))
    across = _Change(_likeness(_across(first)), _likeness(_across(last)))
    changes = {"to one prompt": within, "to different prompts": across}
    known = [f"{one} for two completions {to}" for to, one in changes.items() if one.now >= 0]
    if not known:
        raise Unchecked(_NO_TEXTS)
    measured = f"{end.since}, the wording in common has been {', and '.join(known)}."
    is_brief = np.median([_phrases(group.completions[0]).total() for group in last]) <= _BRIEF
    are_right_answers = is_brief and is_solved(evidence, last)  # There may be only one.
    if not (across.is_alike or (within.is_alike and not are_right_answers)):
        return measured
    chart = charts.over_training("Wording in common")
    chart.y_limits, chart.y_ticks = SHARE_AXIS
    _over_training(everything).draw(chart, "in a group", style.TRAINING)
    return Finding(end.first_step, measured, _ADVICE, chart, examples(last))


def _over_training(groups: Sequence[Group]) -> Curve:
    """A group of one is compared with the group before it."""
    steps, shares = [], []
    for before, group in pairwise(spread(groups, _MOST_GROUPS)[::-1]):
        pairs = _within([group]) or [(before.completions[0], group.completions[0])]
        steps.append(group.step)
        shares.append(_likeness(pairs, fewest=1))
    return Curve(np.array(steps, dtype=np.float64), np.array(shares))


def _within(groups: Sequence[Group]) -> list[_Pair]:
    return [pair for group in groups for pair in pairwise(group.completions[:_MOST_ROWS])]


def _across(groups: Sequence[Group]) -> list[_Pair]:
    neighbours = ((one, other) for one, other in pairwise(groups) if one.prompt != other.prompt)
    return [(one.completions[0], other.completions[0]) for one, other in neighbours]


def _likeness(pairs: Sequence[_Pair], fewest: int = _FEWEST_PAIRS) -> float:
    """The mean Jaccard index of their runs of three words; NaN with too few pairs."""
    if len(pairs) < fewest:
        return np.nan
    phrases = ((_phrases(one), _phrases(other)) for one, other in pairs)
    return float(np.mean([(one & other).total() / (one | other).total() for one, other in phrases]))


def _phrases(text: Text) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+|\S", plain(text))
    return Counter(tuple(words[start : start + 3]) for start in range(max(len(words) - 2, 1)))
