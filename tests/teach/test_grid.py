import subprocess
import sys
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import nbviz
from nbviz import agents, plot, teach

TEXTBOOK = ["...G", ".#.X", "S..."]
LEFT, DOWN, RIGHT, UP = range(4)


def textbook():
    return teach.Grid(TEXTBOOK, slip=0.2, step_reward=-0.04)


def test_the_4x3_world_has_the_utilities_and_the_policy_of_russell_and_norvig():
    q = textbook().optimal_q(1)
    utilities = [[0.812, 0.868, 0.918, 0], [0.762, 0, 0.660, 0], [0.705, 0.655, 0.611, 0.388]]
    assert q.max(axis=1).reshape(3, 4) == pytest.approx(np.array(utilities), abs=5e-4)
    best = q.argmax(axis=1)[[0, 1, 2, 4, 6, 8, 9, 10, 11]]
    assert best.tolist() == [RIGHT, RIGHT, RIGHT, UP, UP, UP, LEFT, LEFT, LEFT]


@pytest.mark.filterwarnings("error")
def test_gymnasium_accepts_it():
    check_env(textbook())


def test_its_model_is_that_of_frozen_lake_on_the_same_map():
    lake = gym.make("FrozenLake-v1").unwrapped
    grid = teach.Grid(["S...", ".H.H", "...H", "H..G"], slip=2 / 3, rewards={"H": 0})
    for state, action in np.ndindex(16, 4):
        assert np.allclose(grid.P[state][action], lake.P[state][action])


def test_steps_follow_the_model():
    grid = teach.Grid(["#G", "XS"], slip=0.3, step_reward=-0.5, rewards={"G": 10})
    grid.reset(seed=0)
    counts = Counter()
    for _ in range(4000):
        grid.reset()
        counts[grid.step(UP)[:3]] += 1 / 4000
    expected = {(1, 9.5, True): 0.7, (2, -1.5, True): 0.15, (3, -0.5, False): 0.15}
    assert counts == pytest.approx(expected, abs=0.02)
    assert {tuple(rest): chance for chance, *rest in grid.P[3][UP]} == pytest.approx(expected)


def test_each_start_is_used_and_an_episode_that_does_not_end_is_truncated():
    grid = teach.Grid("S.S")
    assert {grid.reset(seed=seed)[0] for seed in range(20)} == {0, 2}
    assert [grid.step(UP)[3] for _ in range(100)] == [False] * 99 + [True]


def swept(grid, gamma):
    """Plain value iteration."""
    q = np.zeros((len(grid.P), 4))
    moves = np.zeros((len(grid.P), 4, len(grid.P)))
    for state, action in np.ndindex(q.shape):
        for chance, after, reward, terminated in grid.P[state][action]:
            q[state, action] += chance * reward
            moves[state, action, after] += chance * (not terminated)
    values = np.zeros(len(q))
    for _ in range(2000):
        values = (q + gamma * moves @ values).max(axis=1)
    return q + gamma * moves @ values


@pytest.mark.parametrize("seed", range(25))
def test_the_solution_is_where_value_iteration_ends(seed):
    rng = np.random.default_rng(seed)
    cells = rng.choice(list("....#GXg"), rng.integers(1, 6, size=2))
    cells.flat[rng.integers(cells.size)] = "S"
    slip, cost = rng.choice([0, 0.2, 1]), rng.choice([0, -0.1, 0.1])
    grid = teach.Grid(cells, slip=slip, step_reward=cost, rewards={"g": 0.3})
    for gamma in (0, 0.5, 0.98):
        assert grid.optimal_q(gamma) == pytest.approx(swept(grid, gamma), abs=1e-9)


def test_with_no_discount_and_free_steps_never_ending_is_worth_nothing():
    assert teach.Grid("SX").optimal_q(1)[0].tolist() == [0, 0, -1, 0]
    assert teach.Grid("S#.G").optimal_q(1).max(axis=1).tolist() == [0, 0, 1, 0]
    # Here no action is safe, and the best one goes to G with 0.8 and to each X with 0.1.
    assert teach.Grid(["#G#", "XSX"], slip=0.2).optimal_q(1)[4, UP] == pytest.approx(0.6)


def test_a_far_reward_is_not_lost_in_rounding():
    q = teach.Grid("S" + "." * 98 + "G").optimal_q(0.5)
    assert q[0, RIGHT] == pytest.approx(0.5**98, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("rows", "step_reward", "words"),
    [("SG#.", -1, "row 0, column 3 is not finite: no ending"), ("SG", 1, "column 0 .* for ever")],
)
def test_a_value_that_is_not_finite_is_refused(rows, step_reward, words):
    with pytest.raises(ValueError, match=words):
        teach.Grid(rows, step_reward=step_reward).optimal_q(1)


def test_a_map_may_be_indented_text():
    text = """
        ...G
        .#.X\t\r
        S...
    """
    assert teach.Grid(text).P == teach.Grid(TEXTBOOK).P


def test_a_map_may_be_the_lines_of_a_file():
    assert teach.Grid([f"{row}\r\n" for row in TEXTBOOK]).P == teach.Grid(TEXTBOOK).P


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (["S..", ".?G"], {}, r"'\?' at row 1, column 1"),
        (["S..", "..H"], {}, "row 1, column 2.*rewards={'H'"),
        (["S . G"], {}, "row 0, column 1.*no space"),
        ("\ufeffS.G", {}, "row 0, column 0.*utf-8-sig"),
        (["S..", ".G"], {}, "lacks a cell at row 1, column 2"),
        ("S.\n..G", {}, "too many at row 1, column 2"),
        (["..G"], {}, "no start"),
        ([], {}, "no start"),
        ([[0, 1]], {}, "must be text"),
        (["S" * 2501], {}, "at most 2,500"),
        ("SG", {"slip": 20}, "slip must be from 0 to 1"),
        ("SG", {"step_reward": np.nan}, "step_reward must be a finite"),
        ("SG", {"rewards": {(0, 1): 5}}, "a letter or digit"),
        ("SG", {"rewards": {"G": "5"}}, r"rewards\['G'\]"),
    ],
)
def test_a_bad_map_or_setting_is_named(rows, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        teach.Grid(rows, **options)


def test_the_picture_shows_the_agent_where_it_is():
    grid = teach.Grid(TEXTBOOK)
    empty = grid.render()
    grid.reset()
    grid.step(UP)
    rows, columns = np.nonzero((grid.render() != empty).any(axis=-1))
    assert (rows.mean() / 80, columns.mean() / 80) == pytest.approx((1.5, 0.5), abs=0.02)


def test_a_person_plays_it_with_the_arrow_keys_beside_an_agent():
    game = teach.PlayYourself(teach.Grid("SG"), agent=lambda state: RIGHT)
    assert [button.description for button in game._buttons][:2] == ["left [←]", "down [↓]"]
    game.step(RIGHT)
    assert [episode.episode_return for episode in game.replay().episodes] == [1, 1]


@pytest.mark.filterwarnings("error")
def test_evaluation_episodes_that_slip_alike_get_no_warning():
    agent = agents.QLearning(teach.Grid("S.G", slip=0.2), seed=0)
    run = nbviz.train(agent, total_steps=200, show=False)
    lengths = run.history.evaluation_episodes.length.tail(10).tolist()
    assert 2 <= lengths.count(2) < 10  # Some never slip, and so are identical.


@pytest.mark.filterwarnings("error")
def test_an_agent_learns_it_and_another_process_replays_the_folder(tmp_path):
    grid = teach.Grid(TEXTBOOK, step_reward=-0.04, rewards={"G": 2})
    agent = agents.QLearning(grid, seed=0, gamma=0.9, learning_rate=1.0, final_epsilon=1.0)
    callbacks = [plot.ValueMap()]
    nbviz.train(agent, total_steps=6000, callbacks=callbacks, directory=tmp_path, show=False)
    assert agent.q == pytest.approx(grid.optimal_q(0.9))
    code = (
        "import nbviz, sys\n"
        "replay = nbviz.replay(sys.argv[1])\n"
        "replay.save(sys.argv[1] + '/replay.mp4')\n"
        "print(round(replay.episodes[-1].episode_return, 6))"
    )
    command = [sys.executable, "-W", "error::UserWarning", "-c", code, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["1.8"], done.stderr
