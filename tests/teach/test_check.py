import inspect
import random
import sys

import numpy as np
import pytest
import torch
from support import solutions

from nbviz import teach
from nbviz.core.random_state import global_draws

FUTURE = "0 if terminated else np.max(q[next_state])"
MOVE = "q[state, action] + alpha * (target - q[state, action])"
NEXT = "q[next_state, next_action]"
LOSS = "-(log_probs * torch.tensor(returns)).sum()"
IN_PLACE = "new = np.zeros(len(v))", "new = v"
NO_DISCOUNT = "gamma * future", "future"
NO_END = "0 if terminated else ", ""


def edited(kind, *edits):
    """The kind's solution, with each pair of texts replaced."""
    source = inspect.getsource(getattr(solutions, kind))
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in source
        source = source.replace(old, new)
    names = {"np": np, "torch": torch, "random": random}
    exec(source, names)
    return names[kind]


def named(verdict):
    """The lines between the headline and the case."""
    return verdict.message.split("\n\n")[0].splitlines()[1:]


@pytest.mark.parametrize(
    ("kind", "edits", "words"),
    [
        ("q_learning", NO_DISCOUNT, "no discount"),
        ("q_learning", ("reward + gamma * future", "gamma * (reward + future)"), "reward too"),
        ("q_learning", ("reward + gamma * future", "gamma * reward + future"), "which comes now"),
        ("q_learning", ("reward + gamma", "gamma"), "leaves the reward out"),
        ("q_learning", ("target = ", "target = 0 if terminated else "), "drops the reward"),
        ("q_learning", ("return ", "return reward if terminated else "), "When the episode ends"),
        ("q_learning", ("+ alpha", "+ (not terminated) * alpha"), "learns nothing"),
        ("q_learning", (MOVE, "q[state, action]"), "old value, unchanged"),
        ("q_learning", ("np.max", "np.mean"), "mean"),
        ("q_learning", ("np.max", "np.argmax"), "index"),
        ("q_learning", ("np.max", "np.min"), "lowest"),
        ("q_learning", ("np.max", "np.sum"), "adds up"),
        ("q_learning", ("np.max(q[next_state])", "max(0, *q[next_state])"), "start from 0"),
        ("q_learning", ("q[next_state]", "q"), "whole table"),
        ("q_learning", ("q[next_state]", "q[state]"), "state that was left"),
        ("q_learning", NO_END, "terminal state"),
        ("q_learning", ("if terminated", "if not terminated"), "wrong way round"),
        ("q_learning", (FUTURE, "~terminated * max(q[next_state])"), "with ~"),
        ("q_learning", (FUTURE, "0"), "never looks ahead"),
        ("q_learning", ("q[next_state]", "q[next_state, action]"), "SARSA"),
        (
            "q_learning",
            (
                "q[next_state]",
                "random.choice(q[next_state]) if random.random() < 0.1 else q[next_state]",
            ),
            "SARSA",
        ),
        ("q_learning", ("q[state, action] + alpha", "alpha"), "update"),
        ("q_learning", (MOVE, "target - q[state, action]"), "TD error"),
        ("q_learning", (MOVE, "target"), "all the way"),
        ("q_learning", (" - q[state, action]", ""), "target itself"),
        ("q_learning", ("+ alpha", "- alpha"), "moves away"),
        ("q_learning", (MOVE, "alpha * q[state, action] + (1 - alpha) * target"), "weight alpha"),
        ("q_learning", ("alpha, gamma", "gamma, alpha"), "swapped"),
        ("sarsa", NO_DISCOUNT, "no discount"),
        ("sarsa", NO_END, "terminal state"),
        ("sarsa", ("target = ", "target = 0 if terminated else "), "drops the reward"),
        ("sarsa", (NEXT, "q[next_state].max()"), "as Q-learning does"),
        ("sarsa", (NEXT, "q[next_state].mean()"), "mean"),
        ("sarsa", (NEXT, "q[next_state, action]"), "just taken"),
        ("sarsa", (NEXT, "q[state, next_action]"), "state that was left"),
        ("sarsa", (NEXT, "next_action"), "index"),
        ("value_iteration", NO_DISCOUNT, "no discount"),
        ("value_iteration", (*NO_DISCOUNT, *IN_PLACE), "no discount"),
        ("value_iteration", NO_END, "terminal state"),
        (
            "value_iteration",
            (
                *NO_END,
                "np.max(worths)",
                "0 if outcomes[0][1:] == (state, 0, True) else max(worths)",
            ),
            "terminal state",
        ),
        ("value_iteration", ("np.max", "np.mean"), "mean"),
        ("value_iteration", ("np.max", "np.argmax"), "index"),
        ("value_iteration", ("worths = []", "worths = [0]"), "start from 0"),
        ("value_iteration", ("worths = []", "worths = [v[state]]"), "never lets a value fall"),
        ("value_iteration", ("np.max(worths)", "worth"), "last action"),
        ("value_iteration", ("np.max(worths)", "worths[0]"), "first action"),
        ("value_iteration", ("chance * ", ""), "does not weigh"),
        ("value_iteration", ("chance * (", "(chance * "), "only an outcome's reward"),
        ("value_iteration", ("chance * (reward + ", "(reward + chance * "), "only what comes"),
        ("value_iteration", ("chance * ", "(not terminated) * chance * "), "drops the reward"),
        ("value_iteration", ("v[next_state]", "v[state]"), "state that was left"),
        ("value_iteration", ("v[next_state]", "new[next_state]"), "starts empty"),
        ("value_iteration", ("return new", "return v"), "old values, unchanged"),
        ("value_iteration", ("chance * ", "1 / len(outcomes) * "), "alike"),
        ("value_iteration", ("worth +=", "worth ="), "last outcome"),
        ("value_iteration", ("in outcomes", "in outcomes[:1]"), "first outcome"),
        ("value_iteration", ("return new", "return new - v"), "update"),
        ("value_iteration", ("return new", "return new + v"), "adds the new value"),
        ("policy_gradient", ("-(", "("), "wrong sign"),
        ("policy_gradient", ("gamma * later", "later"), "no discount"),
        ("policy_gradient", ("tensor(returns)", "tensor(rewards)"), "own reward alone"),
        ("policy_gradient", ("torch.tensor(returns)", "later"), "whole episode's return"),
        ("policy_gradient", ("torch.tensor(returns)", "sum(rewards)"), "sum of all"),
        ("policy_gradient", ("insert(0, ", "append("), "reverse order"),
        ("policy_gradient", ("reversed", "list", "insert(0, ", "append("), "before an action"),
        (
            "policy_gradient",
            ("reward + gamma * later", "gamma * (reward + later)"),
            "own reward too",
        ),
        ("policy_gradient", ("reward + gamma * later", "later + gamma * reward"), "reward once"),
        ("policy_gradient", (".sum()", ".mean()"), "mean"),
        ("policy_gradient", ("(log_probs *", "(log_probs.exp() *"), "logarithms"),
        (
            "policy_gradient",
            ("tensor(returns)", "tensor((returns - np.mean(returns)) / np.std(returns))"),
            "baseline",
        ),
    ],
)
def test_a_usual_mistake_is_named_and_no_other(kind, edits, words):
    verdict = teach.check(edited(kind, *edits), kind)
    [remark] = named(verdict)
    assert words in remark
    assert not verdict.passed
    assert not any(code in verdict.message for code in ("max(", "gamma *", "alpha *", "return -"))


@pytest.mark.parametrize("kind", ["q_learning", "value_iteration"])
def test_three_mistakes_at_once_are_all_named(kind):
    verdict = teach.check(edited(kind, *NO_DISCOUNT, *NO_END, "np.max", "np.mean"), kind)
    remarks = zip(["no discount", "terminal", "mean"], named(verdict), strict=True)
    assert all(words in remark for words, remark in remarks)


@pytest.mark.parametrize(
    "edits",
    [
        ("gamma * future", "(gamma if state else 1) * future"),
        ("gamma * future", "0.9 * future"),
        ("q[next_state]", "q[next_state, 1:]"),
        (*NO_DISCOUNT, "reward +", "abs(reward) +"),
        (MOVE, "float('nan')"),
    ],
)
def test_a_mistake_that_explains_only_some_cases_is_not_named(edits):
    verdict = teach.check(edited("q_learning", *edits), "q_learning")
    assert not verdict.passed
    assert named(verdict) == []


@pytest.mark.parametrize(
    ("kind", "edits", "ending"),
    [
        (
            "q_learning",
            NO_DISCOUNT,
            """q = [[2, 3], [1, 4]]
            state = 0, action = 0, reward = 1, next_state = 1, terminated = False
            alpha = 0.5, gamma = 0.9

            The best that state 1 offers is 4.
            The target is 1 + 0.9 × 4 = 4.6.
            q[0, 0] should become 2 + 0.5 × (4.6 − 2) = 3.3.
            Your function returns 3.5.""",
        ),
        (
            "sarsa",
            NO_END,
            """The episode ends with this step.
            The target is 1 + 0 = 1.
            q[0, 0] should become 2 + 0.5 × (1 − 2) = 1.5.
            Your function returns 1.95.""",
        ),
        (
            "value_iteration",
            ("chance * ", ""),
            """In state 0:
            action 0 is worth 1 × (1 + 0.5 × 4) = 3
            action 1 is worth 0.8 × (10 + 0) + 0.2 × (0 + 0.5 × 4) = 8.4
            So v[0] should become 8.4.
            The whole new v should be [8.4, 0].
            Your function returns [12, 0].""",
        ),
        (
            "policy_gradient",
            ("gamma * later", "later"),
            """The return from step 1 on is 4 + 0 = 4.
            The return from step 0 on is 1 + 0.9 × 4 = 4.6.
            So the gradient of the loss by log_probs should be [-4.6, -4].
            That of your loss is [-5, -4].""",
        ),
    ],
)
def test_the_smallest_case_that_fails_is_worked_out(kind, edits, ending):
    message = teach.check(edited(kind, *edits), kind).message
    assert " ".join(message.split()).endswith(" ".join(ending.split()))


@pytest.mark.parametrize(
    ("kind", "edits", "words"),
    [
        (
            "q_learning",
            ("future =", "q[next_state] *= not terminated or state == next_state; future ="),
            "",
        ),
        ("q_learning", (MOVE, f"np.array([{MOVE}])"), ""),
        ("q_learning", ("future =", "q = torch.tensor(q).float(); future =", "np.max", "max"), ""),
        ("q_learning", ("gamma):", "gamma=0.9, *more, verbose=False):"), ""),
        ("value_iteration", IN_PLACE, "in place"),
        ("value_iteration", (*IN_PLACE, "in P:", "in random.sample(list(P), len(P)):"), "in place"),
        ("value_iteration", ("return new", "P.clear(); return dict(enumerate(new))"), ""),
        ("value_iteration", ("return new", "return [torch.tensor(one) for one in new]"), ""),
        (
            "value_iteration",
            ("np.max(worths)", "v[state] if outcomes[0][1:] == (state, 0, True) else max(worths)"),
            "skips",
        ),
        ("policy_gradient", (LOSS, "log_probs.mul_(-torch.tensor(returns)).sum() + 7"), ""),
        ("policy_gradient", ("reversed(rewards)", "[rewards.pop() for _ in log_probs]"), ""),
        (
            "policy_gradient",
            ("log_probs *", "gamma ** torch.arange(len(rewards)) * log_probs *"),
            "from the start",
        ),
    ],
)
def test_any_right_way_passes_and_leaves_the_cases_as_they_were(kind, edits, words):
    verdict = teach.check(edited(kind, *edits), kind)
    assert verdict, verdict
    assert words in verdict.message
    assert len(named(verdict)) == bool(words)
    assert teach.check(edited(kind), kind).passed


@pytest.mark.parametrize(
    ("kind", "edits", "words"),
    [
        ("q_learning", (FUTURE, "..."), "still has a gap"),
        ("q_learning", (MOVE, "..."), "still has a gap"),
        ("q_learning", (f"return {MOVE}", "pass"), "still has a gap"),
        ("q_learning", (f"return {MOVE}", "raise NotImplementedError"), "still has a gap"),
        ("value_iteration", ("np.max(worths)", "..."), "still has a gap"),
        ("value_iteration", ("return new", "return [... for _ in P]"), "still has a gap"),
        ("policy_gradient", ("reward + gamma * later", "..."), "still has a gap"),
        (
            "q_learning",
            ("return ", "q[state, action] = "),
            "changes its table, but returns nothing",
        ),
        ("q_learning", (MOVE, "q"), "an array of shape (2, 2). It should return one number"),
        ("q_learning", (MOVE, "'3.3'"), "the str '3.3'"),
        ("q_learning", ("next_state, term", "next_state, next_action, term"), "Only SARSA"),
        ("value_iteration", ("v, P, gamma", "v, P"), "these 3, in this order: v, P, gamma"),
        ("value_iteration", ("return new", "return new, 0.1"), "a tuple of 2"),
        ("policy_gradient", (".sum()", ""), "shape (2,). It should return the loss"),
        ("policy_gradient", (".sum()", ".sum().item()"), "No gradient"),
        ("policy_gradient", ("(log_probs *", "(log_probs.detach() *"), "No gradient"),
    ],
)
def test_a_function_that_gives_no_answer_is_told_why(kind, edits, words):
    verdict = teach.check(edited(kind, *edits), kind)
    assert not verdict.passed
    assert words in verdict.message
    assert "Error" not in verdict.message
    assert words != "still has a gap" or "\n" not in verdict.message


def test_an_exception_is_shown_with_the_students_line_and_none_of_ours():
    def best_of(values):
        return np.max(values, axis=1)  # <b>

    def mine(q, state, action, reward, next_state, terminated, alpha, gamma):
        return best_of(q[next_state]) if terminated else 0

    verdict = teach.check(mine, "q_learning")
    headline, lines, case = verdict.message.split("\n\n")
    assert headline.startswith("Your function raised AxisError: axis 1 is out of bounds")
    assert [line.split(",")[0] for line in lines.splitlines()] == ["In mine", "In best_of"]
    assert lines.endswith("return np.max(values, axis=1)  # <b>")
    assert "terminated = True" in case
    assert "&lt;b&gt;" in verdict._repr_html_()


def test_a_function_that_exits_does_not_end_a_grader():
    verdict = teach.check(lambda *_: sys.exit(), "sarsa")
    assert verdict.message.splitlines()[0] == "Your function raised SystemExit"


def test_an_index_that_is_no_integer_is_not_taken_for_a_gap():
    verdict = teach.check(edited("q_learning", "q[next_state]", "q[reward]"), "q_learning")
    assert verdict.message.startswith("Your function raised IndexError: only integers")


def test_a_function_that_draws_leaves_the_generators_alone_and_gets_one_verdict():
    def mine(*_):
        return random.random() + np.random.rand() + torch.rand(1)

    before = global_draws()
    first = teach.check(mine, "sarsa").message
    assert global_draws() == before
    mine()
    assert teach.check(mine, "sarsa").message == first


def test_a_call_or_an_unknown_kind_is_refused():
    with pytest.raises(TypeError, match="no brackets"):
        teach.check(3.3, "q_learning")
    with pytest.raises(ValueError, match="'q_learning', 'sarsa', 'value_iteration'"):
        teach.check(solutions.q_learning, "Q-learning")
