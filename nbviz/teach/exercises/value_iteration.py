"""One sweep of value iteration."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from typing import TypeAlias

import numpy as np

from nbviz.teach.exercises import targets
from nbviz.teach.exercises.exercise import (
    Answer,
    Exercise,
    Function,
    Parts,
    Variation,
    agree,
    listed,
    number,
    numbers_in,
)

Outcomes: TypeAlias = list[tuple[float, int, float, bool]]
"""Of one action: each has a probability, a next state, a reward, and whether it terminates."""

_CHANCES = [[1.0], [0.75, 0.25], [0.1, 0.8, 0.1]]
_RULE: Parts = {
    **targets.RULE,
    # Of an outcome's reward, and of what comes after it.
    "weights": lambda probability, outcomes: (probability, probability),
    "ahead": lambda state, next_state: next_state,
    "counted": lambda outcomes: outcomes,
    "best": max,
    "new": lambda old, best: best,
    "at_end": lambda old, new: new,
    "orders": lambda states: [None],
    "start": list,
}


@dataclass(frozen=True)
class Sweep:
    """As in FrozenLake, a terminal state leads only to itself, and every step into it ends."""

    v: list[float]
    model: dict[int, dict[int, Outcomes]]
    gamma: float

    def ask(self, function: Function) -> Answer:
        result = function(np.array(self.v), copy.deepcopy(self.model), self.gamma)
        if isinstance(result, Mapping) and set(result) == set(self.model):
            result = [result[state] for state in self.model]
        return numbers_in(result, len(self.v), "the new v, with one number for each state")

    def answers(self, rule: Parts) -> Iterator[Answer]:
        for order in rule["orders"](self.model):
            new = rule["start"](self.v)
            known = self.v if order is None else new
            for state in order or self.model:
                new[state] = self._backup(state, known, rule)
            yield new

    def given(self) -> list[str]:
        lines = [f"v = {listed(self.v)}, gamma = {number(self.gamma)}"]
        for state, actions in self.model.items():
            lines += [f"P[{state}][{action}] = {outcomes}" for action, outcomes in actions.items()]
        return lines

    def working(self, answer: Answer) -> list[str]:
        [right] = self.answers(_RULE)
        state = self._most_wrong(answer, right)
        lines = [f"In state {state}:"]
        for action, outcomes in self.model[state].items():
            terms = [
                f"{number(chance)} × ({targets.written(reward, self.gamma, self.v[to], ends)})"
                for chance, to, reward, ends in outcomes
            ]
            worth = number(self._worth(state, action, self.v, _RULE))
            lines.append(f"  action {action} is worth {' + '.join(terms)} = {worth}")
        return [
            *lines,
            f"So v[{state}] should become {number(right[state])}.",
            f"The whole new v should be {listed(right)}.",
            f"Your function returns {listed(answer)}.",
        ]

    def _most_wrong(self, answer: Answer, right: Answer) -> int:
        """If it can, a state that is wrong for a sweep in place too."""
        in_place = list(self.answers({**_RULE, "orders": permutations}))
        wrong = [state for state in self.model if not agree([answer[state]], [right[state]])]
        return min(wrong, key=lambda at: any(agree([answer[at]], [v[at]]) for v in in_place))

    def _backup(self, state: int, known: Sequence[float], rule: Parts) -> float:
        worths = [self._worth(state, action, known, rule) for action in self.model[state]]
        new = rule["new"](known[state], rule["best"](worths))
        is_terminal = self.model[state][0] == _ending(state)
        return float(rule["at_end"](known[state], new) if is_terminal else new)

    def _worth(self, state: int, action: int, known: Sequence[float], rule: Parts) -> float:
        outcomes = self.model[state][action]
        total = 0.0
        for probability, next_state, reward, terminated in rule["counted"](outcomes):
            of_reward, of_future = rule["weights"](probability, outcomes)
            earned = rule["reward"](reward, terminated)
            future = rule["goes_on"](terminated) * known[rule["ahead"](state, next_state)]
            total += rule["target"](of_reward * earned, self.gamma, of_future * future)
        return total


def _ending(state: int) -> Outcomes:
    return [(1.0, state, 0.0, True)]


def _drawn(rng: np.random.Generator, states: int, actions: int) -> Sweep:
    terminal = int(rng.integers(states + 1))  # One past the last is none.

    def outcomes(state: int) -> Outcomes:
        if state == terminal:
            return _ending(state)
        chances = _CHANCES[rng.integers(len(_CHANCES))]
        next_states = rng.integers(states, size=len(chances)).tolist()
        rewards = rng.choice([-10, -1, -0.5, 0, 1, 2.5], len(chances)).tolist()
        ends = [next_state == terminal for next_state in next_states]
        return list(zip(chances, next_states, rewards, ends, strict=True))

    model = {
        state: {action: outcomes(state) for action in range(actions)} for state in range(states)
    }
    v = (rng.integers(-12, 13, states) / rng.choice([2, 20])).tolist()
    return Sweep(v, model, float(rng.choice([0, 0.5, 0.9, 0.99, 1])))


@cache
def _cases() -> list[Sweep]:
    stay = [(1.0, 0, 1.0, False)]
    end = {0: _ending(1), 1: _ending(1)}
    cases = [
        Sweep([4.0], {0: {0: stay, 1: [(1.0, 0, 2.0, False)]}}, 0.9),
        Sweep([-4.0], {0: {0: stay, 1: [(1.0, 0, -1.0, False)]}}, 0.9),
        Sweep([0.0, 4.0], {0: {0: stay, 1: [(1.0, 1, 2.0, True)]}, 1: end}, 0.9),
        Sweep(
            [4.0, 0.0], {0: {0: stay, 1: [(0.8, 1, 10.0, True), (0.2, 0, 0.0, False)]}, 1: end}, 0.5
        ),
    ]
    rng = np.random.default_rng(0)
    for states, actions in [(2, 2), (2, 3), (3, 2), (3, 4), (4, 3), (4, 4)]:
        cases += [_drawn(rng, states, actions) for _ in range(7)]
    return cases


VALUE_ITERATION = Exercise(
    "value iteration",
    ("v", "P", "gamma"),
    _cases,
    _RULE,
    [
        *targets.MISTAKES,
        *targets.OF_THE_MAXIMUM,
        Variation(
            "ahead",
            lambda state, next_state: state,
            targets.WRONG_STATE,
        ),
        Variation(
            "start",
            lambda v: [0.0] * len(v),
            "It looks ahead in its new table, which starts empty. The values so far are in v.",
        ),
        Variation(
            "weights",
            lambda probability, outcomes: (probability, 1),
            "It weighs only an outcome's reward by its probability, and not what comes after it.",
        ),
        Variation(
            "weights",
            lambda probability, outcomes: (1, probability),
            "It weighs only what comes after an outcome by its probability, and not its reward.",
        ),
        Variation(
            "weights",
            lambda probability, outcomes: (1, 1),
            "It does not weigh an action's outcomes by their probabilities.",
        ),
        Variation(
            "weights",
            lambda probability, outcomes: (1 / len(outcomes),) * 2,
            "It weighs an action's outcomes alike, and not by their probabilities.",
        ),
        Variation(
            "counted",
            lambda outcomes: outcomes[:1],
            "It counts only an action's first outcome. An action may have several.",
        ),
        Variation(
            "counted",
            lambda outcomes: outcomes[-1:],
            "It counts only an action's last outcome, where it should add them all up.",
        ),
        Variation(
            "new",
            lambda old, best: best - old,
            "It returns the update, the change alone, in place of the new value.",
        ),
        Variation(
            "new",
            lambda old, best: best + old,
            "It adds the new value to the old one, which it should replace.",
        ),
        Variation(
            "new",
            lambda old, best: old,
            "It returns the old values, unchanged.",
        ),
        Variation(
            "new",
            max,
            "It never lets a value fall. The old value is no candidate for the best.",
        ),
        Variation(
            "orders",
            permutations,
            "It sweeps in place: a state sees the new values of those before it. That reaches the "
            "same solution, though single sweeps differ from those that read only old values.",
            is_right=True,
        ),
        Variation(
            "at_end",
            lambda old, new: old,
            "It skips the states in which the episode is over. That is right, since nothing reads "
            "their values.",
            is_right=True,
        ),
        # Alone it changes nothing. It is there to explain a function that has a mistake too.
        Variation("at_end", lambda old, new: 0, "", is_right=True),
    ],
)
