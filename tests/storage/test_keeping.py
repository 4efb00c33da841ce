import json
import math
import os
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.envs import Countdown, drive
from support.folders import assert_same_tables

import nbviz
from nbviz import Decision, Evaluator, Run, log, save
from nbviz.core.internal import internal


def lean(observation):
    return Decision(int(observation[2] > 0), q_values=observation[:2], value=1.5)


def short_run(folder, callbacks=(), **options):
    evaluator = Evaluator(lean, "CartPole-v1", every_steps=20, episodes=2)
    with Run(callbacks, evaluator=evaluator, directory=folder, show=False, **options) as run:
        drive(run.watch(gym.make("CartPole-v1")), 50)
        run.log(loss=0.1, epsilon=1 / 3)
    return run


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def fields(episode):
    return vars(episode) | {"views": vars(episode.views), "origin": None}


def test_a_folder_loads_as_the_history_that_was_in_memory(tmp_path):
    run = short_run(tmp_path / "new" / "run", name="ε run")
    loaded = nbviz.load(tmp_path / "new" / "run")
    assert_same_tables(loaded, run.history)
    assert internal(loaded).name == "ε run"
    assert internal(loaded).env_info == internal(run.history).env_info
    for stored, played in zip(internal(loaded).played, internal(run.history).played, strict=True):
        for one, other in zip(stored.episodes, played.episodes, strict=True):
            np.testing.assert_equal(fields(one), fields(other))
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["run"]


def test_pandas_and_numpy_open_the_files_with_no_pickle(tmp_path):
    run = short_run(tmp_path)
    for name in ("episodes", "metrics", "evaluations"):
        table = getattr(run.history, name)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / f"{name}.csv")[table.columns], table)
    with np.load(tmp_path / "evaluations" / "000000.npz", allow_pickle=False) as arrays:
        assert json.loads(dict(arrays)["about"].item())["episodes"][1]["seed"] == 1
        assert arrays["1/rewards"].sum() == internal(run.history).played[0].returns[1]


@pytest.mark.filterwarnings("error", "ignore:A reward was NaN or infinite")
@given(
    st.lists(
        st.tuples(
            st.text(st.characters(), min_size=1)
            | st.sampled_from(["nan", "NA", "1", "name", "%2C"]),
            st.floats(),
            st.integers(0, 2**53),
        ),
        max_size=12,
    )
)
def test_any_name_and_any_value_come_back_exactly(tmp_path_factory, points):
    folder = tmp_path_factory.mktemp("run")
    with Run(directory=folder, show=False) as run:
        for name, value, step in points:
            run.log({name: value}, step=step)
            run.log_episode(value, step)
    assert_same_tables(nbviz.load(folder), run.history)


@pytest.mark.filterwarnings("error")
def test_names_from_undecodable_files_stay_apart_and_are_drawn(tmp_path):
    first, second = (name.decode(errors="surrogateescape") for name in (b"caf\xe9", b"caf\xe8"))
    with Run(directory=tmp_path, show=False) as run:
        for step in (1, 2):
            run.log({first: step, second: -step}, step=step)
            run.log_completions(["p", "p"], ["a", "b"], {first: [0, step]}, step=step)
    run.figure.savefig(tmp_path / "figure.png")
    for history in (run.history, nbviz.load(tmp_path)):
        values = history.metrics.groupby("name").value.agg(list)
        assert (values[r"caf\udce9"], values[r"caf\udce8"]) == ([1, 2], [-1, -2])
        assert history.completions[r"reward/caf\udce9"].tolist() == [0, 1, 0, 2]


def test_dict_and_tuple_actions_are_stored(tmp_path):
    env = Countdown()
    pair = gym.spaces.Tuple([gym.spaces.Discrete(3), gym.spaces.Box(0, 1, (2,))])
    env.action_space = gym.spaces.Dict(move=pair)
    action = {"move": (2, np.array([0.1, 0.7], np.float32))}
    with Run(evaluator=Evaluator(lambda _: action, env), directory=tmp_path, show=False):
        pass
    stored = internal(nbviz.load(tmp_path)).played[0].episodes[0].actions
    np.testing.assert_equal(list(stored), [action] * 3)
    assert stored[0]["move"][1].dtype == np.float32


@pytest.mark.parametrize("env", [lambda: Countdown(render_mode="rgb_array"), "text"])
def test_filmed_episodes_are_stored_with_their_frames(tmp_path, env):
    env = gym.make("FrozenLake-v1", render_mode="ansi") if env == "text" else env
    evaluator = Evaluator(lambda _: 1, env, episodes=2, record=True)
    with Run(evaluator=evaluator, directory=tmp_path, show=False) as run:
        pass
    stored, played = (
        internal(h).played[0].episodes[1] for h in (nbviz.load(tmp_path), run.history)
    )
    assert vars(stored.clip) == vars(played.clip)
    assert stored.clip.frames == len(stored) + 1
    np.testing.assert_equal(stored.info_columns, played.info_columns)


def test_rows_reach_the_disk_while_the_loop_does_something_else(tmp_path):
    with Run(directory=tmp_path, show=False) as run:
        run.log(loss=1)
        wait_for(lambda: len(nbviz.load(tmp_path).metrics))
        assert internal(nbviz.load(tmp_path)).finished is False
    assert internal(nbviz.load(tmp_path)).finished is True


def test_a_loop_that_only_logs_cannot_outrun_the_writer(tmp_path):
    with Run(directory=tmp_path, show=False) as run:
        for _ in range(30_000):
            run.log(loss=1.0)
        assert (tmp_path / "metrics.csv").read_bytes().count(b"\n") > 20_000


def test_an_interrupt_loses_no_row(tmp_path):
    run = Run(directory=tmp_path, show=False)
    with pytest.raises(KeyboardInterrupt), run:
        run.log(loss=1)
        raise KeyboardInterrupt
    assert nbviz.load(tmp_path).metrics.value.tolist() == [1]


def test_with_no_directory_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    short_run(None)
    assert not list(tmp_path.iterdir())


def test_a_used_folder_is_refused_and_overwrite_removes_only_nbvizs_files(tmp_path):
    short_run(tmp_path, [save.Every(lambda path: path.write_text("weights")), log.TensorBoard()])
    with pytest.raises(FileExistsError, match=r"resume=True.*overwrite=True"):
        Run(directory=tmp_path)
    mine = {"notes.csv", "checkpoints/step_5.pt", "evaluations/a.npz", "tensorboard/events.out"}
    for name in mine:
        (tmp_path / name).write_text("mine")
    with Run(directory=tmp_path, overwrite=True, show=False) as run:
        run.log(fresh=1)
    left = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()}
    ours = {"episodes.csv", "metrics.csv", "evaluations.csv", "nbviz-run.json", "nbviz-status.json"}
    assert left == mine | ours | {".nbviz-lock", "nbviz-config.json"}
    assert_same_tables(nbviz.load(tmp_path), run.history)


def test_someone_elses_table_is_never_written_over(tmp_path):
    (tmp_path / "metrics.csv").write_text("mine")
    with pytest.raises(FileExistsError, match=r"write over its metrics\.csv"):
        Run(directory=tmp_path, overwrite=True)


@pytest.mark.parametrize("option", ["resume", "overwrite"])
def test_a_second_writer_is_refused_and_harms_nothing(tmp_path, option):
    with Run(directory=tmp_path, show=False) as run:
        run.log(loss=1)
        with pytest.raises(RuntimeError, match="Another run is writing"):
            Run(directory=tmp_path, show=False, **{option: True}).__enter__()
        run.log(loss=2)
    assert nbviz.load(tmp_path).metrics.value.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"resume": True, "overwrite": True}, "only one of them"),
        ({"resume": True, "directory": None}, "Pass directory="),
        ({"resume": -1}, "whole number of 0 or more"),
        ({"resume": 5}, "no run to rewind"),
        ({"overwrite": "False"}, "True or False"),
        ({"directory": ""}, "is empty"),
        ({"directory": __file__}, "is a file"),
    ],
)
def test_wrong_arguments_say_what_to_do(tmp_path, options, words):
    with pytest.raises((TypeError, ValueError, OSError), match=words):
        Run(**{"directory": tmp_path, **options})


FULL_DISK = """
import resource, sys, warnings
import torch
import nbviz
from nbviz import log, save

def room(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

def train(folder, first, last):
    net = torch.nn.Linear(4, 2)
    callbacks = [every := save.Every(net, keep=1), log.TensorBoard()]
    evaluator = nbviz.Evaluator(net, "CartPole-v1", episodes=1, every_steps=100)
    room(first)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with nbviz.Run(callbacks, evaluator=evaluator, directory=folder, show=False) as run:
            room(min(first, 1000))
            for step in range(300):
                run.log(loss=step)
            room(last)
    room(resource.RLIM_INFINITY)
    print(len(run.history.metrics), every.saved[-1].step if every.saved else None)
    print(*(str(warning.message)[:14] for warning in caught), sep="|")

train(sys.argv[1] + "/stays-full", 10**9, 1000)
train(sys.argv[1] + "/full-at-first", 0, 10**9)
"""


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_warns_and_the_folder_catches_up_when_there_is_room(tmp_path):
    command = [sys.executable, "-B", "-c", FULL_DISK, tmp_path]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[::2] == ["300 0", "300 None"]
    during = ["The checkpoint", "The run cannot", "The run cannot"]
    assert sorted(lines[1].split("|")) == [*during, "The run has en", "The run has en"]
    assert sorted(lines[3].split("|")) == during
    written = nbviz.load(tmp_path / "stays-full").metrics.value.tolist()
    assert written == list(range(len(written)))
    assert len(list((tmp_path / "stays-full" / "checkpoints").iterdir())) == 1
    caught_up = nbviz.load(tmp_path / "full-at-first")
    assert caught_up.metrics.value.tolist() == list(range(300))
    assert caught_up.evaluations.step.tolist() == [0, 100, 200, 300]
    events = nbviz.load(tmp_path / "full-at-first" / "tensorboard").metrics
    assert events.query("name == 'loss/loss'").value.tolist() == list(range(300))


def test_an_infinite_return_is_kept(tmp_path):
    evaluator = Evaluator(lambda _: 0, Countdown(), episode_return=lambda info: -math.inf)
    with Run(evaluator=evaluator, directory=tmp_path, show=False) as run:
        pass
    assert_same_tables(nbviz.load(tmp_path), run.history)


def test_a_wait_after_the_training_is_no_part_of_its_duration(tmp_path):
    class Waiting(nbviz.Callback):
        def on_train_end(self, context):
            self.began = context.train.time

    waiting = Waiting()
    run = short_run(tmp_path, [waiting])
    stored = json.loads((tmp_path / "nbviz-status.json").read_text())["time"]
    assert run.history.metrics.time.max() <= stored <= waiting.began
