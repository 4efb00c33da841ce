import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from nbviz.curves import limits
from nbviz.curves.trace import BUCKETS, Trace, running_mean

values = st.floats(-1e6, 1e6) | st.sampled_from([np.nan, np.inf, -np.inf])


@given(st.lists(values, max_size=40), st.integers(1, 50))
def test_the_running_mean_agrees_with_pandas(series, window):
    finite = pd.Series(series, dtype=float).replace([np.inf, -np.inf], np.nan)
    expected = finite.rolling(window, min_periods=1).mean().where(finite.notna())
    np.testing.assert_allclose(running_mean(np.array(series), window), expected, atol=1e-6)


def test_one_huge_value_does_not_swamp_later_means():
    assert running_mean(np.array([1e30, 1, 2, 3]), 2)[-1] == 2.5


@given(st.integers(0, 99), st.lists(st.integers(1, 900), min_size=1, max_size=9), st.booleans())
def test_thinning_keeps_the_extremes_and_the_newest_x_however_points_arrive(seed, sizes, ordered):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(1, 50, sum(sizes)).cumsum().astype(float), rng.normal(size=sum(sizes))
    x = x if ordered else rng.permutation(x)
    trace = Trace(window=5)
    for end in np.cumsum(sizes):
        thinned = trace.thin(x[:end], y[:end])
        assert len(thinned.x) <= BUCKETS
        assert (thinned.low.min(), thinned.high.max()) == (y[:end].min(), y[:end].max())
        assert thinned.x[-1] == x[:end].max()
        assert (np.diff(thinned.x) > 0).all()


def test_the_thinned_line_of_a_ramp_lags_by_half_a_window():
    ramp, trace = np.arange(50_000.0), Trace(window=11)
    for end in range(1_000, 50_001, 7_000):
        thinned = trace.thin(ramp[:end], ramp[:end])
    np.testing.assert_allclose(thinned.smooth[1:-1], thinned.x[1:-1] - 5)


def test_a_lone_nan_among_many_points_is_marked():
    y = np.ones(100_000)
    y[70_000] = np.nan
    thinned = Trace().thin(None, y)
    np.testing.assert_allclose(thinned.gaps, [70_000], atol=100_000 / BUCKETS)
    assert (thinned.smooth == 1).all()


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=50))
def test_limits_always_hold_the_data(series):
    current = None
    for end in range(1, len(series) + 1):
        low, high = min(series[:end]), max(series[:end])
        current = limits.with_headroom(low, high, current)
        assert current[0] <= low <= high <= current[1]
        assert current[0] < current[1]


def test_limits_jump_seldom():
    x = y = None
    seen = set()
    for step in range(100, 100_000):
        x, y = limits.extended(0, step, x, 2, None), limits.with_headroom(0, step, y)
        seen.add((x, y))
    assert len(seen) < 35


@given(st.integers(0, 99), st.integers(0, 30))
def test_a_replaced_last_point_leaves_the_envelope(seed, added):
    y = np.random.default_rng(seed).normal(size=1_000 + added)
    trace = Trace()
    trace.thin(None, np.r_[y[:999], 1e6])
    assert trace.thin(None, y).high.max() == y.max()
