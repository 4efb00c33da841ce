import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.envs import Unseen
from support.folders import Counter, assert_same_tables
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import nbviz
from nbviz import Evaluator, Run, agents, save
from nbviz.core.internal import internal


def session(folder, steps, mark, **options):
    evaluator = Evaluator(lambda _: 0, Unseen(), every_steps=10, episodes=1)
    with Run(evaluator=evaluator, directory=folder, show=False, **options) as run:
        for _ in range(steps):
            run.advance(1), run.log_episode(mark, 1), run.log(mark=mark)
    return run


def train(agent, folder, total_steps, **options):
    options = {"eval_every_steps": 10, "eval_episodes": 1, "show": False, **options}
    return nbviz.train(agent, total_steps=total_steps, directory=folder, **options)


def checkpoints(folder):
    return sorted(path.name for path in (folder / "checkpoints").glob("step_*"))


def raising(error, step):
    def after_step(run):
        if run.step == step:
            raise error

    return after_step


def test_resuming_continues_the_steps_the_time_and_the_schedule(tmp_path):
    first = session(tmp_path, 15, 1, resume=True, name="first")
    history = session(tmp_path, 17, 2, resume=True).history
    assert history.episodes.step.tolist() == list(range(1, 33))
    assert history.evaluations.step.tolist() == [0, 10, 15, 20, 30, 32]
    assert history.episodes.time.is_monotonic_increasing
    assert history.episodes.time[15] > first.history.evaluations.time.max()
    assert internal(history).name == "first"
    assert [len(evaluation.episodes[0]) for evaluation in internal(history).played] == [3] * 6
    assert_same_tables(nbviz.load(tmp_path), history)


def test_a_loop_that_only_logs_counts_on(tmp_path):
    for _ in range(2):
        with Run(directory=tmp_path, resume=True, show=False) as run:
            run.log(loss=1), run.log(loss=2)
    assert run.history.metrics.step.tolist() == [1, 2, 3, 4]


@given(st.lists(st.tuples(st.none() | st.floats(0, 1), st.integers(0, 8)), min_size=1, max_size=4))
def test_any_series_of_rewinds_leaves_one_curve_and_every_row_on_disk(tmp_path_factory, sessions):
    folder, expected = tmp_path_factory.mktemp("run"), []
    for mark, (share, steps) in enumerate(sessions):
        kept = len(expected) if share is None else round(share * len(expected))
        run = session(folder, steps, mark, resume=True if share is None else kept)
        expected = expected[:kept] + [mark] * steps
    assert run.history.episodes.episode_return.tolist() == expected
    assert run.history.metrics.step.tolist() == list(range(1, len(expected) + 1))
    assert run.history.evaluations.step.max() == len(expected)
    assert_same_tables(nbviz.load(folder), run.history)
    assert len(pd.read_csv(folder / "episodes.csv")) == sum(steps for _, steps in sessions)


def test_a_step_past_the_end_is_refused_and_the_folder_stays_usable(tmp_path):
    session(tmp_path, 5, 1)
    with pytest.raises(ValueError, match="ended at step 5"):
        session(tmp_path, 5, 2, resume=6)
    assert session(tmp_path, 5, 3, resume=True).step == 10


def test_train_goes_on_up_to_total_steps_in_all(tmp_path):
    train(Counter(), tmp_path, 25)
    run = train(agent := Counter(), tmp_path, 40, resume=True)
    assert run.step == agent.seen == 40
    assert run.history.evaluations.step.tolist() == [0, 10, 20, 25, 30, 40]
    assert checkpoints(tmp_path) == ["step_000000000040_return_15_latest.ckpt"]
    again = train(agent := Counter(), tmp_path, 40, resume=True)
    assert agent.seen == 40
    assert_same_tables(again.history, run.history)
    assert checkpoints(tmp_path) == ["step_000000000040_return_15_latest.ckpt"]


@pytest.mark.parametrize(("eval_episodes", "score"), [(1, "_return_15"), (0, "")])
def test_after_an_error_train_rewinds_to_its_last_checkpoint(tmp_path, eval_episodes, score):
    with pytest.raises(ZeroDivisionError):
        train(Counter(raising(ZeroDivisionError, 27)), tmp_path, 40, eval_episodes=eval_episodes)
    assert checkpoints(tmp_path) == [f"step_000000000020{score}_latest.ckpt"]
    metrics = train(Counter(), tmp_path, 40, resume=True).history.metrics
    assert metrics.step.tolist() == metrics.value.tolist() == list(range(1, 41))


def test_an_interrupt_keeps_the_weights_under_a_name_with_no_return(tmp_path):
    train(Counter(raising(KeyboardInterrupt, 27)), tmp_path, 40)
    assert checkpoints(tmp_path) == ["step_000000000027_latest.ckpt"]
    assert save.restore(agent := Counter(), tmp_path) == agent.seen == 27


def test_train_rewinds_only_to_a_step_that_has_a_checkpoint(tmp_path):
    train(agent := Counter(), tmp_path, 40, callbacks=[save.Every(agent, 2)])
    with pytest.raises(ValueError, match="Pass the step of one: 0, 20, 40"):
        train(Counter(), tmp_path, 40, resume=30)
    run = train(agent := Counter(), tmp_path, 25, resume=20)
    assert run.history.metrics.value.tolist() == list(range(1, 26))
    assert [name[15:17] for name in checkpoints(tmp_path)] == ["00", "20", "25"]


def test_a_curve_with_no_checkpoint_is_not_joined_to_new_weights(tmp_path):
    train(Counter(), tmp_path, 20)
    shutil.rmtree(tmp_path / "checkpoints")
    with pytest.raises(FileNotFoundError, match="holds no checkpoint"):
        train(Counter(), tmp_path, 40, resume=True)
    assert len(nbviz.load(tmp_path).metrics) == 20


def test_a_checkpoint_left_by_another_run_is_not_resumed_from(tmp_path):
    train(Counter(), tmp_path / "old", 40)
    shutil.copytree(tmp_path / "old" / "checkpoints", tmp_path / "new" / "checkpoints")
    train(Counter(), tmp_path / "new", 10)
    metrics = train(Counter(), tmp_path / "new", 20, resume=True).history.metrics
    assert metrics.value.tolist() == list(range(1, 21))


def test_a_run_that_died_before_its_first_checkpoint_starts_afresh(tmp_path):
    session(tmp_path, 0, 1)
    assert train(Counter(), tmp_path, 10, resume=True).history.evaluations.return_mean.eq(15).all()


def test_a_checkpoint_that_a_kill_prevented_is_made_on_resuming(tmp_path):
    train(Counter(), tmp_path, 20)
    train(agent := Counter(), tmp_path, 20, resume=True, callbacks=[every := save.Every(agent)])
    assert [checkpoint.step for checkpoint in every.saved] == [20]


def test_a_built_in_agent_resumes_with_its_table_and_its_schedule(tmp_path):
    first, second = (agents.QLearning("CliffWalking-v1", seed=seed) for seed in (0, 1))
    options = {"eval_every_steps": 500, "eval_max_steps": 20}
    train(first, tmp_path, 1000, **options)
    train(second, tmp_path, 1000, resume=True, **options)
    np.testing.assert_array_equal(second.q, first.q)
    metrics = train(second, tmp_path, 1200, resume=True, **options).history.metrics
    assert metrics.query("name == 'epsilon'").value.is_monotonic_decreasing


def test_another_summary_of_an_info_key_gets_a_curve_of_its_own(tmp_path):
    train(Counter(), tmp_path, 10, info={"score": "sum"})
    for total in (20, 30):
        with pytest.warns(UserWarning, match=r"episode's sum.*'episode/score \(max\)'") as caught:
            train(Counter(), tmp_path, total, resume=True, info={"sc*": "max"})
        assert len(caught) == 1
    train(Counter(), tmp_path, 40, resume=True, info={"score": "sum"})
    history = nbviz.load(tmp_path)
    curves = history.metrics.query("name != 'seen'").groupby("name")
    assert curves.value.apply(set).to_dict() == {
        **{"episode/score": {515}, "episode/score (max)": {105}},
        **{"eval/score": {515}, "eval/score (max)": {105}},
    }
    assert curves.get_group("episode/score").step.tolist() == [5, 10, 35, 40]
    assert history.evaluation_episodes.score.dropna().tolist() == [515] * 3


# Forks a trainer for each line that it reads, kills it that many seconds after that many steps, and
# reports how far it had come. Forking spares each trainer the imports.
KILLER = """
import multiprocessing, os, signal, sys, time
import pandas
import nbviz
from nbviz import log, save
from support.folders import Counter

log.TensorBoard()
reached = multiprocessing.RawValue("q")

def after_step(run):
    reached.value = run.step
    time.sleep(0.001)

for line in sys.stdin:
    steps, seconds, total = map(float, line.split())
    reached.value = 0
    if (pid := os.fork()) == 0:
        agent = Counter(after_step)
        nbviz.train(
            agent, total_steps=total, eval_every_steps=20, eval_episodes=1, show=False,
            directory=sys.argv[1], resume=True,
            callbacks=[save.Every(agent, keep=2), log.TensorBoard()],
        )
        os._exit(0)
    if seconds:
        while reached.value < steps:
            time.sleep(0.001)
        time.sleep(seconds)
        os.kill(pid, signal.SIGKILL)
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), reached.value, flush=True)
"""


@pytest.mark.skipif(os.name != "posix", reason="forks")
@pytest.mark.filterwarnings("error")
def test_a_training_that_is_killed_at_random_moments_resumes_as_one_curve(tmp_path):
    folder, chance = tmp_path / "run", random.Random(0)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command, tests = [sys.executable, "-c", KILLER, folder], Path(__file__).parents[1]
    with subprocess.Popen(command, cwd=tests, **pipes) as killer:

        def attempt(steps, seconds, total):
            print(steps, seconds, total, file=killer.stdin, flush=True)
            return map(int, killer.stdout.readline().split())

        total = 0
        for number in range(20):
            # However slow the machine, every fourth trainer gets past a checkpoint.
            steps = total + 1 if number % 4 == 3 else 0
            code, reached = attempt(steps, chance.uniform(0.001, 0.03 * (number + 1)), 10**9)
            assert code == -9
            if folder.exists():
                metrics = nbviz.load(folder).metrics
                assert metrics.value.tolist() == list(range(1, len(metrics) + 1))
                assert len(metrics) >= reached - 20
                total = len(metrics) // 20 * 20 + 40
        assert next(attempt(0, 0, total)) == 0

    history, steps = nbviz.load(folder), list(range(1, total + 1))
    assert history.metrics.step.tolist() == history.metrics.value.tolist() == steps
    assert history.metrics.time.is_monotonic_increasing
    assert history.episodes.step.tolist() == steps[4::5]
    assert history.evaluations.step.tolist() == [0, *steps[19::20]]
    assert all(evaluation.returns.tolist() == [15] for evaluation in internal(history).played)
    for name in checkpoints(folder):
        agent = Counter()
        assert save.restore(agent, folder / "checkpoints" / name) == agent.seen
    assert len(checkpoints(folder)) == 3
    assert not list(folder.rglob("*partial"))
    events = EventAccumulator(str(folder / "tensorboard"), {"scalars": 0}).Reload()
    assert [event.step for event in events.Scalars("metrics/seen")] == steps
    assert pd.read_csv(folder / "metrics.csv").segment.nunique() > 1
