"""The curve maths, against pandas and scipy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nbviz.curves.bands import BANDS, CENTERS, spread
from nbviz.curves.smoothing import METHODS, smoothed

NUMBERS = st.floats(-1e6, 1e6, allow_subnormal=False)
PANDAS = {
    "mean": lambda series, window: series.rolling(window, min_periods=1).mean(),
    "median": lambda series, window: series.rolling(window, min_periods=1).median(),
    "ema": lambda series, window: series.ewm(span=window).mean(),
}
SCIPY = {
    "mean": np.mean,
    "median": np.median,
    "iqm": lambda values, axis: stats.trim_mean(values, 0.25, axis=axis),
}


@pytest.mark.parametrize("method", METHODS)
@given(values=st.lists(NUMBERS, max_size=70), window=st.integers(1, 80))
def test_smoothing_agrees_with_pandas(method, values, window):
    expected = PANDAS[method](pd.Series(values, dtype=float), window)
    np.testing.assert_allclose(smoothed(np.array(values), method, window), expected, atol=1e-6)


@pytest.mark.parametrize(("method", "second"), [("mean", 15), ("median", 15), ("ema", 50 / 3)])
def test_smoothing_none_one_and_two_points(method, second):
    assert smoothed(np.array([]), method, 3).tolist() == []
    assert smoothed(np.array([10.0]), method, 3).tolist() == [10]
    assert smoothed(np.array([10.0, 20.0]), method, 3) == pytest.approx([10, second])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("window", [2, 50, 10**20])
def test_a_constant_stays_constant_up_to_both_edges(method, window):
    assert smoothed(np.full(200, -7.0), method, window) == pytest.approx(np.full(200, -7.0))


def test_one_huge_value_does_not_swamp_later_means():
    assert smoothed(np.array([1e30, 1, 1, 2, 4]), "mean", 2)[2:].tolist() == [1, 1.5, 3]


@pytest.mark.parametrize("center", CENTERS)
@given(values=st.lists(NUMBERS, min_size=1, max_size=13))
def test_centres_agree_with_scipy(center, values):
    found = spread(np.array(values)[:, None], center, None).center
    assert found == pytest.approx([SCIPY[center](values, axis=0)], abs=1e-6)


@pytest.mark.parametrize("center", CENTERS)
def test_the_interval_agrees_with_scipys_bootstrap(center):
    values = np.random.default_rng(1).gamma(2, size=(25, 6))
    theirs = stats.bootstrap(
        (values,), SCIPY[center], method="percentile", n_resamples=20_000, random_state=0
    ).confidence_interval
    ours, width = spread(values, center, "ci"), theirs.high - theirs.low
    # A median's bootstrap moves in whole gaps between runs, so some columns may be one gap off.
    errors = np.abs([ours.low - theirs.low, ours.high - theirs.high]) / width
    assert (np.median(errors) if center == "median" else errors.max()) < 0.05


def test_the_interval_covers_the_true_mean_about_as_often_as_it_says():
    found = spread(np.random.default_rng(0).normal(size=(40, 1000)), "mean", "ci")
    assert 0.92 < np.mean((found.low < 0) & (found.high > 0)) < 0.97


def test_the_bootstrap_follows_its_seed_and_ignores_the_order_of_runs():
    values = np.random.default_rng(0).normal(size=(8, 5))
    first = spread(values, "mean", "ci", seed=3).low.tolist()
    assert spread(values[::-1], "mean", "ci", seed=3).low.tolist() == first
    assert spread(values, "mean", "ci", seed=4).low.tolist() != first


@pytest.mark.parametrize(
    ("band", "edges"),
    [("minmax", (0, 10)), ("std", (4 - 14**0.5, 4 + 14**0.5)), ("split", (1, 10))],
)
def test_bands_by_hand(band, edges):
    found = spread(np.array([[0.0], [2], [4], [10], [np.nan]]), "mean", band)
    assert (found.low[0], found.high[0]) == pytest.approx(edges)
    assert (found.center[0], found.runs[0]) == (4, 4)


@given(
    st.lists(NUMBERS, min_size=2, max_size=9), st.sampled_from(BANDS), st.sampled_from([*CENTERS])
)
def test_a_band_holds_its_centre(values, band, center):
    found = spread(np.array(values)[:, None], center, band)
    assert found.low[0] - 1e-6 <= found.center[0] <= found.high[0] + 1e-6
