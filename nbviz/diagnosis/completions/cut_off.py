"""Most completions run into the limit on their length."""

from __future__ import annotations

from itertools import compress, count

from nbviz.diagnosis.completions.evidence import curves, end_of, examples, groups_since
from nbviz.diagnosis.evidence import Evidence
from nbviz.diagnosis.finding import Finding

_MOST = 0.5
_UNKNOWN = "It needs to know which were cut off. Pass cut_off= to run.log_completions."
_ADVICE = (
    "If they were on their way to an answer, raise the limit (TRL's max_completion_length). If "
    "they go on after it, check the chat template and the end-of-sequence token."
)


def check(evidence: Evidence) -> Finding | str:
    end = end_of(evidence, curves(evidence).cut_off, _UNKNOWN)
    measured = f"{end.since}, {end.mean:.0%} of a batch's completions have been cut off"
    if end.mean <= _MOST:
        return f"{measured}."
    groups = [one for one in groups_since(evidence, end.first_step) if any(one.cut_off or ())]
    rows = [list(compress(count(), group.cut_off or ())) for group in groups]
    measured += ", so the reward functions have scored unfinished texts."
    chart = end.share_chart("Completions that were cut off")
    return Finding(end.first_step, measured, _ADVICE, chart, examples(groups, rows))
