import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.logs import monitor, scored

import nbviz
from nbviz.integrations.ray import TuneCallback
from nbviz.readers.experiments import experiment_ended


def private_ray(home):
    """The environment for a Ray that talks to nothing but itself."""
    # With no cluster file, Ray probes cloud metadata addresses, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider:\n  type: local\n")
    return {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system: use the loopback address.
        "TUNE_GLOBAL_CHECKPOINT_S": "0.5",
    }


def test_a_real_experiment_is_followed_to_its_end_and_grouped_by_a_config_key(tmp_path, capsys):
    script, sweep = Path(__file__).with_name("tune_experiment.py"), tmp_path / "sweep"
    # The names of Ray's sockets have to be short.
    with tempfile.TemporaryDirectory() as sockets:
        command = [sys.executable, script, tmp_path, sockets]
        with subprocess.Popen(command, env=private_ray(tmp_path)) as ray:
            try:
                followed = nbviz.follow(sweep, by="lr", every_seconds=0.5, timeout=300)
                assert ray.wait(120) == 0
            finally:
                ray.terminate()
    assert capsys.readouterr().err.endswith("| done\n")
    assert followed.table[["runs", "steps"]].to_dict("index") == {
        "lr=0.1": {"runs": 2, "steps": 2000},
        "lr=0.5": {"runs": 2, "steps": 1000},  # Tune stopped these.
    }
    assert followed.curves.equals(nbviz.compare(sweep, by="lr").curves)

    # Each trial also kept a run folder, which holds what Tune should have been told.
    kept, finals = tmp_path / "kept", []
    for trial in sweep.glob("trial_*"):
        config = json.loads((trial / "params.json").read_text())
        history = nbviz.load(kept / f"{config['lr']}-{config['seed']}")
        told = nbviz.compare(trial, metric="eval_return").curves
        assert told.step.tolist() == history.evaluations.step.tolist()
        assert told.center.tolist() == pytest.approx(history.evaluations.return_mean.tolist())
        first = history.episodes[history.episodes.step <= 500]
        assert nbviz.compare(trial, metric="length").curves.center[0] == first.length.mean()
        finals.append(told.center.iloc[-1])
    outcome = json.loads((tmp_path / "outcome.json").read_text())
    assert outcome == {"errors": 0, "address": "127.0.0.1", "best": max(finals)}
    assert sorted(path.name for path in kept.glob("after-*")) == ["after-0.1-0", "after-0.1-1"]


@pytest.fixture
def reports(monkeypatch):
    sent = []
    monkeypatch.setattr("nbviz.integrations.ray._tune", SimpleNamespace(report=sent.append))
    return sent


def test_reports_average_the_episodes_since_the_last_and_include_the_end(reports):
    scored([1, 3, 10, 20, 7], callbacks=[TuneCallback(every_steps=20)])
    assert [(r["step"], r["episode_return"]) for r in reports] == [(20, 2), (40, 15), (50, 7)]
    assert all(math.isnan(report["eval_return"]) for report in reports)


def test_the_last_report_has_the_last_evaluation_though_an_update_was_logged_after_it(reports):
    evaluator = nbviz.Evaluator(lambda _: 0, "CartPole-v1", every_steps=5, episodes=1)
    with nbviz.Run([TuneCallback()], evaluator=evaluator, show=False) as run:
        run.advance(5)
        run.log(loss=2)
    assert (reports[-1]["eval_return"], reports[-1]["loss"]) == (11, 2)


def test_with_no_evaluations_there_are_a_hundred_reports(reports):
    scored(range(300), callbacks=[TuneCallback()], total_steps=3000)
    assert [report["step"] for report in reports] == list(range(30, 3001, 30))


def test_a_logged_name_cannot_end_the_trial(reports):
    with nbviz.Run([TuneCallback()], show=False) as run:
        run.log(done=1, loss=0.5)
    assert [(report.get("done"), report["loss"]) for report in reports] == [(None, 0.5)]


@pytest.mark.parametrize(
    ("states", "ended"),
    [(["TERMINATED", "ERROR"], True), (["TERMINATED", "PENDING"], False), ([], False)],
)
def test_an_experiment_ends_when_no_trial_waits_or_runs(tmp_path, states, ended):
    trial = monitor(tmp_path / "trial", [1]).parent
    (trial / "params.json").write_text("{}")
    assert experiment_ended(trial) is None
    state = tmp_path / "experiment_state-2026-01-01_00-00-00.json"
    text = json.dumps({"trial_data": [[json.dumps({"status": s}), "{}"] for s in states]})
    state.write_text(text[:-5])
    assert experiment_ended(trial) is False
    state.write_text(text)
    assert experiment_ended(trial) is ended
