"""``launch`` and ``attach``, on real processes."""

import os
import signal
import subprocess
import sys
import threading
import warnings
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from support.jobs import counter, steps_of, until

import nbviz
from nbviz.cli import main

LONG = {"total_steps": 10**6, "eval_every_steps": 20, "eval_episodes": 1, "show": False}
slow = partial(counter, 0.01)


def test_a_job_learns_the_same_weights_as_the_foreground_on_an_env_that_only_this_process_has():
    class Corridor(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(6), gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.at = int(self.np_random.integers(3))
            return self.at, {}

        def step(self, action):
            self.at = max(self.at + 2 * int(action) - 1, 0)
            return self.at, -1.0, self.at == 5, False, {}

    gym.register("JobCorridor-v0", Corridor, max_episode_steps=30)

    def make():
        return nbviz.agents.QLearning("JobCorridor-v0", seed=3)

    options = {"total_steps": 500, "eval_scenarios": [4, 5], "config": {"note": "a"}, "show": False}
    best = lambda agent: [nbviz.save.Best(agent)]  # noqa: E731
    job = nbviz.launch(make, directory="job", callbacks=best, **options)
    run = nbviz.train(here := make(), **options)
    history = job.wait(120)
    assert (job.status, history.status, job.directory) == ("finished",) * 2 + (Path.cwd() / "job",)
    assert np.array_equal(job.agent().q, here.q)
    assert here.q.any()
    assert history.evaluation_episodes.equals(run.history.evaluation_episodes)
    assert history.config == run.history.config
    assert list(Path("job/checkpoints").glob("*_best.npz"))


@pytest.mark.filterwarnings("ignore:The training was interrupted")
def test_a_job_pauses_stops_with_a_checkpoint_and_is_never_started_twice(capsys):
    def make():
        print("pid", os.getpid())
        return slow()

    job = nbviz.launch(make, directory="job", **LONG)
    assert job.status == "running"
    again = nbviz.launch(make, directory="job", resume=True, **LONG)
    for options in ({}, {"overwrite": True}, {"resume": 0}):
        with pytest.raises(RuntimeError, match=r"under way.*resume=True"):
            nbviz.launch(make, directory="job", **LONG, **options)
    until(lambda: job.agent(slow).seen >= 20)

    job.pause()
    reached = steps_of(job)
    with pytest.raises(TimeoutError, match="still paused"):
        job.wait(1.5)
    assert (again.status, steps_of(job)) == ("paused", reached)
    again.resume()
    until(lambda: steps_of(job) > reached + 5)
    job.stop()

    assert job.status == job.wait().status == "interrupted"
    assert job.agent(slow).seen == steps_of(job)
    times = job.history.metrics.time.to_numpy()
    assert times[reached] - times[reached - 1] < 1.5
    assert capsys.readouterr().out.count("pid") == 1
    with pytest.raises(RuntimeError, match="launch it again"):
        job.resume()
    with pytest.raises(FileExistsError, match="holds a run already"):
        nbviz.launch(make, directory="job", **LONG)

    total = steps_of(job) + 10
    job = nbviz.launch(make, directory="job", resume=True, **LONG | {"total_steps": total})
    assert job.wait(120).metrics.value.tolist() == list(range(1, total + 1))
    assert capsys.readouterr().out.count("pid") == 1


def test_an_error_its_traceback_prints_and_warnings_come_back_and_the_mended_job_starts(capsys):
    class NoMap(KeyError):
        pass

    def make():
        print("größe <b>")
        warnings.warn("The map is old.", stacklevel=1)
        raise NoMap("north")

    job = nbviz.launch(make, directory="job", total_steps=10, show=False)
    with pytest.warns(UserWarning, match="map is old"), pytest.raises(KeyError) as raised:
        job.wait(120)
    assert raised.value.args == ("north",)
    assert 'raise NoMap("north")' in str(raised.value.__cause__)
    assert str(raised.value.__cause__).count("File ") == 1
    assert capsys.readouterr().out == "größe <b>\n"
    assert nbviz.attach("job").status == nbviz.load("job").status == "failed"
    with pytest.raises(KeyError):
        job.agent()

    job = nbviz.launch(counter, directory="job", total_steps=10)
    assert job.wait(120).status == "finished"
    assert "10 / 10 steps" in capsys.readouterr().err


def test_a_killed_job_has_failed_and_a_request_that_it_left_does_not_reach_the_next_run():
    def make():
        Path("pid").write_text(str(os.getpid()))
        return slow()

    job = nbviz.launch(make, directory="job", **LONG)
    until(lambda: job.agent(slow).seen)
    job.pause()
    os.kill(int(Path("pid").read_text()), getattr(signal, "SIGKILL", signal.SIGTERM))
    with pytest.raises(RuntimeError, match="killed or crashed"):
        job.wait(120)
    with warnings.catch_warnings(action="ignore"):
        options = LONG | {"total_steps": steps_of(job) + 60}
        nbviz.train(slow(), directory="job", resume=True, **options)
    assert job.status == "finished"


def test_a_stop_before_the_first_step_is_heeded():
    job = nbviz.launch(slow, directory="job", **LONG)
    job.stop()
    assert (job.status, steps_of(job)) == ("interrupted", 0)


SCRIPT = """
import time, nbviz
with nbviz.Run(directory="run", show=False) as run:
    while True:  # It never looks at run.stopped.
        run.log(seen=1)
        time.sleep(0.01)
"""


def test_any_run_with_a_folder_can_be_attached_to_paused_and_stopped_from_a_shell(capsys):
    with subprocess.Popen([sys.executable, "-c", SCRIPT], stderr=subprocess.PIPE) as script:
        try:
            until(Path("run").exists)
            job = nbviz.attach("run")
            until(lambda: steps_of(job))
            job.pause()
            assert job.status == "paused"
            assert main(["stop", "run"]) == 0
            assert b"was asked to stop" in script.stderr.read()
        finally:
            script.kill()
    assert f"run: interrupted, at step {steps_of(job):,}\n" in capsys.readouterr().out
    assert not any(Path("run", f"nbviz-{name}").exists() for name in ("pause", "stop"))
    with pytest.raises(TypeError, match=r"job\.agent\(make\)"):
        job.agent()
    assert main(["stop", "elsewhere"]) == 1
    assert "no run's folder" in capsys.readouterr().err


def test_a_job_outlives_the_script_that_launched_it_which_is_not_run_again():
    Path("main.py").write_text(
        f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})\n"
        "import nbviz; from support.jobs import counter\n"
        "open('imports', 'a').write('x')\n"
        f"nbviz.launch(lambda: counter(0.01), directory='job', **{LONG})\n"
    )
    subprocess.run([sys.executable, "main.py"], check=True, capture_output=True, timeout=120)
    job = nbviz.attach("job", show=False)
    until(lambda: job.agent(counter).seen)
    assert (job.status, Path("imports").read_text()) == ("running", "x")


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("make", "options", "error", "words"),
    [
        (counter(), {}, TypeError, "function that makes the agent"),
        (lambda seed: 0, {}, TypeError, "missing a required argument: 'seed'"),
        (lambda: LOCK, {}, TypeError, "make cannot be sent.*lock"),
        (counter, {"eval_env": lambda: LOCK}, TypeError, "eval_env cannot be sent"),
        (counter, {"steps": 3}, TypeError, "no option 'steps'.*eval_episodes"),
        (counter, {"total_steps": 0}, ValueError, "total_steps must be"),
        (counter, {"eval_episodes": -1}, ValueError, "eval_episodes must be"),
        (counter, {"eval_every_steps": 0.5}, ValueError, "every_steps must be"),
        (counter, {"callbacks": [print]}, TypeError, "not a callback"),
        (counter, {"callbacks": [nbviz.save.Best(counter())]}, TypeError, "lambda agent"),
        (counter, {"resume": True, "overwrite": True}, ValueError, "only one"),
        (counter, {"resume": 5}, FileNotFoundError, "no run to rewind"),
        (counter, {"directory": None}, TypeError, "must be a path"),
        (counter, {"config": 3}, TypeError, "config must be"),
        (counter, {"output": 3}, TypeError, "output must be"),
    ],
)
def test_mistakes_are_refused_at_the_call_and_leave_nothing(make, options, error, words):
    with pytest.raises(error, match=words):
        nbviz.launch(make, **{"directory": "job", "total_steps": 10} | options)
    assert not list(Path().iterdir())


def test_attach_names_the_function_for_several_runs():
    with pytest.raises(FileNotFoundError, match=r"nbviz\.follow"):
        nbviz.attach(".")
