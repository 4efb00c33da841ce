import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.logs import HEADER, monitor, scored

import nbviz
from nbviz import compare


def runs_of(comparison):
    return comparison.table.runs.to_dict()


def test_unequal_runs_share_a_grid_and_are_not_extrapolated():
    runs = [scored([0, 10, 20, 30]), scored([100], length=20), scored([4, 8], length=15)]
    curves = compare({"a": runs}, band="minmax").curves
    assert list(curves) == ["group", "step", "center", "low", "high", "runs"]
    assert curves.step.tolist() == [10, 15, 20, 30, 40]
    assert curves.runs.tolist() == [1, 2, 3, 2, 1]
    assert curves.center.tolist() == pytest.approx([0, 4.5, (110 + 16 / 3) / 3, 14, 30])
    assert curves.high.tolist() == pytest.approx([np.nan, 5, 100, 20, np.nan], nan_ok=True)


@given(st.lists(st.tuples(st.integers(1, 700), st.integers(1, 9)), min_size=1, max_size=4))
def test_each_place_counts_just_the_runs_that_span_it(shapes):
    runs = [scored([1] * episodes, length) for episodes, length in shapes]
    curves = compare({"a": runs}).curves
    spanning = sum(curves.step.between(length, n * length) for n, length in shapes)
    assert curves.runs.tolist() == spanning.tolist()
    assert curves.step.iloc[-1] == max(n * length for n, length in shapes)
    assert curves.center.to_numpy() == pytest.approx(1)


def test_smoothing_comes_before_thinning_and_keeps_the_newest_point(tmp_path):
    monitor(tmp_path, [0, 10] * 5000 + [1000])
    curves = compare(tmp_path, window=2).curves
    assert len(curves) <= 510
    assert set(curves.center[1:-1]) == {5}
    assert curves.iloc[-1][["step", "center"]].tolist() == [100_010, 505]


def test_time_and_frames_as_the_x_axis(tmp_path):
    monitor(tmp_path, [1, 2], seconds=0.25)
    assert compare(tmp_path, x="time").curves.step.diff().iloc[-1] == 0.25
    framed = compare(tmp_path, frame_skip=4)
    assert framed.curves.step.tolist() == [40, 80]
    assert framed.table.steps.tolist() == [20]


def test_the_table_by_hand():
    runs = [scored([0, 8, 10, 2]), scored([0, 2, 4, 10, 12]), scored([50, -50, 0, 0])]
    table = compare({"a": runs, "b": runs[0]}, window=2, target=7).table
    a, b = table.loc["a"], table.loc["b"]
    assert a[["runs", "steps", "min_steps"]].tolist() == [3, 50, 40]
    assert a[["final", "best"]].tolist() == pytest.approx([17 / 3, 20 / 3])
    # One resample in 27 is of one run alone, which is more than the 2.5% at either end.
    assert a[["final_low", "final_high"]].tolist() == pytest.approx([0, 11])
    assert a[["reached", "steps_to_target"]].tolist() == [2, 40]  # Of 30, 40 and never.
    assert (b.final, b.steps_to_target) == (6, 30)
    assert np.isnan(b.final_low)


def test_a_target_that_most_runs_miss_has_no_steps():
    table = compare({"a": [scored([9]), scored([0]), scored([0])]}, target=5).table
    assert table.reached["a"] == 1
    assert np.isnan(table.steps_to_target["a"])


def test_the_best_loss_is_the_lowest():
    with nbviz.Run(show=False) as run:
        for loss in (5, 1, 3):
            run.log(loss=loss)
    row = compare(run, metric="loss", target=2).table.iloc[0]
    assert row[["final", "best", "steps_to_target"]].tolist() == [3, 1, 2]


def test_a_group_mixes_patterns_paths_histories_and_runs_and_counts_each_once(tmp_path):
    for name in ("a-0", "a-1", "b"):
        monitor(tmp_path / name, [1])
    run = scored([1])
    sources = [f"{tmp_path}/a-*", tmp_path / "a-0", nbviz.load(tmp_path / "b"), run, run.history]
    assert runs_of(compare({"all": sources})) == {"all": 4}


def test_groups_with_no_labels_are_named_after_their_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["dqn-0", "dqn-1", "lr-0.1", "lr-0.3", "ppo_seed7"]
    paths = [monitor(Path("runs [old]", name), [1]).parent for name in names]
    by_name = {"dqn": 2, "lr-0.1": 1, "lr-0.3": 1}
    assert runs_of(compare(paths)) == by_name | {"ppo_seed7": 1}
    assert runs_of(compare("runs [old]/*", by="name")) == by_name | {"ppo": 1}
    assert runs_of(compare("runs [old]")) == {"runs [old]": 5}
    assert runs_of(compare("runs [old]/dqn-*")) == {"dqn-*": 2}
    assert runs_of(compare(paths[0] / "monitor.csv")) == {"dqn-0": 1}


def test_runs_split_by_config_keys_in_the_order_of_their_values(tmp_path):
    for i, size in enumerate([128, 64, 128, None]):
        monitor(tmp_path / f"trial{i}", [size or 0])
        config = {"seed": i, "model": {"size": size} if size else {}}
        (tmp_path / f"trial{i}" / "params.json").write_text(json.dumps(config))
    assert list(runs_of(compare(tmp_path, by="model.size")).items()) == [
        ("model.size=64", 1),
        ("model.size=128", 2),
        ("model.size=(not set)", 1),
    ]
    with pytest.raises(ValueError, match=r"key 'size'.*'model\.size'"):
        compare(tmp_path, by="size")


def test_what_was_left_out_is_in_one_warning(tmp_path):
    monitor(tmp_path / "good", [1, 2])
    monitor(tmp_path / "diverged", [1, "inf"])
    monitor(tmp_path / "new", [])
    monitor(tmp_path / "empty", []).write_text("")
    monitor(tmp_path / "torn", []).write_text(f"{HEADER}1,10,1\n2,1")
    with pytest.warns(UserWarning, match="lacks some data") as caught:
        assert runs_of(compare({"a": f"{tmp_path}/*"})) == {"a": 3}
    assert len(caught) == 1
    for words in ("diverged: left out 1 of 2", "new", "0 bytes", "Skipped 1 row"):
        assert words in str(caught[0].message)


@pytest.mark.parametrize(
    ("groups", "options", "error", "words"),
    [
        ("nowhere", {}, FileNotFoundError, "no file or folder at nowhere"),
        ({"a": "run", "b": "x-*"}, {}, FileNotFoundError, r"x-\* matches nothing"),
        ({}, {}, ValueError, "nothing to compare"),
        ({"a": []}, {}, ValueError, "empty list"),
        ({"a": 3}, {}, TypeError, "must be a path"),
        (pd.DataFrame({"path": []}), {}, ValueError, "empty table"),
        (np.zeros((2, 2, 2)), {}, ValueError, r"shape \(2, 2, 2\)"),
        ("run", {"xlim": (5, 1)}, ValueError, "the lower first"),
        ("run", {"ylim": 5}, TypeError, r"\(low, high\)"),
        ("run", {"ylim": {"loss": (0, 1)}}, ValueError, "key of ylim"),
        ("run", {"x": "epoch"}, ValueError, "no column 'epoch'. Choose x from"),
        ("run", {"metric": []}, TypeError, "list of those"),
        ("run", {"metric": ["return", "los"]}, ValueError, "no series 'los'"),
        ("run", {"panels": ["a", "b"]}, TypeError, "one config key"),
        ("run", {"panels": "task"}, FileNotFoundError, r"\{task\} in the path"),
        ("run", {"metric": "retrun"}, ValueError, "Choose a metric from: 'return'"),
        ("run", {"band": "sem"}, ValueError, "band must be one of 'ci'"),
        ("run", {"window": 0}, ValueError, "1 or more"),
        ("run", {"target": np.nan}, ValueError, "finite"),
        ("run", {"by": "lr"}, FileNotFoundError, "needs a params.json"),
    ],
)
def test_mistakes_name_their_cause(tmp_path, monkeypatch, groups, options, error, words):
    monkeypatch.chdir(tmp_path)
    monitor(tmp_path / "run", [1])
    with pytest.raises(error, match=words):
        compare(groups, **options)


@pytest.mark.skipif("NBVIZ_REAL_LOGS" not in os.environ, reason="NBVIZ_REAL_LOGS is not set")
def test_real_seeds_give_what_pandas_gives():
    folder = Path(os.environ["NBVIZ_REAL_LOGS"], "multi_seed", "ikostrikov-halfcheetah")
    table = compare(folder, by="name", window=100).table
    assert len(table) == 2
    for name, row in table.iterrows():
        logs = [pd.read_csv(path, skiprows=1) for path in folder.glob(f"{name}-*/*.csv")]
        assert row.runs == len(logs)
        assert row.final == pytest.approx(np.mean([log.r[-100:].mean() for log in logs]))
        assert row.best == pytest.approx(np.mean([log.r.rolling(100).mean().max() for log in logs]))
