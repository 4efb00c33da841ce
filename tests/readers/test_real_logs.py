"""Other projects' logs, against the figures that each format's own reader gives."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import nbviz
from nbviz.readers.loading import find_runs
from nbviz.readers.series import series

ROOT = Path(os.environ.get("NBVIZ_REAL_LOGS") or "no-real-logs")
INDEX = ROOT / "expected.json"
CASES = json.loads(INDEX.read_text()) if INDEX.exists() else []

pytestmark = [
    pytest.mark.skipif("NBVIZ_REAL_LOGS" not in os.environ, reason="NBVIZ_REAL_LOGS is not set"),
    pytest.mark.filterwarnings("error::UserWarning"),
]


def cases(*formats):
    chosen = [case for case in CASES if case["format"] in formats and case["expected"]]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case["path"])


def test_every_listed_log_has_a_format_that_is_checked_here():
    assert {case["format"] for case in CASES} == {
        *("monitor_csv", "progress_csv", "progress_json", "progress_txt"),
        *("evaluations_npz", "recorder_npy", "tfevents"),
    }


@cases("monitor_csv")
def test_monitor_logs_match(case):
    episodes, expected = nbviz.load(ROOT / case["path"]).episodes, case["expected"]
    assert len(episodes) == expected["episodes"]
    if len(episodes):
        assert episodes.step.iloc[-1] == expected["total_steps"]
        assert episodes.episode_return.mean() == pytest.approx(expected["mean_return"], rel=1e-12)
        assert episodes.episode_return.iloc[-1] == expected["last_return"]


@cases("progress_csv", "progress_json", "progress_txt", "tfevents")
def test_series_match(case):
    metrics, expected = nbviz.load(ROOT / case["path"]).metrics, case["expected"]
    wanted = expected.get("columns", expected.get("tags"))
    assert metrics.empty == (not wanted)
    for name, figures in wanted.items():
        rows = metrics[metrics.name == name]
        assert len(rows) == figures["count"]
        assert rows.value.sum() == pytest.approx(figures["sum"], rel=1e-12)
        last = figures.get("last", figures.get("last_value"))
        assert rows.value.iloc[-1] == pytest.approx(last, rel=1e-12)
        if "last_step" in figures:
            assert rows.step.iloc[-1] == figures["last_step"]


@cases("evaluations_npz", "recorder_npy")
def test_evaluations_match(case):
    evaluations, expected = nbviz.load(ROOT / case["path"]).evaluations, case["expected"]
    assert len(evaluations) == expected["shape"][0] - ("placeholder" in case["quirks"])
    assert evaluations.step.iloc[-1] == expected["last_step"]
    assert evaluations.return_mean.iloc[-1] == pytest.approx(expected["last_mean_return"])
    assert np.isfinite(evaluations.return_mean).all()


@pytest.mark.parametrize("path", [case["path"] for case in CASES if not case["expected"]])
def test_zero_byte_logs_are_named_as_empty(path):
    with pytest.raises(ValueError, match=r"zero-bytes.*is empty"):
        nbviz.load(ROOT / path)


def test_a_table_and_the_event_file_of_one_run_count_once(tmp_path):
    shutil.copytree(ROOT / "progress_csv/sb3-jobshop", tmp_path / "run")
    shutil.copytree(ROOT / "tfevents/sb3-jobshop", tmp_path / "run/PPO_1")
    step, _, value = series(nbviz.load(tmp_path / "run"), "return")
    assert step.tolist() == list(range(2048, 51201, 2048))
    assert value[-1] == pytest.approx(-12.210000000000006, rel=1e-12)


def test_folders_of_seeds_are_found_as_runs():
    assert len(find_runs(ROOT / "multi_seed/ikostrikov-halfcheetah")) == 10
    assert len(find_runs(ROOT / "multi_seed/spinup-cartpole")) == 6
