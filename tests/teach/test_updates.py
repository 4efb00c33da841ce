import re
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
from support import solutions

from nbviz import teach
from nbviz.core.random_state import global_draws

CHANGE = r"q\[(\d+), (\d)\] from (\S+) to (\S+)\.$"


def captions(function, env, **options):
    shown = teach.show_updates(function, env, **options)
    return [words.replace("−", "-") for words in shown.scene.slider.captions[1:]]


def test_each_position_has_the_transition_the_target_and_the_entry():
    found = captions(solutions.q_learning, teach.Grid(["S.G"]), actions=["right", 2], episodes=2)
    assert len(found) == 4
    assert found[1:3] == [
        "Episode 1, step 2: in state 1, right earns 1 and leads to state 2, where the episode ends."
        "\nYour function's target is 1. It takes q[1, 2] from 0 to 0.5.",
        "Episode 2, step 1: in state 0, right earns 0 and leads to state 1, whose best value is "
        "0.5.\nYour function's target is 0.45. It takes q[0, 2] from 0 to 0.225.",
    ]


def test_the_numbers_are_the_functions_own_and_it_cannot_change_other_entries():
    def wrong(q, state, action, reward, next_state, terminated, alpha, gamma):
        new = q[state, action] + alpha * (reward + q[next_state].max() - q[state, action])
        q[:] = 99
        return new

    first = np.ones((3, 4))
    found = captions(wrong, teach.Grid(["S.G"]), actions=[2, 2], q=first, alpha=0.25)
    assert found[0].endswith("target is 1. It takes q[0, 2] from 1 to 1.")
    assert found[1].endswith("target is 2. It takes q[1, 2] from 1 to 1.25.")
    assert (first == 1).all()


def test_sarsa_takes_the_next_action_that_it_has_learned_from():
    grid = teach.Grid(["S..", "..G"], slip=0.2, step_reward=-1)
    found = captions(solutions.sarsa, grid, kind="sarsa", epsilon=0.5, episodes=5)
    pairs = [
        (re.search(r"next action, (\w+),", now)[1], re.search(r"(\w+) earns", then)[1])
        for now, then in pairwise(found)
        if "episode ends" not in now
    ]
    assert len(pairs) > 20
    assert all(planned == taken for planned, taken in pairs)


def test_a_cut_off_episode_still_looks_ahead():
    lake = gym.make("FrozenLake-v1", is_slippery=False, max_episode_steps=1)
    [found] = captions(solutions.q_learning, lake, actions=["right"] * 2, q=np.ones((16, 4)))
    assert "target is 0.9." in found


def test_a_long_walk_ends_early_and_skips_no_update():
    found = captions(solutions.q_learning, "CliffWalking-v1", episodes=10**6)
    found[-1], note = found[-1].rsplit("\n", 1)
    assert note == "The slider has no room for the later updates."
    table = {}
    for words in found:
        state, action, old, new = re.search(CHANGE, words).groups()
        assert table.get((state, action), "0") == old
        table[state, action] = new
    assert len(found) > 1000


def test_it_repeats_itself_and_leaves_the_env_and_the_generators_alone():
    grid = teach.Grid(["S..", "..G"], slip=0.4)
    grid.reset(seed=5)
    before = global_draws(), grid.np_random.bit_generator.state, grid.render().tobytes()
    first, again, other = (captions(solutions.q_learning, grid, seed=seed) for seed in (0, 0, 1))
    assert first == again != other
    assert before == (global_draws(), grid.np_random.bit_generator.state, grid.render().tobytes())


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda *_: ..., "still has a gap"),
        (lambda q, *_: q[99], "raised IndexError"),
        (solutions.sarsa, "Only SARSA"),
    ],
)
def test_a_function_that_gives_no_answer_is_told_why(function, words):
    message = teach.show_updates(function, "CliffWalking-v1").message
    assert words in message
    assert len(message) < 600


def test_an_exception_is_shown_with_the_alpha_that_was_given():
    assert (
        "alpha = 0.3," in teach.show_updates(lambda *_: 1 / 0, "FrozenLake-v1", alpha=0.3).message
    )


def test_a_function_that_gives_nan_is_shown_doing_so():
    assert captions(lambda *_: np.nan, teach.Grid(["S.G"]))[0].endswith("from 0 to nan.")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"env": "CartPole-v1"}, "must be a teach.Grid"),
        ({"actions": ["north"]}, "'north' is no action of this env, which has 'left' (0)"),
        ({"actions": "right"}, "must be a list"),
        ({"q": np.zeros(3)}, "the shape (3, 4)"),
        ({"kind": "value_iteration"}, "'q_learning', 'sarsa'"),
    ],
)
def test_a_bad_argument_is_named(options, words):
    with pytest.raises((TypeError, ValueError), match=re.escape(words)):
        teach.show_updates(solutions.q_learning, **{"env": teach.Grid(["S.G"])} | options)
