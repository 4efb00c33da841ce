import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbviz
from nbviz.core.table import Table
from nbviz.core.text import short


def test_an_empty_history_has_its_columns():
    history = nbviz.History()
    assert list(history.episodes) == ["step", "episode_return", "length", "time"]
    assert list(history.metrics) == ["name", "step", "time", "value"]
    assert list(history.evaluations) == [
        *("step", "time", "return_mean", "return_std", "return_min", "return_max"),
        *("length_mean", "length_std"),
    ]
    assert len(history.episodes) == len(history.metrics) == len(history.evaluations) == 0


def test_changing_a_table_changes_nothing_in_the_run():
    with nbviz.Run(show=False) as run:
        run.log_episode(1.5, 3)
    table = run.history.episodes
    table.loc[0, "episode_return"] = 9
    assert run.history.episodes["episode_return"].tolist() == [1.5]


@given(st.lists(st.tuples(st.sampled_from(["append", "extend", "read"]), st.integers(0, 400))))
def test_a_table_holds_its_rows_in_order_however_they_came(moves):
    table, count = Table("a", "b"), 0
    for move, size in moves:
        rows = range(count, count + size)
        if move == "append":
            for row in rows:
                table.append((row, -row))
        elif move == "extend":
            table.extend(a=rows, b=-np.array(rows))
        else:
            assert len(table["a"]) == count
            continue
        count += size
    assert len(table) == count
    assert table["b"].tolist() == [-row for row in range(count)]


def test_a_logged_point_takes_under_50_bytes():
    with nbviz.Run(show=False) as run:
        tracemalloc.start()
        for step in range(20_000):
            run.log(loss=step / 7)
        used, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert used / 20_000 < 50


@given(st.floats(-1e14, 1e14))
def test_a_short_number_reads_back_within_its_digits(value):
    text = short(value)
    scale = {"k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}.get(text[-1], 1)
    assert float(text.rstrip("kMGT")) * scale == pytest.approx(value, rel=6e-3, abs=1e-320)
    assert len(text) <= 10
    assert short(math.nan) == "nan"
