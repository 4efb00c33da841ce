import gymnasium as gym
import numpy as np
import pytest
import torch
from support.figures import words
from support.maps import Map

from nbviz import teach
from nbviz.charts.live import LiveView
from nbviz.teach.value_view import Position, show_positions

LEFT, DOWN, RIGHT, UP = (0, -1), (1, 0), (0, 1), (-1, 0)
TEXTBOOK = teach.Grid(["...G", ".#.X", "S..."], slip=0.2, step_reward=-0.04)
CORRIDOR = teach.Grid("S.G")


def drawn(*arguments, **options):
    return Map(teach.show_values(*arguments, **options).figure)


def test_v_has_the_textbook_s_numbers_and_policy():
    shown = drawn(TEXTBOOK.optimal_q(1).max(axis=1), TEXTBOOK, gamma=1)
    numbers = ["0.812", "0.868", "0.918", "0.762", "0.66", "0.705", "0.655", "0.611", "0.388"]
    cells = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1), (2, 2), (2, 3)]
    ways = [RIGHT, RIGHT, RIGHT, UP, UP, UP, LEFT, LEFT, LEFT]
    assert shown.numbers() == dict(zip(cells, numbers, strict=True))
    assert shown.arrows() == {cell: {way} for cell, way in zip(cells, ways, strict=True)}
    assert (shown.marks("+1"), shown.marks("−1")) == ({(0, 3)}, {(1, 3)})


def test_with_no_gamma_an_arrow_of_v_is_best_at_every_gamma():
    values = np.random.default_rng(0).uniform(-1, 1, 12)
    shown = drawn(values, TEXTBOOK)
    for (row, column), ways in shown.arrows().items():
        for gamma in (0.01, 0.5, 1):
            q = [
                sum(p * (r + gamma * values[after] * (not end)) for p, after, r, end in outcomes)
                for outcomes in TEXTBOOK.P[row * 4 + column].values()
            ]
            best = np.flatnonzero(np.isclose(q, max(q)))
            assert ways == {[LEFT, DOWN, RIGHT, UP][action] for action in best}
    assert len(shown.arrows()) >= 6
    doubtful = drawn([5, 0, 0], CORRIDOR)  # Left is worth 5 gamma, and right 1.
    assert doubtful.arrows() == {(0, 0): {LEFT, DOWN, UP}}
    assert "depends on gamma" in words(doubtful.figure)


def test_v_has_no_arrows_where_a_wrapper_makes_the_model_untrue():
    shown = drawn([1, 1, 0], gym.wrappers.TransformReward(CORRIDOR, lambda reward: -reward))
    assert shown.part("arrows") is None
    assert "a wrapper changes" in words(shown.figure)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1"])
def test_each_q_value_lies_on_the_side_to_which_its_action_goes(name):
    env = gym.make(name, is_slippery=False).unwrapped
    columns, state = (4, 9) if "Lake" in name else (12, 13)
    q = np.zeros((env.observation_space.n, 4))
    q[state] = [1, 4, 2, 4]
    cell = divmod(state, columns)
    ways = [tuple(np.subtract(divmod(env.P[state][a][0][1], columns), cell)) for a in range(4)]
    shown = drawn(q, name)
    assert shown.numbers()[cell] == dict(zip(ways, "1424", strict=True))
    assert shown.arrows()[cell] == {ways[1], ways[3]}


@pytest.mark.parametrize(
    "values",
    [
        [[1, 2, 0]],
        np.array([[1], [2], [0]]),
        torch.tensor([1.0, 2, 0], requires_grad=True),
        list(torch.tensor([1, 2, 0])),
        [np.zeros(3), np.array([1, 2, 0])],
        [[0, 0, 0], [1, 2, 0]],
        torch.tensor([[0, 0, 0], [1, 2, 0]]),
    ],
)
def test_v_may_come_in_any_usual_form(values):
    [panel] = teach.show_values(values, CORRIDOR).scene.panels
    assert panel.charts[0].marks["cells"].values[-1].ravel().tolist() == [1, 2, 0]


def test_four_maps_of_a_lake_are_a_slider_in_a_list_and_q_in_an_array():
    maps = np.arange(64).reshape(4, 4, 4)
    assert repr(teach.show_values(maps, "FrozenLake-v1")) == "<Q on a 4×4 grid>"
    assert teach.show_values(list(maps), "FrozenLake-v1").scene.slider.captions[3][:7] == "table 3"


def test_tables_share_one_scale_and_each_has_its_error():
    tables = [np.array([-4.0, 0, 0]), np.array([0.5, 1.25, 0])]
    result = teach.show_values(tables, CORRIDOR, against=CORRIDOR.optimal_q(0.9), gamma=0.9)
    tables[1][:] = 7
    assert result.scene.slider.captions == [
        "table 0 · largest error 4.9",
        "table 1 · largest error 0.4",
    ]
    shown = Map(result.figure)
    assert (shown.bar(0), shown.bar(1)) == (["−4", "1.25"], ["−4.9", "4.9"])
    assert shown.numbers(1) == {(0, 0): "−0.4", (0, 1): "0.25"}


def test_a_value_that_is_not_finite_or_lies_in_an_ending_is_shown():
    shown = drawn([np.nan, -np.inf, 1e308, -1e308, 3], teach.Grid("S...G"))
    assert list(shown.numbers().values()) == ["NaN", "−∞", "1e308", "−1e308", "3"]
    assert shown.bar() == ["−1e308", "1e308"]


@pytest.mark.parametrize(("size", "ends"), [(1.95, ["0", "1.95"]), (-1.95, ["−1.95", "0"])])
def test_values_that_read_alike_do_not_span_the_colours(size, ends):
    assert drawn([size, size + 1e-4, 0], CORRIDOR).bar() == ends


def test_a_cliff_does_not_take_the_colours_from_the_other_q_values():
    q = np.tile(-np.arange(48.0)[:, None] / 4, 4)
    q[25:35, 2] = -100
    q[37:] = 0
    [panel] = teach.show_values(q, "CliffWalking-v1").scene.panels
    assert panel.charts[0].marks["cells"].scale.ends == ["≤ −9", "0"]


def test_many_large_tables_keep_their_numbers_in_a_small_output():
    grid = teach.Grid(["S" * 50] * 50)
    result = teach.show_values(list(np.random.default_rng(0).random((100, 2500, 4))), grid)
    assert result.scene.slider.captions[::19] == ["table 0", "table 99"]
    assert "20 of 100 tables" in result.scene.panels[0].charts[0].title
    assert len(LiveView().set(result.scene, final=True).state) < 1_300_000


def test_a_list_of_one_table_that_was_changed_in_place_is_pointed_out():
    with pytest.warns(UserWarning, match=r"v\.copy\(\)"):
        teach.show_values([np.zeros(3)] * 2, CORRIDOR)


@pytest.mark.parametrize(
    ("values", "env", "options", "message"),
    [
        (np.zeros(11), TEXTBOOK, {}, r"12 states, walls included.*\(12,\) or \(3, 4\)"),
        (np.zeros((4, 12)), TEXTBOOK, {}, r"values\.T for Q"),
        ([np.zeros(3), np.zeros((3, 4))], CORRIDOR, {}, r"one shape.*\(3,\), \(3, 4\)"),
        ([[0, 0], [0]], CORRIDOR, {}, "differ in length"),
        ([], CORRIDOR, {}, r"shape \(0,\)"),
        (None, CORRIDOR, {}, "numbers alone, and it is None"),
        ({0: 1.0}, CORRIDOR, {}, r"for state in range\(3\)"),
        ([0, 0, 0], CORRIDOR, {"against": 0.9}, "optimal_q"),
        ([0, 0, 0], CORRIDOR, {"gamma": 9}, "from 0 to 1"),
        ([0], "CartPole-v1", {}, "must be a teach.Grid"),
        (CORRIDOR, np.zeros(3), {}, "must be a teach.Grid"),
        ([0, 0, 0], gym.wrappers.TransformAction(CORRIDOR, abs, None), {}, "not known"),
    ],
)
def test_a_mistake_names_its_cause(values, env, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        teach.show_values(values, env, **options)


def test_the_entry_that_changes_is_outlined_on_its_own_side():
    step = Position("$\\down$ <b>", state=24, action=2, next_state=36)
    shown = Map(show_positions([np.zeros((48, 4))], "CliffWalking-v1", [step]).figure)
    corners = {tuple(corner) for corner in shown.part("highlight").get_paths()[0].vertices}
    assert corners == {(0.5, 2.5), (0, 3), (1, 3)}
    assert shown.part("next cell").get_paths()[0].get_extents().bounds == (0, 3, 1, 1)
    assert step.caption in words(shown.figure)
