"""Calling a student's function, and telling them why it gave no answer."""

from __future__ import annotations

import inspect
import traceback
from functools import partial
from pathlib import Path
from typing import Any

from nbviz.teach.exercises.exercise import Answer, Case, Exercise, Function, NoAnswer
from nbviz.teach.exercises.td import Q_LEARNING, SARSA

_MOST_FRAMES = 3
_LIBRARIES = {"site-packages", "dist-packages"}
_GAP = (
    "Your function still has a gap, or returns nothing. Fill the gap in, return the result, and "
    "run the cell again."
)


def check_callable(function: object) -> None:
    if not callable(function):
        raise TypeError(
            f"The first argument must be your function, not {function!r:.60}. Give its name "
            "alone, with no quotes and no brackets after it."
        )


def check_parameters(function: Function, exercise: Exercise) -> None:
    signature = inspect.signature(function)
    try:
        signature.bind(*exercise.parameters)
    except TypeError:
        words = (
            f"Your function takes {signature}, and for {exercise.title} it is called with these "
            f"{len(exercise.parameters)}, in this order: {', '.join(exercise.parameters)}."
        )
        if exercise is Q_LEARNING and "next_action" in signature.parameters:
            words += f" Only {SARSA.title} needs the next action."
        raise NoAnswer(words) from None


def answer_of(function: Function, case: Case) -> Answer:
    """It raises ``NoAnswer`` for whatever the function does wrong, but for a wrong number."""
    try:
        return case.ask(partial(_call, function))
    except NoAnswer as problem:
        if str(problem) != _GAP:
            problem.blocks.append(["It was called with:", *case.given()])
        raise


def _call(function: Function, table: Any, *others: object) -> object:
    before = table.tolist()
    try:
        result = function(table, *others)
    except (Exception, SystemExit) as error:
        raise NoAnswer(_GAP) if _is_of_a_gap(error) else _raised(error) from None
    if result is None and table.tolist() != before:
        raise NoAnswer("Your function changes its table, but returns nothing. Return the result.")
    parts = result if isinstance(result, list) else [result]
    if result is None or any(part is Ellipsis for part in parts):
        raise NoAnswer(_GAP)
    return result


def _is_of_a_gap(error: BaseException) -> bool:
    """What is given ``...`` to compute with names its type. So does any complaint of an index."""
    names_it = "ellipsis" in str(error) and not isinstance(error, IndexError)
    return names_it or isinstance(error, NotImplementedError)


def _raised(error: BaseException) -> NoAnswer:
    """With the student's own lines, and none of nbviz or of a library."""
    _, *frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not _LIBRARIES & set(Path(frame.filename).parts)]
    lines = [
        f"In {frame.name}, line {frame.lineno}: {frame.line}".removesuffix(": ")
        for frame in own[-_MOST_FRAMES:]
    ]
    told = f"Your function raised {type(error).__name__}: {error}"
    return NoAnswer(told.removesuffix(": "), lines)
