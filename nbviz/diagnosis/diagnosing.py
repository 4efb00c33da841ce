"""Why a training may not be learning."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from nbviz.core.config import Config
from nbviz.core.history import HasHistory, History
from nbviz.core.internal import internal
from nbviz.core.random_state import isolated
from nbviz.diagnosis import (
    collapse,
    constant_action,
    evaluation_gap,
    no_better_than_random,
    no_reward,
    not_finite,
    observation_scale,
    overfitting,
    report,
    value_mismatch,
)
from nbviz.diagnosis.completions import all_alike, constant_reward, cut_off, no_learning_signal
from nbviz.diagnosis.completions import not_finite as reward_not_finite
from nbviz.diagnosis.evidence import Evidence
from nbviz.diagnosis.finding import Finding, Outcome, Unchecked
from nbviz.envs.api import EnvSource
from nbviz.policies.settings import agent_settings
from nbviz.readers.loading import history_of
from nbviz.run.arguments import runners_of
from nbviz.run.run import Run

if TYPE_CHECKING:
    import pandas as pd

Check: TypeAlias = Callable[[Evidence], Finding | str]

CHECKS: dict[str, Check] = {
    "not_finite": not_finite.check,
    "no_reward": no_reward.check,
    "no_better_than_random": no_better_than_random.check,
    "constant_action": constant_action.check,
    "observation_scale": observation_scale.check,
    "overfitting": overfitting.check,
    "collapse": collapse.check,
    "value_mismatch": value_mismatch.check,
    "evaluation_gap": evaluation_gap.check,
}
"""The most basic cause first. Each returns a finding, or what it measured without one."""
COMPLETION_CHECKS: dict[str, Check] = {
    "not_finite": reward_not_finite.check,
    "cut_off": cut_off.check,
    "constant_reward": constant_reward.check,
    "all_alike": all_alike.check,
    "no_learning_signal": no_learning_signal.check,
    "collapse": collapse.check,
}
"""The same for a language model."""


class Diagnosis:
    """What :func:`diagnose` found. It shows itself in a cell, and prints as text."""

    def __init__(self, name: str | None, outcomes: Sequence[Outcome]) -> None:
        self._name, self._outcomes = name, outcomes

    @property
    def findings(self) -> pd.DataFrame:
        """A row for each finding, the most basic cause first: ``kind``, ``step``, ``message``."""
        import pandas as pd

        rows = [
            (kind, int(np.nan_to_num(found.step)), _message(found))
            for kind, found, *_ in self._outcomes
            if found
        ]
        return pd.DataFrame(rows, columns=["kind", "step", "message"]).astype({"step": "int64"})

    def __repr__(self) -> str:
        return report.as_text(self._name, self._outcomes)

    def _repr_html_(self) -> str:
        return report.as_html(self._name, self._outcomes)

    def _mime_(self) -> tuple[str, str]:
        """For marimo, which would put HTML with scripts in a frame that is too low for it."""
        return "text/html", report.as_html(self._name, self._outcomes, scripts=False)


def diagnose(
    source: HasHistory | History | str | os.PathLike[str], *, env: EnvSource | None = None
) -> Diagnosis:
    """Look for the usual reasons that an agent does not learn, and show the evidence.

    >>> from nbviz import agents, train
    >>> run = train(agents.QLearning("FrozenLake8x8-v1", seed=0), total_steps=300, show=False)
    >>> diagnose(run).findings["kind"][0]
    'no_reward'

    The result also lists what was checked, and what could not be. No finding does not mean that
    the run is sound. It has ``findings``, a table of ``kind``, ``step`` and ``message``.

    Args:
        source: A run, its history, its folder, or any log that :func:`load` reads.
        env: An id, a factory or an env like the run's, to play random actions on a copy of. By
            default the run's own, if this process has it or its folder describes it.
    """
    if (history := history_of(source)) is None:
        raise TypeError(
            f"diagnose takes one Run, History, run folder or log, not {source!r:.60}. "
            "For an agent, pass what nbviz.train(agent, ...) returns."
        )
    train = internal(source).train if isinstance(source, Run) else None
    agent = _evaluated_agent(source) if isinstance(source, Run) else {}
    with isolated(), np.errstate(all="ignore"), ExitStack() as cleanup:
        evidence = Evidence(history, env, train, agent, cleanup)
        outcomes = [_outcome(kind, check, evidence) for kind, check in _checks(evidence).items()]
    return Diagnosis(internal(history).name, outcomes)


def _evaluated_agent(run: Run) -> Config:
    """Its settings, which only ``train`` and a library's callback put in the config."""
    state = internal(run)
    if "algorithm" in state.history.config:
        return {}
    runners = runners_of(state.arguments.get("evaluator")).values()
    agents = (runner.model for runner in runners if runner.policy_env is not None)
    return next(map(agent_settings, agents), {})


def _message(found: Finding) -> str:
    return "\n".join([f"{found.measured} Try: {found.advice}", *found.examples])


def _checks(evidence: Evidence) -> dict[str, Check]:
    if not evidence.has_completions:
        return CHECKS
    return COMPLETION_CHECKS | CHECKS if len(evidence.history.episodes) else COMPLETION_CHECKS


def _outcome(kind: str, check: Check, evidence: Evidence) -> Outcome:
    try:
        found = check(evidence)
    except Unchecked as reason:
        return Outcome(kind, note=str(reason), checked=False)
    return Outcome(kind, note=found) if isinstance(found, str) else Outcome(kind, found)
