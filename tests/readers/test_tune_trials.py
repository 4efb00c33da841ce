"""Trial folders, written by Ray Tune's own loggers. They need no running Ray."""

import shutil
import sys

import pytest
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback, TBXLoggerCallback

import nbviz
from nbviz.core.internal import internal
from nbviz.core.problems import LogError
from nbviz.readers.loading import find_runs
from nbviz.readers.series import series


class Trial:
    checkpoint = None
    evaluated_params = None

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.local_path = self.path = str(folder)
        self.config = {"lr": 0.1}

    def init_local_path(self):
        pass


def report(folder, results, first=1):
    trial = Trial(folder)
    for logger in (CSVLoggerCallback(), JsonLoggerCallback(), TBXLoggerCallback()):
        logger.log_trial_start(trial)
        for i, result in enumerate(results, first):
            tune = {"training_iteration": i, "time_total_s": i * 2.0, "done": False, "pid": 7}
            labels = {"trial_id": "12345e67", "node_ip": "192.168.100.200", "config": trial.config}
            logger.log_trial_result(i, trial, {**tune, **labels, **result})
        logger.log_trial_end(trial)


RESULTS = [
    {"step": 100, "episode_return": 1.1, "episode_length": 10},
    {"step": 200, "episode_return": 2.2, "episode_length": 20, "eval_return": 5.5},
]


def test_a_trial_reads_once_with_the_columns_that_its_csv_lacks(tmp_path, clean, points):
    report(tmp_path, RESULTS)
    history = clean(tmp_path)
    assert set(history.metrics.name) == {
        *("step", "episode_return", "episode_length", "eval_return"),
        *("training_iteration", "time_total_s", "done"),
    }
    assert [list(part) for part in series(history, "return")] == [[100, 200], [2, 4], [1.1, 2.2]]
    assert series(history, "length")[2].tolist() == [10, 20]
    assert points(history, "eval_return") == [(200, 5.5)]
    assert internal(history).finished is None


def test_a_trial_needs_no_tensorboard(tmp_path, clean, monkeypatch):
    report(tmp_path, RESULTS)
    for name in [name for name in sys.modules if name.split(".")[0] == "tensorboard"]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    assert series(clean(tmp_path), "return")[2].tolist() == [1.1, 2.2]


@pytest.mark.parametrize("pattern", ["progress.csv", "result.json", "events.*"])
def test_each_file_of_a_trial_gives_the_return_alone(tmp_path, clean, pattern):
    report(tmp_path, RESULTS)
    history = clean(next(tmp_path.glob(pattern)))
    assert series(history, "return")[2] == pytest.approx([1.1, 2.2])


def test_a_trial_that_reported_done_has_finished(tmp_path, clean):
    report(tmp_path, [*RESULTS, {"step": 300, "done": True}])
    assert internal(clean(tmp_path)).finished is True


def test_a_restored_trials_newer_results_stand(tmp_path, warned, points):
    report(tmp_path, [{"step": 100 * i, "episode_return": i} for i in (1, 2, 3)])
    report(tmp_path, [{"step": 200, "episode_return": 20}], first=2)
    history, message = warned(tmp_path)
    assert points(history, "episode_return") == [(100, 1), (200, 20)]
    assert "replace 2 rows" in message


def test_an_experiments_runs_are_its_trials_from_the_first_on(tmp_path, write):
    write("experiment_state-2025-01-01_00-00-00.json", "{}")
    first, second = tmp_path / "train_ab1_00000_0_lr=0.1", tmp_path / "train_ab1_00001_1_lr=0.2"
    report(first, RESULTS)
    assert find_runs(tmp_path) == [first]
    shutil.copytree(first, second)
    assert find_runs(tmp_path) == [first, second]
    with pytest.raises(LogError, match=r"2 runs.*nbviz\.compare"):
        nbviz.load(tmp_path)
