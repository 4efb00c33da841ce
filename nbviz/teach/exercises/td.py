"""One update of Q-learning or of SARSA."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from nbviz.teach.exercises import targets
from nbviz.teach.exercises.exercise import (
    Answer,
    Exercise,
    Function,
    Parts,
    Variation,
    listed,
    number,
    numbers_in,
    term,
)

_MOST_ROWS = 5
"""Of a table that is shown whole."""


@dataclass(frozen=True)
class Update:
    """A table and a transition. ``next_action`` is SARSA's, and ``None`` for Q-learning."""

    q: list[list[float]]
    state: int
    action: int
    reward: float
    next_state: int
    next_action: int | None
    terminated: bool
    alpha: float
    gamma: float

    @property
    def old(self) -> float:
        return self.q[self.state][self.action]

    @property
    def next_values(self) -> list[float]:
        return self.q[self.next_state]

    @property
    def future(self) -> float:
        if self.next_action is None:
            return max(self.next_values)
        return self.next_values[self.next_action]

    def ask(self, function: Function) -> Answer:
        transition = [self.state, self.action, self.reward, self.next_state]
        if self.next_action is not None:
            transition.append(self.next_action)
        result = function(np.array(self.q), *transition, self.terminated, self.alpha, self.gamma)
        return numbers_in(result, 1, "one number, the new value of q[state, action]")

    def answers(self, rule: Parts) -> Iterator[Answer]:
        alpha, gamma = rule["rates"](self.alpha, self.gamma)
        reward = rule["reward"](self.reward, self.terminated)
        for values in rule["choices"](self):
            future = rule["goes_on"](self.terminated) * rule["best"](values)
            target = rule["target"](reward, gamma, future)
            new = rule["move"](self.old, target, alpha)
            yield [rule["at_end"](self.old, target, new) if self.terminated else new]

    def given(self) -> list[str]:
        step = f"state = {self.state}, action = {self.action}, reward = {number(self.reward)}"
        step += f", next_state = {self.next_state}"
        if self.next_action is not None:
            step += f", next_action = {self.next_action}"
        table = f"q = [{', '.join(map(listed, self.q))}]"
        if len(self.q) > _MOST_ROWS:
            states = sorted({self.state, self.next_state})
            table = ", ".join(f"q[{state}] = {listed(self.q[state])}" for state in states)
        return [
            table,
            f"{step}, terminated = {self.terminated}",
            f"alpha = {number(self.alpha)}, gamma = {number(self.gamma)}",
        ]

    def working(self, answer: Answer) -> list[str]:
        target = self.reward + (0 if self.terminated else self.gamma * self.future)
        new = self.old + self.alpha * (target - self.old)
        if self.terminated:
            ahead = "The episode ends with this step."
        elif self.next_action is None:
            ahead = f"The best that state {self.next_state} offers is {number(self.future)}."
        else:
            ahead = f"The next action is worth {number(self.future)} in state {self.next_state}."
        added = targets.written(self.reward, self.gamma, self.future, self.terminated)
        moved = f"{number(self.old)} + {number(self.alpha)} × ({number(target)} − {term(self.old)})"
        return [
            ahead,
            f"The target is {added} = {number(target)}.",
            f"q[{self.state}, {self.action}] should become {moved} = {number(new)}.",
            f"Your function returns {number(answer[0])}.",
        ]


@cache
def _sarsa_cases() -> list[Update]:
    smallest = Update([[2.0, 3.0], [1.0, 4.0]], 0, 0, 1.0, 1, 0, False, 0.5, 0.9)
    cases = [
        smallest,
        replace(smallest, terminated=True),
        replace(smallest, next_action=1),
        replace(smallest, q=[[2.0, 3.0], [-1.0, -4.0]]),
        replace(smallest, alpha=0.1),
        replace(smallest, q=[[0.0, 0.0], [0.0, 0.0]], reward=0.0),
    ]
    rng = np.random.default_rng(0)
    for states, actions in [(2, 2), (2, 3), (3, 2), (3, 4), (5, 4)]:
        for _ in range(30):  # So many that a function which explores one time in ten is caught.
            case = Update(
                q=(rng.integers(-12, 13, (states, actions)) / rng.choice([2, 20])).tolist(),
                state=int(rng.integers(states)),
                action=int(rng.integers(actions)),
                reward=float(rng.choice([-100, -1, -0.5, 0, 1, 2.5])),
                next_state=int(rng.integers(states)),
                next_action=int(rng.integers(actions)),
                terminated=bool(rng.random() < 0.25),
                alpha=float(rng.choice([0.1, 0.25, 0.7, 1])),
                gamma=float(rng.choice([0, 0.5, 0.9, 0.99, 1])),
            )
            cases.append(case)
    return cases


def _q_learning_cases() -> list[Update]:
    return [replace(case, next_action=None) for case in _sarsa_cases()]


# A rule takes the ``best`` of some values. Of several ``choices`` of those, any will do.
_RULE: Parts = {
    **targets.RULE,
    "rates": lambda alpha, gamma: (alpha, gamma),
    "best": max,
    "move": lambda old, target, alpha: old + alpha * (target - old),
    "at_end": lambda old, target, new: new,
}
_MISTAKES = [
    *targets.MISTAKES,
    Variation(
        "move",
        lambda old, target, alpha: alpha * (target - old),
        "It returns the update, the change alone, in place of the new value.",
    ),
    Variation(
        "move",
        lambda old, target, alpha: target - old,
        "It returns the TD error, the distance to the target, in place of the new value.",
    ),
    Variation(
        "move",
        lambda old, target, alpha: target,
        "It jumps all the way to the target. It should go only a share of the way, alpha.",
    ),
    Variation(
        "move",
        lambda old, target, alpha: old + alpha * target,
        "It adds a share of the target itself, not of the distance from the old value to it.",
    ),
    Variation(
        "move",
        lambda old, target, alpha: old - alpha * (target - old),
        "It moves away from the target, not toward it.",
    ),
    Variation(
        "move",
        lambda old, target, alpha: target + alpha * (old - target),
        "It gives the weight alpha to the old value. That weight is the target's.",
    ),
    Variation(
        "move",
        lambda old, target, alpha: old,
        "It returns the old value, unchanged.",
    ),
    Variation(
        "at_end",
        lambda old, target, new: target,
        "When the episode ends, it jumps all the way to the target. There too it should go only a "
        "share of the way, alpha.",
    ),
    Variation(
        "at_end",
        lambda old, target, new: old,
        "It learns nothing from a step that ends the episode. That step has a target too.",
    ),
    Variation(
        "rates",
        lambda alpha, gamma: (gamma, alpha),
        "It has alpha and gamma swapped. Of the last two arguments, alpha comes first.",
    ),
]

Q_LEARNING = Exercise(
    "Q-learning",
    ("q", "state", "action", "reward", "next_state", "terminated", "alpha", "gamma"),
    _q_learning_cases,
    {**_RULE, "choices": lambda case: [case.next_values]},
    [
        *_MISTAKES,
        *targets.OF_THE_MAXIMUM,
        Variation("choices", lambda case: [case.q[case.state]], targets.WRONG_STATE),
        Variation(
            "choices",
            lambda case: [[value for row in case.q for value in row]],
            "It takes the highest value of the whole table, not of the next state's row.",
        ),
        Variation(
            "choices",
            lambda case: [[case.next_values[case.action]]],
            "It learns from one particular next action, as SARSA does: here, the one just taken. "
            "Q-learning learns from the best.",
        ),
        Variation(
            "choices",
            lambda case: [[value] for value in case.next_values],
            "It learns from a next action that it draws, as SARSA does. Q-learning learns from "
            "the best, whatever is done next.",
            is_random=True,
        ),
    ],
)

SARSA = Exercise(
    "SARSA",
    ("q", "state", "action", "reward", "next_state", "next_action", "terminated", "alpha", "gamma"),
    _sarsa_cases,
    {**_RULE, "choices": lambda case: [[case.future]]},
    [
        *_MISTAKES,
        Variation(
            "choices", lambda case: [[case.q[case.state][case.next_action]]], targets.WRONG_STATE
        ),
        Variation(
            "choices",
            lambda case: [case.next_values],
            "It learns from the best next action, as Q-learning does. SARSA learns from the one "
            "that is really taken.",
        ),
        Variation(
            "choices",
            lambda case: [[float(np.mean(case.next_values))]],
            "It takes the mean of the next state's values, not that of the action that is taken.",
        ),
        Variation(
            "choices",
            lambda case: [[case.next_values[case.action]]],
            "In the next state, it takes the value of the action just taken, not of the next one.",
        ),
        Variation(
            "choices",
            lambda case: [[case.next_action]],
            "It takes the index of the next action in place of its value.",
        ),
    ],
)
