import gymnasium as gym
import numpy as np
import pytest
from matplotlib import colormaps
from support.figures import words

from nbviz import Decision, teach
from nbviz.plot import ValueMap

GREY = pytest.approx([0.75, 0.7, 0.78], abs=0.02)  # With a trace of the lowest colour.


def lake(**options):
    return gym.make("FrozenLake-v1", is_slippery=False, **options)


class Room(gym.Env):
    """3 by 5, observed as (row, column). Its actions count from 1, and one is a diagonal."""

    observation_space = gym.spaces.MultiDiscrete([3, 5])
    action_space = gym.spaces.Discrete(3, start=1)

    def reset(self, *, seed=None, options=None):
        self.s = 7
        return np.array(divmod(self.s, 5)), {}

    def step(self, action):
        self.s = (self.s + {1: -5, 2: 1, 3: 4}[action]) % 15
        return np.array(divmod(self.s, 5)), 0.0, False, False, {}


def walk(*actions, env=lake):
    def during(run):
        watched = run.watch(env())
        watched.reset(seed=0)
        for action in actions:
            watched.step(action)

    return during


@pytest.mark.parametrize(
    ("make", "options", "cell"),
    [
        (lambda: lake(desc=["SFFFF", "FFFFF", "FFFFG"]), {}, (1, 2)),
        (lambda: gym.make("CliffWalking-v1"), {}, (1, 5)),
        (Room, {"shape": (3, 5), "directions": {3: (1, -1), 2: "Right", 1: "up"}}, (1, 2)),
    ],
)
def test_each_arrow_points_where_stepping_the_env_goes(mapped, make, options, cell):
    env = make().unwrapped
    columns = 12 if hasattr(env, "_cliff") else 5
    for action in range(env.action_space.start, env.action_space.start + env.action_space.n):
        env.reset(seed=0)
        env.s = cell[0] * columns + cell[1]
        env.step(action)
        went = tuple(np.subtract(divmod(env.s, columns), cell).tolist())
        drawn = mapped(lambda _, a=action: Decision(a, value=1), make, ValueMap(**options))
        assert drawn.arrows()[cell] == {went}


def test_row_0_is_at_the_top_and_cells_are_square(mapped):
    axes = mapped(lambda _: 0, "CliffWalking-v1", ValueMap()).figure.axes[0]
    (x0, y0), (x1, y1) = axes.transData.transform([(0, 0), (1, 1)])
    assert x1 - x0 == pytest.approx(y0 - y1, rel=0.01)
    assert x1 > x0


def test_values_ties_holes_goals_visits_and_unvisited_cells_are_all_told_apart(mapped):
    q = np.zeros((16, 4))
    q[0], q[1] = [0, 2, 2, 0], [0, 6, 0, 0]
    during = walk(2, 0, 2, 1)  # Right, back, right, and down into a hole.
    drawn = mapped(lambda s: Decision(0, q_values=q[s]), lake, ValueMap(visits=True), during)
    assert drawn.arrows() == {(0, 0): {(1, 0), (0, 1)}, (0, 1): {(1, 0)}}
    assert drawn.marks("×") == {(1, 1), (1, 3), (2, 3), (3, 0)}
    assert drawn.marks("★") == {(3, 3)}
    assert drawn.colors()[0, :2] == pytest.approx(colormaps["viridis"]([0.0, 1.0])[:, :3], abs=0.01)
    assert drawn.colors()[0, 2] == GREY
    assert drawn.bar() == ["2", "6"]
    assert drawn.numbers(1) == {(0, 0): "2", (0, 1): "2", (1, 1): "1"}


def test_the_cliff_is_marked_where_the_env_charges_100(mapped):
    moves = gym.make("CliffWalking-v1").unwrapped.P
    falls = {(3, column) for column in range(12) if moves[24 + column][2][0][2] == -100}
    assert mapped(lambda _: 0, "CliffWalking-v1", ValueMap()).marks("×") == falls


@pytest.mark.parametrize("steps", [0, 5])
def test_where_no_visits_were_counted_no_cell_is_called_unvisited_even_if_actions_tie(
    mapped, steps
):
    def report(run):
        if steps:
            run.advance(steps)
            run.log_episode(0, steps)

    drawn = mapped(lambda s: Decision(0, q_values=[s] * 4), lake, ValueMap(), report)
    assert "unvisited" not in words(drawn.figure)
    assert (drawn.numbers()[2, 1], len(drawn.arrows()[2, 1])) == ("9", 4)


def test_a_grid_has_its_walls_and_the_rewards_of_its_endings(mapped):
    grid = teach.Grid(["S#G", "..g"], rewards={"g": 0.5})
    drawn = mapped(lambda s: Decision(0, value=s), grid, ValueMap())
    assert drawn.numbers() == {(0, 0): "0", (1, 0): "3", (1, 1): "4"}
    assert (drawn.marks("+1"), drawn.marks("+0.5")) == ({(0, 2)}, {(1, 2)})
    assert drawn.colors()[0, 1] == pytest.approx([0.55] * 3, abs=0.01)
    assert "wall" in words(drawn.figure)


def test_a_policy_is_shown_what_the_observation_wrappers_make_of_each_cell(mapped):
    def one_hot():
        return gym.wrappers.FlattenObservation(lake())

    during = walk(1, 2, env=one_hot)
    drawn = mapped(lambda seen: 1 if seen[4] else 3, one_hot, ValueMap(visits=True), during)
    assert [cell for cell, ways in drawn.arrows().items() if ways == {(1, 0)}] == [(1, 0)]
    assert drawn.numbers(1) == {(0, 0): "1", (1, 0): "1", (1, 1): "1"}
    assert "Greedy action" in words(drawn.figure)


def test_observe_holes_and_goals_describe_any_other_grid(mapped):
    values = ValueMap(
        shape=(5, 3),
        directions=["left", "down", "stay"],
        observe=lambda row, column: np.array([column, row]),
        holes=[(4, 0)],
        goals=[(0, 2)],
    )
    drawn = mapped(lambda seen: 2 if seen.tolist() == [1, 3] else 1, Room, values)
    assert [cell for cell, ways in drawn.arrows().items() if ways == {(1, 0)}] == [(3, 1)]
    assert (drawn.marks("×"), drawn.marks("★")) == ({(4, 0)}, {(0, 2)})


def test_a_value_that_is_not_finite_is_marked_and_leaves_the_scale_alone(mapped):
    worth = {1: np.nan, 2: np.inf}
    drawn = mapped(lambda s: Decision(0, value=worth.get(s, s)), lake, ValueMap())
    assert drawn.bar() == ["0", "14"]
    assert "NaN or ∞" in words(drawn.figure)


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("Blackjack-v1", {}, "pass shape= and directions="),
        (Room, {"shape": (3, 5)}, "directions of this env's actions are not known"),
        (Room, {"directions": ["up"] * 3}, "Pass shape="),
        (Room, {"shape": (3, 5), "directions": ["up"]}, "one entry for each action"),
        (Room, {"shape": (5, 3), "directions": ["up"] * 3}, "do not fit a grid"),
        (lake, {"shape": (3, 5)}, "do not fit a grid"),
        (lake, {"goals": [(4, 0)]}, "outside a grid"),
        (lambda: gym.wrappers.TransformAction(lake(), lambda a: 3 - a, None), {}, "not known"),
        ("CartPole-v1", {"dimensions": (0, "height")}, "from 0 to 3, or by the names"),
        ("CartPole-v1", {"at": [0, 0]}, "of 4 numbers"),
    ],
)
def test_a_map_that_does_not_fit_its_env_says_why_and_the_run_goes_on(
    mapped, env, options, message
):
    with pytest.warns(UserWarning, match=message):
        drawn = mapped(lambda _: 1, env, ValueMap(**options))
    assert "ValueMap failed" in words(drawn.figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": 4}, r"must be \(rows, columns\)"),
        ({"shape": (1000, 1000)}, "at most 10,000 cells"),
        ({"directions": ["upward"]}, "must be one of 'up'"),
        ({"goals": (3, 3)}, r"Each of goals must be \(row, column\)"),
        ({"limits": ((1, 0), (0, 1))}, "each low under its high"),
        ({"shape": (2, 2), "dimensions": (0, 1)}, "Pass one kind"),
    ],
)
def test_a_wrong_argument_is_refused_at_once(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ValueMap(**options)
