"""The target of a step, which Q-learning, SARSA and value iteration share."""

from __future__ import annotations

from statistics import fmean

from nbviz.teach.exercises.exercise import Parts, Variation, number, term

RULE: Parts = {
    "reward": lambda reward, terminated: reward,
    "goes_on": lambda terminated: not terminated,
    "target": lambda reward, gamma, future: reward + gamma * future,
}
WRONG_STATE = "It looks ahead from the state that was left, not from the next state."

MISTAKES = [
    Variation(
        "target",
        lambda reward, gamma, future: reward + future,
        "It has no discount. What comes after the step should count for less, by gamma.",
    ),
    Variation(
        "target",
        lambda reward, gamma, future: gamma * (reward + future),
        "It discounts the reward too. The reward comes now, and counts in full.",
    ),
    Variation(
        "target",
        lambda reward, gamma, future: gamma * reward + future,
        "It discounts the reward, which comes now, and not what comes after the step.",
    ),
    Variation("reward", lambda reward, terminated: 0, "It leaves the reward out."),
    Variation(
        "reward",
        lambda reward, terminated: 0 if terminated else reward,
        "It drops the reward of a step that ends the episode. That reward counts: only what would "
        "come after it is 0.",
    ),
    Variation(
        "goes_on",
        lambda terminated: True,
        "It gives a terminal state a value. Nothing comes after a step that is terminated, "
        "whatever the table holds for the state that it leads to.",
    ),
    Variation(
        "goes_on",
        lambda terminated: terminated,
        "It has terminated the wrong way round: it looks ahead only when the episode is over.",
    ),
    Variation(
        "goes_on",
        lambda terminated: False,
        "It never looks ahead: the value of the next state plays no part.",
    ),
    Variation(
        "goes_on",
        lambda terminated: ~int(terminated),
        "It seems to negate terminated with ~, which turns Python's False into -1 and True "
        "into -2. Python's word is not.",
    ),
]

OF_THE_MAXIMUM = [
    Variation(
        "best",
        fmean,
        "It takes the mean of the actions' values, where it should take the highest.",
    ),
    Variation(
        "best",
        lambda values: values.index(max(values)),
        "It takes the index of the best action, as argmax gives it, in place of its value.",
    ),
    Variation("best", min, "It takes the lowest of the actions' values, not the highest."),
    Variation("best", lambda values: values[0], "It takes the first action, not the best."),
    Variation("best", lambda values: values[-1], "It takes the last action, not the best."),
    Variation("best", sum, "It adds up the actions' values, where it should take the highest."),
    Variation(
        "best",
        lambda values: max(0, *values),
        "Its search for the highest value seems to start from 0, so it never finds a negative one.",
    ),
]


def written(reward: float, gamma: float, future: float, terminated: bool) -> str:
    """
    >>> written(1, 0.9, -4, False), written(1, 0.9, -4, True)
    ('1 + 0.9 × (-4)', '1 + 0')
    """
    return f"{number(reward)} + {'0' if terminated else f'{number(gamma)} × {term(future)}'}"
