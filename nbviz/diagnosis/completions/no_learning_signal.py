"""In most groups every completion has the same reward, so none has an advantage."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nbviz.core.groups import Group
from nbviz.diagnosis.completions.evidence import curves, end_of, examples, groups_since, is_solved
from nbviz.diagnosis.evidence import Evidence
from nbviz.diagnosis.finding import Finding, number

_MOST, _MOST_WHEN_SOLVED = 0.75, 0.95
_NO_GROUPS = "It needs groups of two or more completions, which are neighbours with one prompt."
_IF_SOLVED = "Use harder prompts, or stop: these have little left to teach."
_OTHERWISE = (
    "If these completions are all bad, use easier prompts, reward partial progress, or sample more "
    "for each prompt. If they are all good, use harder prompts. If they differ in quality, check "
    "the reward functions on them."
)


def check(evidence: Evidence) -> Finding | str:
    end = end_of(evidence, curves(evidence).equal_groups, _NO_GROUPS)
    tied = [group for group in groups_since(evidence, end.first_step) if group.is_tied]
    solved = is_solved(evidence, tied)
    measured = f"{end.since}, {end.mean:.0%} of a batch's groups have had equal rewards"
    if end.mean < (_MOST_WHEN_SOLVED if solved else _MOST):
        return f"{measured}{', mostly the best seen' if solved and tied else ''}."
    measured += f". Such a group has no advantages, and so gives no learning signal.{_usual(tied)}"
    chart = end.share_chart("Groups with equal rewards")
    advice = _IF_SOLVED if solved else _OTHERWISE
    return Finding(end.first_step, measured, advice, chart, examples(tied))


def _usual(tied: Sequence[Group]) -> str:
    rewards = Counter(number(float(np.nanmax(group.rewards))) for group in tied)
    return "".join(f" Their most common reward is {one}." for one, _ in rewards.most_common(1))
