import gymnasium as gym
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from support.figures import titles, words

from nbviz import Decision
from nbviz.display import style
from nbviz.plot import ValueMap


def test_value_and_action_lie_where_the_axes_say(mapped):
    def swing(seen):
        return Decision(2 if seen[1] > 0 else 0, value=seen[0])

    drawn = mapped(swing, "MountainCar-v0", ValueMap(), lambda run: run.advance(1))
    assert titles(drawn.figure) == ["Value", "Greedy action"]
    assert drawn.figure.axes[0].get_xlim() == pytest.approx((-1.2, 0.6))
    assert drawn.figure.axes[0].get_ylim() == pytest.approx((-0.07, 0.07))
    assert drawn.figure.axes[0].get_xlabel() == "position"
    assert drawn.figure.axes[0].get_ylabel() == "velocity"
    assert drawn.bar() == ["−1.16", "0.562"]  # The middles of the outer cells.
    assert (np.diff(drawn.colors()[0, :, 1]) > 0).all()  # Greener toward the right.
    legend = drawn.figure.axes[1].get_legend()
    keys = zip(legend.get_texts(), legend.legend_handles, strict=True)
    color = {label.get_text(): handle.get_facecolor()[:3] for label, handle in keys}
    assert np.allclose(drawn.colors(1)[12:], color["left"])
    assert np.allclose(drawn.colors(1)[:12], color["right"])


def test_the_other_dimensions_are_held_where_at_says(mapped):
    limits = ((0, 24), (-0.24, 0))

    def policy(seen):
        """It goes right only in the two cells with the least velocity and angle."""
        is_held = seen[[0, 3]].tolist() == [1.5, -2]
        return int(is_held and seen[1] in (0.5, 1.5) and seen[2] == pytest.approx(-0.235))

    values = ValueMap(dimensions=("velocity", 2), limits=limits, at=[1.5, 9, 9, -2])
    colors = mapped(policy, "CartPole-v1", values).colors(1)
    _, counts = np.unique(colors.reshape(24 * 24, -1), axis=0, return_counts=True)
    assert sorted(counts) == [2, 24 * 24 - 2]


def test_visits_fall_in_the_cells_of_numpy_s_histogram(mapped):
    seen = []

    def during(run):
        env = run.watch(gym.make("MountainCar-v0"))
        seen.append(env.reset(seed=0)[0])
        seen.extend(env.step(2 * (step // 30 % 2))[0] for step in range(200))

    drawn = mapped(lambda _: Decision(1, value=0), "MountainCar-v0", ValueMap(visits=True), during)
    x, y = np.transpose(seen)
    counts = np.histogram2d(y, x, 24, [(-0.07, 0.07), (-1.2, 0.6)])[0][::-1]
    assert drawn.bar(2)[-1] == str(int(counts.max()))
    assert ((drawn.colors(1) == to_rgb(style.ORANGE)).all(axis=-1) == (counts > 0)).all()


def test_a_continuous_action_gets_a_scale_and_missing_values_a_sentence(mapped):
    drawn = mapped(lambda seen: seen[:1], "Pendulum-v1", ValueMap(), lambda run: run.advance(1))
    assert "This policy gives no values" in words(drawn.figure)
    assert drawn.bar(1) == ["−2", "2"]
    red, _, blue = drawn.colors(1)[0].T
    assert red[0] < blue[0]
    assert red[-1] > blue[-1]
