"""``check``: a student's function, run on small cases."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

from nbviz.core import checks
from nbviz.core.random_state import isolated, seed_globals
from nbviz.teach import student
from nbviz.teach.exercises.exercise import (
    Answer,
    Case,
    Exercise,
    Function,
    NoAnswer,
    Variation,
    agree,
)
from nbviz.teach.exercises.policy_gradient import POLICY_GRADIENT
from nbviz.teach.exercises.td import Q_LEARNING, SARSA
from nbviz.teach.exercises.value_iteration import VALUE_ITERATION
from nbviz.teach.verdict import Verdict

_KINDS = {
    "q_learning": Q_LEARNING,
    "sarsa": SARSA,
    "value_iteration": VALUE_ITERATION,
    "policy_gradient": POLICY_GRADIENT,
}
_MOST_VARIATIONS = 3


def check(function: Function, kind: str) -> Verdict:
    """Run a student's function on small cases, and say what is wrong with it.

    >>> def update(q, state, action, reward, next_state, terminated, alpha, gamma):
    ...     return reward + (0 if terminated else gamma * q[next_state].max())
    >>> check(update, "q_learning").message.splitlines()[1]
    'It jumps all the way to the target. It should go only a share of the way, alpha.'

    The result shows itself, and has ``passed`` and ``message``. A wrong function gets the smallest
    case that fails, with the numbers worked out. A usual mistake is named only if it explains the
    answers to all the cases. Arguments go by position, and the function may change them.

    Args:
        function: The student's.
        kind: ``"q_learning"`` calls it with ``(q, state, action, reward, next_state, terminated,
            alpha, gamma)``, for the new value of that state and action. ``"sarsa"`` has
            ``next_action`` after ``next_state``. ``"value_iteration"`` calls it with
            ``(v, P, gamma)``, for V after one sweep, which may be in place. ``"policy_gradient"``
            calls it with one episode's ``(log_probs, rewards, gamma)``, for REINFORCE's loss.
    """
    student.check_callable(function)
    checks.choice("kind", kind, _KINDS)
    exercise = _KINDS[kind]
    try:
        student.check_parameters(function, exercise)
        with isolated():
            seed_globals(0)  # A function that draws at random gets the same verdict each time.
            return _judged(function, exercise)
    except NoAnswer as problem:
        return Verdict.of(problem)


def _judged(function: Function, exercise: Exercise) -> Verdict:
    answered = _answered(function, exercise)

    def first_misfit(variations: Sequence[Variation]) -> int | None:
        rule = {**exercise.rule, **{one.part: one.replacement for one in variations}}
        for place, (case, answer) in enumerate(answered):
            if not any(agree(answer, expected) for expected in case.answers(rule)):
                return place
        return None

    misfits = []
    for chosen in _combinations([one for one in exercise.variations if one.is_right]):
        if (misfit := first_misfit(chosen)) is None:
            headline = f"Right: your function passes all {len(answered)} cases of {exercise.title}."
            return Verdict(True, [headline, *(one.remark for one in chosen)])
        misfits.append(misfit)
    # An earlier case fits one of the right ways, and so shows nothing that is wrong.
    case, answer = answered[max(misfits)]

    draws = _answered(function, exercise) != answered
    possible = [one for one in exercise.variations if draws or not one.is_random]
    explaining = (chosen for chosen in _combinations(possible) if first_misfit(chosen) is None)
    mistakes = [one.remark for one in next(explaining, ()) if not one.is_right]
    smallest = ["The smallest case that fails:", *case.given()]
    return Verdict(False, ["Not right yet.", *mistakes], [smallest, case.working(answer)])


def _answered(function: Function, exercise: Exercise) -> list[tuple[Case, Answer]]:
    return [(case, student.answer_of(function, case)) for case in exercise.cases()]


def _combinations(variations: Sequence[Variation]) -> Iterator[Sequence[Variation]]:
    """Those that one function can have together, the fewest first."""
    for count in range(_MOST_VARIATIONS + 1):
        for chosen in combinations(variations, count):
            if len({one.part for one in chosen}) == count:
                yield chosen
