"""REINFORCE's loss for one episode. It is judged by its gradient, which is all that trains."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean, pstdev, stdev

import numpy as np

from nbviz.core import checks
from nbviz.teach.exercises import targets
from nbviz.teach.exercises.exercise import (
    Answer,
    Exercise,
    Function,
    NoAnswer,
    Parts,
    Variation,
    listed,
    number,
    numbers_in,
)


def _returns(rewards: Sequence[float], gamma: float) -> list[float]:
    return [
        sum(gamma**delay * reward for delay, reward in enumerate(rewards[step:]))
        for step in range(len(rewards))
    ]


def _less_mean(returns: Sequence[float], scale: float = 1) -> list[float]:
    return [(value - fmean(returns)) / (scale + 1e-8) for value in returns]


_RULE: Parts = {
    "returns": _returns,
    "baselines": lambda returns: [returns],
    "sign": lambda: -1,
    "share": lambda steps: 1,
    "decay": lambda gamma, step: 1,
    "slope": lambda log_prob: 1,
}


@dataclass(frozen=True)
class Rollout:
    """An episode. An answer is the loss's gradient by each log-probability."""

    log_probs: list[float]
    rewards: list[float]
    gamma: float

    def ask(self, function: Function) -> Answer:
        torch = checks.require("torch", "torch")
        log_probs = torch.tensor(self.log_probs, requires_grad=True)
        with torch.enable_grad():  # A clone may be changed in place, as a network's output may.
            result = function(log_probs.clone(), list(self.rewards), self.gamma)
        numbers_in(result, 1, "the loss, a tensor of one number")
        gradient = None
        if getattr(result, "requires_grad", False):
            try:
                [gradient] = torch.autograd.grad(result, log_probs, allow_unused=True)
            except RuntimeError as error:
                raise NoAnswer(f"The gradient of your loss cannot be taken: {error}") from None
        if gradient is None:
            raise NoAnswer(
                "No gradient leads from your loss back to log_probs. Compute it from that tensor "
                "itself: item(), detach(), float() and torch.tensor() all cut the way back."
            )
        return list(gradient.tolist())

    def answers(self, rule: Parts) -> Iterator[Answer]:
        scale = rule["sign"]() * rule["share"](len(self.rewards))
        for weights in rule["baselines"](rule["returns"](self.rewards, self.gamma)):
            yield [
                scale * weight * rule["decay"](self.gamma, step) * rule["slope"](log_prob)
                for step, (weight, log_prob) in enumerate(zip(weights, self.log_probs, strict=True))
            ]

    def given(self) -> list[str]:
        return [
            f"log_probs = tensor({listed(self.log_probs)})",
            f"rewards = {listed(self.rewards)}, gamma = {number(self.gamma)}",
        ]

    def working(self, answer: Answer) -> list[str]:
        returns = _returns(self.rewards, self.gamma)
        lines = []
        later = 0.0
        for step in reversed(range(len(returns))):
            is_last = step == len(returns) - 1
            added = targets.written(self.rewards[step], self.gamma, later, is_last)
            lines.append(f"The return from step {step} on is {added} = {number(returns[step])}.")
            later = returns[step]
        [right] = self.answers(_RULE)
        return [
            *lines,
            f"So the gradient of the loss by log_probs should be {listed(right)}.",
            f"That of your loss is {listed(answer)}.",
        ]


@cache
def _cases() -> list[Rollout]:
    cases = [Rollout([-0.5, -2.0], [1.0, 4.0], 0.9), Rollout([0.0, 0.0], [0.0, 1.0], 0.5)]
    rng = np.random.default_rng(0)
    for steps in (2, 3, 4, 5, 12):
        for gamma in (0.9, 0.5, 0.99, 1.0, 0.0):
            log_probs = rng.choice([-0.1, -0.5, -1, -2, -3], steps).tolist()
            rewards = rng.permutation(np.arange(-6, 7) / 2)[:steps].tolist()
            cases.append(Rollout(log_probs, rewards, gamma))
    # Returns that are all alike cannot be standardised, so that habit would go unrecognised.
    return [case for case in cases if pstdev(_returns(case.rewards, case.gamma))]


POLICY_GRADIENT = Exercise(
    "the policy gradient",
    ("log_probs", "rewards", "gamma"),
    _cases,
    _RULE,
    [
        Variation(
            "sign",
            lambda: 1,
            "It has the wrong sign. An optimiser lowers the loss, so this one makes the actions "
            "with high returns less likely.",
        ),
        Variation(
            "returns",
            lambda rewards, gamma: _returns(rewards, 1),
            "It has no discount. Each step of delay should make a reward count for less, by gamma.",
        ),
        Variation(
            "returns",
            lambda rewards, gamma: rewards,
            "It weighs an action by its own reward alone, and not by those that followed too.",
        ),
        Variation(
            "returns",
            lambda rewards, gamma: _returns(rewards, gamma)[:1] * len(rewards),
            "It weighs every action by the whole episode's return. An action cannot have caused "
            "the rewards that came before it.",
        ),
        Variation(
            "returns",
            lambda rewards, gamma: [sum(rewards)] * len(rewards),
            "It weighs every action by the sum of all the rewards, with no discount. An action "
            "cannot have caused the rewards that came before it.",
        ),
        Variation(
            "returns",
            lambda rewards, gamma: _returns(rewards, gamma)[::-1],
            "Its returns are right, but in reverse order: the first action gets the last one's.",
        ),
        Variation(
            "returns",
            lambda rewards, gamma: _returns(rewards[::-1], gamma)[::-1],
            "It adds up the rewards before an action, in place of those after it.",
        ),
        Variation(
            "returns",
            lambda rewards, gamma: [gamma * value for value in _returns(rewards, gamma)],
            "It discounts an action's own reward too. That one comes at once, and counts in full.",
        ),
        Variation(
            "returns",
            lambda rewards, gamma: [gamma * value for value in _returns(rewards, 1)],
            "It discounts every reward once. An action's own reward counts in full, and each step "
            "of delay should make a reward count for less again.",
        ),
        Variation(
            "baselines",
            lambda returns: [
                _less_mean(returns, scale) for scale in (1, stdev(returns), pstdev(returns))
            ],
            "It centres the returns on their own average. Many programs add that, but this "
            "exercise is the plain loss, with no baseline.",
        ),
        Variation(
            "share",
            lambda steps: 1 / steps,
            "It takes the mean over the steps, not their sum. An action would then count for less "
            "in a long episode than in a short one.",
        ),
        Variation(
            "slope",
            math.exp,
            "It weighs the probabilities, where it should weigh their logarithms.",
        ),
        Variation(
            "decay",
            lambda gamma, step: gamma**step,
            "It also discounts each action by its distance from the start, as the exact gradient "
            "of the discounted return does. Most programs leave that out.",
            is_right=True,
        ),
    ],
)
