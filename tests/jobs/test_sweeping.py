"""``sweep``, on real processes and a real Dask cluster."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import distributed
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.jobs import counter, steps_of, until

import nbviz
from nbviz.cli import main
from nbviz.jobs import grid

SHORT = {"directory": "sweep", "total_steps": 20, "eval_episodes": 1, "show": False}


def noting(place):
    """Each start leaves a file, with the times of its first and last steps."""

    def make(rate=0.0, seed=0):
        if seed == 1 and (place / "broken").exists():
            raise ValueError("Seed 1 is broken.")
        note = {"seed": seed, "began": time.time(), "threads": os.environ["OMP_NUM_THREADS"]}
        file = place / f"note-{os.getpid()}"
        file.write_text(json.dumps(note))
        return counter(rate, lambda run: file.write_text(json.dumps(note | {"ended": time.time()})))

    return make


def notes(place):
    return sorted(
        (json.loads(p.read_text()) for p in place.glob("note-*")), key=lambda n: n["began"]
    )


def test_one_failure_ends_no_other_and_running_it_again_does_what_is_left(tmp_path):
    (tmp_path / "broken").touch()
    settings = {"rate": [0.0], "seed": range(3)}
    sweep = nbviz.sweep(noting(tmp_path), settings, workers=1, threads=3, **SHORT)
    assert [job.status for job in sweep.jobs][1:] == ["waiting", "waiting"]
    with pytest.warns(UserWarning, match="seed=1: ValueError: Seed 1 is broken"):
        table = sweep.wait(200)
    assert table[["status", "seed"]].values.tolist() == [
        ["finished", 0],
        ["failed", 1],
        ["finished", 2],
    ]
    assert table.equals(nbviz.runs(tmp_path / "sweep"))
    first, last = notes(tmp_path)
    assert first["ended"] < last["began"]
    assert first["threads"] == "3"
    assert sweep.jobs[2].agent(counter).seen == 20

    (tmp_path / "broken").unlink()
    table = nbviz.sweep(noting(tmp_path), settings, **SHORT).wait(200)
    assert table.status.tolist() == ["finished"] * 3
    assert [note["seed"] for note in notes(tmp_path)] == [0, 2, 1]
    assert nbviz.compare(table, by="rate").table.runs.tolist() == [3]


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_second_call_takes_over_and_a_stop_ends_the_waiting_jobs_too(tmp_path):
    settings = [{"rate": 0.01, "seed": 0}, {"rate": 0.01, "seed": 2}]
    options = SHORT | {"total_steps": 10**6, "eval_every_steps": 20, "workers": 1}
    first = nbviz.sweep(noting(tmp_path), settings, **options)
    until(lambda: steps_of(first.jobs[0]))
    second = nbviz.sweep(noting(tmp_path), settings, **options)
    with pytest.raises(RuntimeError, match="Stop it before"):
        nbviz.sweep(noting(tmp_path), settings, overwrite=True, **options)
    with pytest.raises(TimeoutError, match="1 running · 1 waiting"):
        second.wait(1)
    second.stop()
    assert [job.status for job in second.jobs] == ["interrupted"] * 2
    reached = second.jobs[0].agent(counter).seen
    assert len(notes(tmp_path)) == 1

    third = nbviz.sweep(noting(tmp_path), settings[:1], **options | {"total_steps": reached + 5})
    third.wait(200)
    assert third.jobs[0].history.metrics.value.tolist() == list(range(1, reached + 6))
    again = nbviz.sweep(noting(tmp_path), settings[:1], overwrite=True, **SHORT)
    assert again.wait(200).steps.tolist() == [20]


def test_when_its_process_ends_the_running_job_goes_on_and_no_other_starts(capsys):
    script = (
        f"import sys, time; sys.path.append({str(Path(__file__).parents[1])!r})\n"
        "import nbviz; from support.jobs import counter\n"
        "sweep = nbviz.sweep(counter, {'pause': [0.01, 0.02]}, directory='sweep', workers=1,\n"
        "                    total_steps=10**6)\n"
        "while sweep.jobs[0].status == 'waiting': time.sleep(0.05)\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
    running, waiting = (nbviz.attach(f"sweep/pause={pause}") for pause in (0.01, 0.02))
    until(lambda: steps_of(running))
    assert (running.status, waiting.status) == ("running", "waiting")
    assert main(["stop", "sweep"]) == 0
    assert capsys.readouterr().out.count(": interrupted") == 2


def test_it_runs_on_a_dask_cluster(tmp_path):
    (tmp_path / "broken").touch()
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",  # The scheduler's status routes, which it always serves.
        scheduler_kwargs={"dashboard": False},
        worker_dashboard_address=None,
        local_directory=tmp_path / "dask",
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        with pytest.raises(TypeError, match="get_executor"):
            nbviz.sweep(noting(tmp_path), {"seed": [0]}, executor=client, **SHORT)
        options = SHORT | {"executor": client.get_executor()}
        sweep = nbviz.sweep(noting(tmp_path), {"seed": range(3)}, **options)
        with pytest.warns(UserWarning, match="Seed 1 is broken"):
            assert sweep.wait(200).status.tolist() == ["finished", "failed", "finished"]
        assert sweep.jobs[2].agent().seen == 20

        options |= {"total_steps": 10**6, "directory": "long"}
        sweep = nbviz.sweep(noting(tmp_path), {"rate": [0.01], "seed": [2, 3, 4]}, **options)
        until(lambda: sorted(job.status for job in sweep.jobs) == ["running"] * 2 + ["waiting"])
        sweep.stop()
        until(lambda: not any(client.processing().values()))
        assert [job.status for job in sweep.jobs] == ["interrupted"] * 3
        assert len(sweep.table) == 2


@pytest.mark.parametrize(
    ("settings", "options", "error", "words"),
    [
        ({"seed": 3}, {}, TypeError, r"Write \[3\]"),
        ({"seed": []}, {}, ValueError, "no job"),
        ({}, {}, ValueError, "no job"),
        ([0, 1], {}, TypeError, "dict of lists"),
        ({"sed": [0]}, {}, TypeError, "unexpected keyword argument 'sed'"),
        ({"seed": [0, 0]}, {}, ValueError, "share the folder"),
        ({"seed": range(10**12)}, {}, ValueError, "limit of 10,000"),
        ({"seed": [(n for n in ())]}, {}, TypeError, "cannot be sent"),
        ({"seed": [0]}, {"workers": 0}, ValueError, "workers must be"),
        ({"seed": [0]}, {"resume": 5}, ValueError, "Leave resume"),
    ],
)
def test_mistakes_are_refused_at_the_call_and_leave_nothing(settings, options, error, words):
    with pytest.raises(error, match=words):
        nbviz.sweep(noting(Path()), settings, **SHORT | options)
    assert not list(Path().iterdir())


VALUES = st.text(max_size=100) | st.floats() | st.integers() | st.lists(st.integers(), max_size=3)


@given(st.dictionaries(st.text(max_size=9), VALUES, max_size=3))
def test_any_setting_gives_one_plain_folder_name_whatever_its_order(setting):
    [name] = grid.folder_names([setting])
    assert re.fullmatch(r"[\w=,+~-][\w=,.+~-]{0,90}(?<!\.)", name, re.ASCII)
    assert grid.folder_names([dict(reversed(setting.items()))]) == [name]
