"""Weights and rows are never lost or mixed in silence."""

import copy
import errno
import gc
import multiprocessing
import pickle
import shutil
import weakref
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from support.envs import Countdown, drive
from support.folders import Counter, assert_same_tables
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import nbviz
from nbviz import agents, save
from nbviz.core.internal import internal
from nbviz.storage import files


class Once(nbviz.Callback):
    def __init__(self, step, action):
        self.step, self.action = step, action

    def on_train_episode_end(self, context):
        if self.action and context.train.step >= self.step:
            action, self.action = self.action, None
            action()


def train(agent, folder, *callbacks, **options):
    options = {"total_steps": 100, "eval_episodes": 1, "show": False, **options}
    return nbviz.train(agent, directory=folder, callbacks=callbacks, **options)


def table():
    return agents.QLearning(gym.make("FrozenLake-v1", max_episode_steps=2), seed=0)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_diverged_weights_are_kept_apart_and_resume_takes_the_last_finite(bad, tmp_path):
    agent = table()
    every = save.Every(agent, keep=1)
    with pytest.warns(
        UserWarning, match=r"\(q\) are NaN.*step 50, and were finite at 40"
    ) as caught:
        train(agent, tmp_path, Once(43, lambda: agent.q.fill(bad)), every)
    loss, weights = (str(one.message) for one in caught if "NaN" in str(one.message))
    assert "'td_loss' became" in loss
    assert "weights" in weights
    assert [checkpoint.step for checkpoint in every.saved] == [40]
    assert save.restore(table(), tmp_path / "checkpoints/diverged") == 100
    with pytest.warns(UserWarning, match="back to step 40, and sets aside the 60 steps"):
        train(fresh := table(), tmp_path, resume=True)
    assert np.isfinite(fresh.q).all()


def test_divergence_is_named_with_no_folder_too_but_a_mask_is_none():
    net = torch.nn.Linear(1, 2)
    net.bias.data[1] = -torch.inf
    evaluator = nbviz.Evaluator(net, Countdown, every_steps=1, episodes=1)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        run.log(loss=1)
        run.advance()
        run.log(loss=np.nan)
        net.weight.data.fill_(torch.nan)
        with pytest.warns(UserWarning, match=r"\(weight\).*step 2.*'loss' has not been finite"):
            run.advance()


def test_resuming_first_saves_an_agent_that_trained_past_a_full_disk(tmp_path):
    class Cramped(Counter):
        room = 30

        def save(self, path):
            if self.seen > self.room:
                raise OSError(errno.ENOSPC, "No space left on device")
            super().save(path)

    with pytest.warns(UserWarning, match="cannot be written"):
        train(agent := Cramped(), tmp_path)
    with pytest.raises(OSError, match="nothing was changed"):
        train(agent, tmp_path, resume=True)
    assert agent.seen == 100
    agent.room = 999
    with pytest.warns(UserWarning, match="step 30") as caught:
        train(agent, tmp_path, resume=True, total_steps=40)
    path = str(caught[0].message).rpartition("saved first, as ")[2].removesuffix(".")
    assert save.restore(rescued := Counter(), path) == rescued.seen == 100


@pytest.mark.parametrize("how", ["deleted", "moved", "emptied"])
def test_a_folder_that_goes_away_is_written_whole_again(how, tmp_path):
    folder = tmp_path / "run"

    def remove():
        folder.rename(tmp_path / "elsewhere")
        if how == "deleted":
            shutil.rmtree(tmp_path / "elsewhere")
        elif how == "emptied":
            folder.mkdir()

    with pytest.warns(UserWarning, match="deleted or moved"):
        run = train(Counter(), folder, Once(45, remove))
    assert_same_tables(history := nbviz.load(folder), run.history)
    assert [evaluation.returns.tolist() for evaluation in internal(history).played] == [[15]] * 11
    assert save.restore(Counter(), folder) == 100


def logged_steps(folder):
    events = EventAccumulator(str(folder / "tensorboard"), {"scalars": 0}).Reload()
    return [event.step for event in events.Scalars("metrics/seen")]


@pytest.mark.parametrize(
    "pattern",
    [
        *("episodes.csv", "metrics.csv", "evaluations.csv", "nbviz-run.json", "nbviz-config.json"),
        *(".nbviz-lock", "media", "tensorboard", "tensorboard/*", "[!.]*", "../run"),
    ],
)
@pytest.mark.parametrize("step", [45, 100])
@pytest.mark.filterwarnings("ignore:.*deleted or moved")
def test_whatever_is_deleted_comes_back_with_its_earlier_rows(pattern, step, tmp_path):
    folder = tmp_path / "run"

    def after_step(run):
        if run.step % 20 == 1:
            run.log_histogram("weights", [1, 2])
        if run.step == step:
            for path in list(folder.glob(pattern)):
                # Moved first, since rmtree fails if the writer adds a file meanwhile.
                files.remove(path.resolve().rename(tmp_path / "bin"))

    options = {"config": {"study": 1}, "eval_every_steps": 30}
    run = train(Counter(after_step), folder, nbviz.log.TensorBoard(), **options)
    assert_same_tables(history := nbviz.load(folder), run.history)
    assert (history.status, history.config["study"]) == ("finished", 1)
    assert history.evaluation_episodes.step.tolist() == [0, 30, 60, 90, 100]
    histograms = internal(history).media.histograms["weights"].records
    assert [histogram.step for histogram in histograms] == [1, 21, 41, 61, 81]
    assert logged_steps(folder) == list(range(1, 101))
    train(Counter(), folder, nbviz.log.TensorBoard(), total_steps=110, resume=True)
    assert logged_steps(folder) == list(range(1, 111))


def test_a_table_that_is_deleted_after_a_resume_has_both_segments_again(tmp_path):
    train(Counter(), tmp_path, total_steps=50)
    (tmp_path / "evaluations/000002.npz").unlink()
    delete = Once(75, (tmp_path / "evaluations.csv").unlink)
    with pytest.warns(UserWarning, match="lacks the episodes of 1 evaluation"):
        run = train(Counter(), tmp_path, delete, resume=True)
        assert_same_tables(history := nbviz.load(tmp_path), run.history)
    assert history.evaluation_episodes.equals(run.history.evaluation_episodes)


def test_a_run_never_writes_into_the_run_that_took_its_place(tmp_path):
    folder, before = tmp_path / "run", {}

    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    def replace():
        folder.rename(tmp_path / "elsewhere")
        train(Counter(), folder, total_steps=10)
        before.update(contents())

    with pytest.warns(UserWarning, match="left alone|no longer this run's|cannot be written"):
        train(Counter(), folder, Once(45, replace), nbviz.log.TensorBoard())
    assert contents() == before


def test_a_table_stops_at_the_size_that_load_opens(tmp_path, monkeypatch):
    monkeypatch.setattr("nbviz.storage.rows.MAX_BYTES", 2000)
    with pytest.warns(UserWarning, match="metrics.csv has reached"):
        run = train(Counter(), tmp_path)
    history = nbviz.load(tmp_path)
    assert 0 < len(history.metrics) < len(run.history.metrics) == 100
    assert (len(history.episodes), history.status) == (20, "finished")
    assert save.restore(Counter(), tmp_path) == 100


def test_replacing_a_file_waits_for_a_reader(tmp_path, monkeypatch):
    refusals, replace = [PermissionError()] * 2, Path.replace

    def as_on_windows(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    files.replace(tmp_path / "file", b"new")
    assert (tmp_path / "file").read_bytes() == b"new"


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_of_a_watched_env_is_the_plain_env(copied, tmp_path):
    with nbviz.Run(directory=tmp_path, show=False) as run:
        env = gym.wrappers.TimeLimit(run.watch(Countdown()), 9)
        drive(env, 1)
        imagined = copied(env)
        assert type(imagined.env) is Countdown
        assert imagined.step(0)[1] == env.step(0)[1] == 2
        assert (
            type(copied(run.watch(gym.vector.SyncVectorEnv([Countdown]))))
            is gym.vector.SyncVectorEnv
        )
    assert run.step == 2


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_in_a_worker_a_run_writes_nothing_and_its_user_is_told(method, tmp_path):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"This system cannot {method}.")
    evaluator = nbviz.Evaluator(lambda _: 0, Countdown, every_steps=1, episodes=1)
    with (
        pytest.warns(UserWarning, match=r"child process.*run\.watch\(vector_env\)"),
        nbviz.Run(evaluator=evaluator, directory=tmp_path, show=False) as run,
    ):
        envs = gym.vector.AsyncVectorEnv(
            [lambda: run.watch(gym.make("CartPole-v1"))], context=method
        )
        envs.reset()
        for _ in range(30):
            envs.step([0])
        envs.close()
    history = nbviz.load(tmp_path)
    assert (len(history.episodes), len(history.evaluations)) == (0, 1)


def test_a_finished_run_pickles_with_all_its_evaluations(tmp_path):
    run = train(agents.QLearning("FrozenLake-v1", seed=0), tmp_path, name="lake")
    back = pickle.loads(pickle.dumps(run))
    assert_same_tables(back.history, run.history)
    assert (repr(back), back.history.status) == (repr(run), "finished")
    assert back.figure.axes
    assert len(nbviz.replay(back, at=[0, 100]).episodes) == 2
    with pytest.raises(RuntimeError, match="has ended"):
        back.log(loss=1)


def test_evaluations_on_disk_leave_memory_and_outlive_their_folder(tmp_path):
    class Note(nbviz.Callback):
        def on_play_end(self, context):
            episodes.append(weakref.ref(context.evaluation.episodes[0]))

    episodes = []
    run = train(Counter(), tmp_path / "run", Note())
    shutil.rmtree(tmp_path / "run")
    gc.collect()
    assert [episode() is not None for episode in episodes] == [False] * 10 + [True]
    assert [e.episodes[0].rewards.sum() for e in internal(run.history).played] == [15] * 11


@pytest.mark.parametrize("vector", [False, True])
def test_a_long_episode_keeps_a_fair_and_bounded_sample_of_its_actions(vector, monkeypatch):
    for module in ("sample", "tap", "counter"):
        monkeypatch.setattr(f"nbviz.run.{module}.MOST", 500)
    env = gym.vector.SyncVectorEnv([lambda: Countdown([6100])]) if vector else Countdown([6100])
    with nbviz.Run([nbviz.plot.Actions()], show=False) as run:
        env = run.watch(env)
        env.reset()
        for step in range(6100):  # They take turns for 4,000 steps, and then stay at 0.
            action = int(step < 4000 and step % 2)
            env.step(np.array([action]) if vector else action)
    [kept] = internal(run).train.recent_actions
    assert 200 < len(kept) <= 500
    assert np.mean(kept) == pytest.approx(2000 / 6100, abs=0.08)
    assert run.history.episodes.length.tolist() == [6100]


def test_a_masked_array_is_logged_as_its_own_mean():
    with nbviz.Run(show=False) as run:
        run.log(some=np.ma.array([1, 100, 3], mask=[0, 1, 0]), none=np.ma.masked)
    np.testing.assert_equal(run.history.metrics.value.tolist(), [2, np.nan])


def test_a_console_that_is_not_unicode_gets_escapes(monkeypatch, tmp_path):
    with (tmp_path / "out").open("w", encoding="cp1252") as console:
        monkeypatch.setattr("sys.stdout", console)
        with nbviz.Run([nbviz.log.Episodes()], show=False) as run:
            run.log({"θ": 1})
            run.log_episode(1, 1)
    assert "\\u03b8" in (tmp_path / "out").read_text(encoding="cp1252")
