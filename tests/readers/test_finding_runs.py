import contextlib
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import load_results
from support.logs import read

import nbviz
from nbviz.core.internal import internal
from nbviz.core.problems import LogError
from nbviz.readers.loading import find_runs, log_files
from nbviz.readers.series import series

MONITOR = '#{"t_start": 1.0}\nr,l,t\n1,10,1\n'
EVENTS = "events.out.tfevents.1.host"


@pytest.fixture(scope="module")
def sb3_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sb3") / "ppo-0"
    env = make_vec_env("CartPole-v1", n_envs=2, seed=0, monitor_dir=str(folder))
    eval_env = make_vec_env("CartPole-v1", seed=1, monitor_dir=str(folder / "eval"))
    model = PPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0, device="cpu")
    model.set_logger(configure(str(folder), ["csv", "json", "tensorboard"]))
    evaluate = EvalCallback(
        eval_env, n_eval_episodes=2, eval_freq=96, log_path=str(folder / "eval"), verbose=0
    )
    model.learn(384, callback=evaluate)
    for opened in (model.logger, env, eval_env):
        opened.close()
    return folder


def test_an_sb3_run_in_every_format_counts_nothing_twice(sb3_run, clean, points):
    history = clean(sb3_run)
    assert internal(history).name == "ppo-0"
    assert history.episodes.episode_return.tolist() == load_results(str(sb3_run)).r.tolist()
    assert history.evaluations.step.tolist() == [192, 384]
    assert [step for step, _ in points(history, "rollout/ep_rew_mean")] == [128, 256, 384]
    assert points(history, "eval/mean_reward") == list(
        zip([192, 384], history.evaluations.return_mean, strict=True)
    )
    assert len(points(history, "eval/episode_return")) == 4
    assert not history.metrics[history.metrics.name.str.startswith("train/")].duplicated().any()
    assert sorted(log_files(sb3_run)) == sorted(p for p in sb3_run.rglob("*") if p.is_file())


@pytest.mark.parametrize("pattern", ["progress.csv", "progress.json", "events.*"])
def test_each_format_of_an_sb3_run_gives_the_same_loss(sb3_run, clean, pattern):
    step, _, value = series(clean(next(sb3_run.glob(pattern))), "train/value_loss")
    expected_step, _, expected = series(clean(sb3_run), "train/value_loss")
    assert step.tolist() == expected_step.tolist() == [192, 384]
    assert value == pytest.approx(expected)


def test_our_own_folder_is_read_by_its_reader_alone(sb3_run, tmp_path, clean, points):
    folder = tmp_path / "ours"
    with nbviz.Run(directory=folder, name="mine", show=False) as run:
        run.advance(10)
        run.log_episode(1.5, 10)
        run.log(loss=0.5)
    events = shutil.copy(next(sb3_run.glob("events.*")), folder)
    for path in (folder, folder / "nbviz-run.json", tmp_path):
        history = clean(path)
        assert history.episodes.episode_return.tolist() == [1.5]
        assert set(history.metrics.name) == {"loss"}
        assert points(history, "loss") == [(10, 0.5)]
        assert (internal(history).name, internal(history).finished) == ("mine", True)
    watched = {str(file) for file in log_files(folder)}
    assert {str(folder / "episodes.csv"), str(folder / "nbviz-status.json")} <= watched
    assert str(events) not in watched


def test_the_longer_copy_of_a_series_stands(sb3_run, tmp_path, write, clean):
    shutil.copy(next(sb3_run.glob("events.*")), tmp_path)
    write("progress.csv", "time/total_timesteps,rollout/ep_rew_mean\n384,1\n")
    assert series(clean(tmp_path), "return")[0].tolist() == [128, 256, 384]


@pytest.mark.parametrize(
    ("names", "runs"),
    [
        (["monitor.csv", f"PPO_1/{EVENTS}", "eval/evaluations.npz"], ["."]),
        (["monitor/0.monitor.csv", f"tb/PPO_1/{EVENTS}", "best_model/evaluations.npz"], ["."]),
        (["monitor.csv", f"my_name_1/{EVENTS}"], ["."]),
        (["train/monitor.csv", "eval/monitor.csv"], ["."]),
        ([f"PPO_1/{EVENTS}"], ["."]),
        ([f"PPO_1/{EVENTS}", f"PPO_2/{EVENTS}"], ["PPO_1", "PPO_2"]),
        ([f"s0/PPO_1/{EVENTS}", f"s1/PPO_1/{EVENTS}"], ["s0", "s1"]),
        (["s10/monitor.csv", "s2/monitor.csv"], ["s2", "s10"]),
        (["dqn/monitor.csv", "ppo/progress.csv"], ["dqn", "ppo"]),
        (["dqn_monitor/monitor.csv", "ppo_monitor/monitor.csv"], ["dqn_monitor", "ppo_monitor"]),
        (["a/s0/progress.txt", "a/s1/progress.txt", "b/progress.txt"], ["a/s0", "a/s1", "b"]),
        (["progress.csv", "a/monitor.csv", "b/monitor.csv"], ["progress.csv", "a", "b"]),
        (["a/nbviz-run.json", f"a/tb/{EVENTS}", "b/nbviz-run.json"], ["a", "b"]),
        (["logs/a/monitor.csv", "logs/b/progress.csv"], ["logs/a", "logs/b"]),
        (["eval_fn_00000/result.json"], ["eval_fn_00000"]),
        (["notes.txt"], []),
    ],
)
def test_runs_are_told_from_the_parts_of_a_run(tmp_path, write, names, runs):
    for name in names:
        write(name, "")
    assert find_runs(tmp_path) == [tmp_path / run for run in runs]


def test_a_folder_of_several_runs_names_them_and_compare(tmp_path, write):
    write("seed-0/monitor.csv", MONITOR)
    write("seed-1/monitor.csv", MONITOR)
    with pytest.raises(LogError, match=r"2 runs \(seed-0, seed-1\).*nbviz\.compare"):
        nbviz.load(tmp_path)


def test_another_run_inside_a_run_is_left_out_and_named(tmp_path, write, warned):
    write("monitor.csv", MONITOR)
    write("old/monitor.csv", MONITOR)
    history, message = warned(tmp_path)
    assert len(history.episodes) == 1
    assert "left out: old" in message
    assert "nbviz.compare" in message


def test_a_look_alike_above_a_run_does_not_hide_it(tmp_path, write):
    write("progress.txt", "nearly done\n")
    write("seed-0/monitor.csv", MONITOR)
    with pytest.raises(LogError, match=r"not a training log.*left out: seed-0"):
        nbviz.load(tmp_path)


def test_a_link_to_a_run_or_to_a_parent_adds_no_run(tmp_path, write):
    write("seed-0/monitor.csv", MONITOR)
    (tmp_path / "latest").symlink_to(tmp_path / "seed-0")
    (tmp_path / "seed-0/up").symlink_to(tmp_path)
    assert find_runs(tmp_path) == [tmp_path / "seed-0"]


def test_a_look_alike_beside_a_real_log_is_named(tmp_path, write, warned):
    write("monitor.csv", MONITOR)
    write("progress.txt", "nearly done\n")
    history, message = warned(tmp_path)
    assert len(history.episodes) == 1
    assert "progress.txt is not a training log" in message


def test_renamed_files_are_known_by_their_content(sb3_run, tmp_path, write, clean):
    assert len(clean(write("monitor (1).csv", MONITOR)).episodes) == 1
    table = clean(write("seed 3.csv", "step,loss\n1,2\n"))
    assert (internal(table).name, series(table, "loss")[2].tolist()) == ("seed 3", [2])
    events = write("copy", next(sb3_run.glob("events.*")).read_bytes())
    assert len(series(clean(events), "return")[0]) == 3
    archive = write("a.npz", (sb3_run / "eval/evaluations.npz").read_bytes())
    assert len(clean(archive).evaluations) == 2


def test_paths_that_hold_no_log_say_so(tmp_path, write):
    with pytest.raises(FileNotFoundError, match=r"nbviz\.compare"):
        nbviz.load(tmp_path / "seed-*")
    with pytest.raises(TypeError, match=r"nbviz\.compare"):
        nbviz.load([tmp_path])
    for path in (tmp_path, write("model.zip", "PK"), write("progress.xlsx", "PK")):
        with pytest.raises(LogError, match=r"holds no logs.*progress\.csv"):
            nbviz.load(path)
    assert find_runs(tmp_path / "absent") == log_files(tmp_path / "absent") == []


@pytest.mark.parametrize("name", ["monitor.csv", "progress.json", "recorder.npy", EVENTS])
def test_a_file_past_the_size_limit_is_refused(write, name):
    path = write(name, MONITOR)
    os.truncate(path, 2**30 + 1)
    with pytest.raises(LogError, match=r"too large.*limit for a log is 1 GiB"):
        nbviz.load(path)


def test_the_warning_points_at_the_callers_line(write):
    with pytest.warns(UserWarning, match="Skipped") as caught:
        nbviz.load(write("monitor.csv", MONITOR + "2,"))
    assert caught[0].filename == __file__


def test_importing_nbviz_loads_no_parser():
    code = "import nbviz, sys; print({'pandas', 'tensorboard'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


SAMPLES = {
    "monitor.csv": MONITOR + "2.5,20,2\n",
    "monitor.json": '{"t_start": 1}\n{"r": 1, "l": 2, "t": 3}\n{"r": 4, "l": 5, "t": 6}\n',
    "progress.csv": 'step,loss,time,who\n1,0.5,1,"a"\n2,,2,b\n',
    "progress.json": '{"step": 1, "a": {"loss": 2}}\n{"step": 2, "time": 3, "who": "b"}\n',
}
SCRAPS = [*b'\0\r\n\t ",;#-.e{}[]1\xff', b"nan", b"inf", b"True", b"1e999", b"9" * 30, b'""']


@settings(max_examples=250, deadline=None, derandomize=True)
@given(
    name=st.sampled_from(sorted(SAMPLES)),
    edits=st.lists(
        st.tuples(st.integers(0, 70), st.integers(0, 4), st.sampled_from(SCRAPS)), max_size=4
    ),
)
@pytest.mark.filterwarnings("error")
def test_any_damage_gives_a_log_error_or_finite_steps(tmp_path_factory, name, edits):
    data = bytearray(SAMPLES[name].encode())
    for start, length, scrap in edits:
        data[start : start + length] = bytes([scrap]) if isinstance(scrap, int) else scrap
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(data)
    with contextlib.suppress(LogError):
        history, _ = read(path)
        for table in (internal(history).episodes, *internal(history).metrics.values()):
            assert np.isfinite(table["step"]).all()
