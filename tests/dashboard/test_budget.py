import time

import ipywidgets
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbviz
from nbviz.core.internal import internal
from nbviz.dashboard.budget import Budget


def simulate(costs, silence, panels=1):
    """Draw times in a loop that reports in every other stretch of ``silence`` seconds."""
    budget, now, due, starts = Budget(), 0.0, 0.0, []
    for cost in costs:
        now = max(now, due)
        if silence and now // silence % 2:
            now = (now // silence + 1) * silence
        starts.append(now)
        late, now = now - due, now + cost
        due = now + budget.wait_after(cost, late, panels)
    return np.array(starts)


@given(st.lists(st.floats(1e-4, 2), min_size=1, max_size=5), st.sampled_from([0, 0.1, 0.3, 5]))
def test_drawing_takes_under_four_percent_in_the_long_run(pattern, silence):
    costs = pattern * 300
    assert sum(costs[:-1]) / simulate(costs, silence)[-1] < 0.04
    assert sum(costs[:-1]) / simulate(costs, silence, panels=7)[-1] < 0.02


@pytest.mark.parametrize("silence", [0, 0.05, 0.1, 0.15, 0.2])
def test_quick_draws_come_four_times_a_second_even_around_model_updates(silence):
    assert 4 <= 300 / simulate([0.004] * 300, silence)[-1] < 5


def test_a_new_dashboard_does_not_start_at_the_pace_of_an_old_one():
    with nbviz.Run(
        [nbviz.plot.Loss(), nbviz.plot.Clear(after_train=True)], output=ipywidgets.Output()
    ) as run:
        for _ in range(3):
            run.log(loss=1)
            wait = internal(run).dashboard.due - time.perf_counter()
            assert wait <= 1
            time.sleep(max(wait, 0) + 0.01)


def test_after_ten_minutes_draws_come_every_two_seconds():
    starts = simulate([0.004] * 1_200, 0)
    assert np.diff(starts[starts > 600]) == pytest.approx(2, abs=0.01)
    assert starts[-1] > 700
