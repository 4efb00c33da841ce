"""The expected values are rliable 1.2.0's, for the same scores."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from support.figures import words

from nbviz import compare
from nbviz.comparison import statistics

RANDOM = np.random.RandomState(0)
SCORES = {  # Runs by tasks, with ties.
    "a": (RANDOM.rand(8, 5) * 1.3).round(1),
    "b": (RANDOM.rand(8, 5) * [0.5, 1, 1, 0.8, 1.2]).round(1),
}
NAMES = ["iqm", "mean", "median", "optimality_gap"]
RLIABLE = {
    "a": ([0.78, 0.7425, 0.725, 0.2975], [0.675, 0.6425, 0.575, 0.215], [0.885, 0.84, 0.9, 0.3875]),
    "b": (
        [0.295, 0.3625, 0.3875, 0.6375],
        [0.21, 0.2825, 0.25, 0.5525],
        [0.41, 0.4475, 0.4875, 0.7175],
    ),
}


def results(scores, scale=1.0, column="return"):
    """Each run goes from 0 at step 0 to its score at step 100."""
    rows = [
        {"algorithm": name, "task": f"t{task}", "seed": seed, "step": step, column: value}
        for name, matrix in scores.items()
        for (seed, task), score in np.ndenumerate(matrix)
        for step, value in ((0, 0), (100, score * scale))
    ]
    return pd.DataFrame(rows)


def compared(table, **options):
    return compare(table, by="algorithm", panels="task", **options)


@pytest.fixture(scope="module")
def comparison():
    return compared(results(SCORES, 1000))


def test_the_statistics_and_their_intervals_are_rliables(comparison):
    table = comparison.aggregate(normalize=(0, 1000)).table
    assert table[["tasks", "runs"]].to_numpy().tolist() == [[5, 40], [5, 40]]
    for name, (values, lows, highs) in RLIABLE.items():
        row = table.loc[f"algorithm={name}"]
        assert row[NAMES].tolist() == pytest.approx(values)
        assert row[[f"{n}_low" for n in NAMES]].tolist() == pytest.approx(lows, abs=0.015)
        assert row[[f"{n}_high" for n in NAMES]].tolist() == pytest.approx(highs, abs=0.015)
    ends = ("", "_low", "_high")
    a_beats_b = [table.loc["algorithm=a", f"beats algorithm=b{end}"] for end in ends]
    b_beats_a = [table.loc["algorithm=b", f"beats algorithm=a{end}"] for end in ends]
    assert a_beats_b[0] == pytest.approx(0.78125)
    assert a_beats_b[1:] == pytest.approx([0.6906, 0.8767], abs=0.015)
    assert b_beats_a == pytest.approx([1 - 0.78125, 1 - 0.8767, 1 - 0.6906], abs=0.015)


def test_the_profile_is_rliables():
    found = statistics.profile(list(SCORES["a"].T), np.array([0.25, 0.5, 1.0]), seed=0)
    assert found.value == pytest.approx([0.85, 0.775, 0.2])
    assert found.low == pytest.approx([0.75, 0.65, 0.1], abs=0.026)  # One run is 0.025.
    assert found.high == pytest.approx([0.95, 0.875, 0.325], abs=0.026)


def test_each_task_may_have_its_own_range_and_number_of_runs():
    table = results({"a": np.array([[10, -200], [30, -100], [20, 0]])})
    table = table[(table.task == "t0") | (table.seed < 1)]
    row = compared(table).aggregate({"t0": (0, 40), "t1": (-400, 400)}).table.iloc[0]
    assert row[["runs", "mean", "iqm"]].tolist() == pytest.approx([4, (0.5 + 0.25) / 2, 0.375])


def test_a_task_that_one_group_lacks_is_left_out_for_all():
    table = results({"a": np.array([[1, 9]]), "b": np.array([[2]])})
    with pytest.warns(UserWarning, match="t1 is left out for all, since 'algorithm=b'"):
        found = compared(table).aggregate().table
    assert found["mean"].tolist() == [1, 2]
    assert found.mean_low.isna().all()  # One run gives no interval.


def test_runs_of_unlike_length_are_named_and_can_be_scored_at_one_step():
    comparison = compare({"long": [np.arange(1.0, 21)], "short": [np.arange(1.0, 11)]})
    with pytest.warns(UserWarning, match="'short' is scored at step 10, and another run at 20"):
        assert comparison.aggregate().table["mean"].tolist() == [20, 10]
    assert comparison.aggregate(at=8).table["mean"].tolist() == [8, 8]
    with pytest.warns(UserWarning, match="spans only the steps 1 to 10"):
        assert comparison.aggregate(at=15).table["mean"].to_dict() == {"long": 15}


def test_the_lower_loss_beats_the_higher():
    table = results({"a": np.array([[1], [2]]), "b": np.array([[3], [4]])}, column="loss")
    found = compared(table, metric="loss").aggregate().table
    assert found.loc["algorithm=a", "beats algorithm=b"] == 1


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"normalize": 1000}, TypeError, r"\(low, high\)"),
        ({"normalize": (1, 1)}, ValueError, "two different"),
        ({"normalize": {"t0": (0, 1)}}, ValueError, "no range for the panel 't1'"),
        ({"metric": "length"}, ValueError, "one of 'return'"),
        ({"at": 500}, ValueError, "no run spans step 500"),
    ],
)
def test_mistakes_name_their_cause(comparison, options, error, cause):
    with pytest.raises(error, match=cause):
        comparison.aggregate(**options)


def test_the_figure_draws_the_table_and_a_gap_only_where_it_means_something(comparison):
    figure = comparison.aggregate((0, 1000)).figure
    bars = [bar.get_paths()[0].get_extents().intervalx for bar in figure.axes[0].collections]
    assert np.ravel(bars) == pytest.approx([0.675, 0.885, 0.21, 0.41], abs=0.015)
    for text in ("Optimality gap", "Performance profile", "a > b", "5 tasks with 8 runs each"):
        assert text in words(figure)
    raw = words(comparison.aggregate().figure)
    assert "Optimality gap" not in raw
    assert "not normalised" in raw


def test_both_figures_are_whole_and_their_pdf_has_real_fonts(tmp_path):
    names = [r"$\nope$ <b>", "_a rather long name of a method, with its settings " * 2]
    comparison = compared(results(dict(zip(names, SCORES.values(), strict=True))))
    for shown in (comparison, comparison.aggregate((0, 1))):
        figure = shown.figure
        figure.canvas.draw()
        assert names[0] in words(figure)
        box = figure.get_tightbbox().transformed(figure.dpi_scale_trans)
        assert all(figure.bbox.padded(1).contains(*corner) for corner in box.corners())
        assert all(not text.get_parse_math() for text in figure.findobj(Text) if "$" in str(text))
        pdf = shown.save(tmp_path / "figure.pdf").read_bytes()
        assert b"FontFile2" in pdf
        assert b"/Type3" not in pdf
