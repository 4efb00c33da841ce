import sys
import time

import numpy as np
import pytest
import tensorboard.summary
import tensorboardX
from torch.utils.tensorboard import SummaryWriter

import nbviz
from nbviz.core.problems import LogError
from nbviz.readers.loading import find_runs
from nbviz.readers.series import series


def log(folder, steps, value=None, tag="loss", **options):
    with SummaryWriter(folder, **options) as writer:
        for step in steps:
            writer.add_scalar(tag, step / 4 if value is None else value, step)


@pytest.mark.parametrize("library", [SummaryWriter, tensorboardX.SummaryWriter])
def test_scalars_are_read_and_other_summaries_are_not(tmp_path, clean, library):
    start = time.time()
    with library(str(tmp_path)) as writer:
        writer.add_scalar("charts/episodic_return", 1.5, 10, walltime=start + 100)
        writer.add_scalar("charts/episodic_return", 2.5, 20, walltime=start + 160)
        writer.add_text("notes", "3.5", 10)
        writer.add_histogram("weights", np.arange(9.0), 10)
        writer.add_hparams({"lr": 0.1}, {"score": 1.0})
    history = clean(tmp_path)
    step, seconds, value = series(history, "return")
    assert set(history.metrics.name) == {"charts/episodic_return"}
    assert (step.tolist(), value.tolist()) == ([10, 20], [1.5, 2.5])
    assert seconds[1] - seconds[0] == pytest.approx(60)
    assert 50 < seconds[0] <= 100


def test_nothing_is_sampled_past_tensorboards_ten_thousand(tmp_path, clean):
    log(tmp_path, range(10_050), max_queue=20_000)
    np.testing.assert_array_equal(series(clean(tmp_path), "loss")[2], np.arange(10_050) / 4)


def test_scalars_stored_as_tensors_are_read_past_tensorboards_ten(tmp_path, clean, points):
    writer = tensorboard.summary.Writer(str(tmp_path))  # It writes TF2's form.
    for step in range(30):
        writer.add_scalar("loss", step / 4, step)
    writer.close()
    with SummaryWriter(tmp_path) as torch_writer:
        torch_writer.add_scalar("exact", 0.1, 1, new_style=True, double_precision=True)
    history = clean(tmp_path)
    assert points(history, "loss") == [(step, step / 4) for step in range(30)]
    assert points(history, "exact") == [(1, 0.1)]


def test_a_run_resumed_many_times_is_one_series(tmp_path, clean, points):
    for step in range(12):  # By name, writer 10 would come before writer 2.
        log(tmp_path, [step])
    assert points(clean(tmp_path), "loss") == [(step, step / 4) for step in range(12)]


def test_steps_logged_again_after_a_restart_count_once(tmp_path, warned, points):
    log(tmp_path, [1, 2, 3, 4, 5], value=1)
    log(tmp_path, [3, 4], value=2)
    history, message = warned(tmp_path)
    assert points(history, "loss") == [(1, 1), (2, 1), (3, 2), (4, 2)]
    assert "replace 3 points" in message


def test_a_declared_restart_drops_every_tags_later_points(tmp_path, clean, points):
    log(tmp_path, [1, 2, 3], value=1, tag="other")
    log(tmp_path, [1, 2, 3], value=1)
    log(tmp_path, [3], value=2, purge_step=2)
    history = clean(tmp_path)
    assert points(history, "loss") == [(1, 1), (3, 2)]
    assert points(history, "other") == [(1, 1)]


def test_writers_that_take_turns_both_count(tmp_path, clean):
    with SummaryWriter(tmp_path) as even, SummaryWriter(tmp_path) as odd:
        for step in range(6):
            (odd if step % 2 else even).add_scalar("loss", step, step, walltime=2e9 + step)
    assert series(clean(tmp_path), "loss")[2].tolist() == list(range(6))


def test_steps_that_go_back_within_a_file_are_kept_and_reported(tmp_path, warned, points):
    log(tmp_path, [4, 8, 4])
    history, message = warned(tmp_path)
    assert points(history, "loss") == [(4, 1), (8, 2), (4, 1)]
    assert "'loss' go back" in message


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_points_before_damage_are_read_and_the_loss_is_reported(tmp_path, warned, points, damage):
    log(tmp_path, [4, 8, 12])
    (path,) = tmp_path.iterdir()
    data = bytearray(path.read_bytes())
    data[-6] ^= 1
    path.write_bytes(data[:-6] if damage == "cut" else data)
    history, message = warned(tmp_path)
    assert points(history, "loss") == [(4, 1), (8, 2)]
    assert path.name in message
    assert "half-written or damaged" in message


def test_text_with_an_event_files_name_is_refused(write):
    with pytest.raises(LogError, match="not a TensorBoard event file"):
        nbviz.load(write("events.out.tfevents.1.host", "version https://git-lfs.github.com\n"))


def test_train_and_eval_folders_are_one_run(tmp_path, clean, points):
    log(tmp_path / "train", [4], tag="Metrics/AverageReturn")
    log(tmp_path / "eval", [8], tag="Metrics/AverageReturn")
    history = clean(tmp_path)
    assert series(history, "return")[2].tolist() == [1]
    assert series(history, "eval_return")[2].tolist() == [2]


@pytest.mark.parametrize("library", [SummaryWriter, tensorboardX.SummaryWriter])
def test_the_sub_folders_of_add_scalars_belong_to_their_run(tmp_path, clean, points, library):
    with library(str(tmp_path)) as writer:
        writer.add_scalars("train/loss", {"actor": 1.0, "critic": 2.0, "test": 3.0}, 5)
    history = clean(tmp_path)
    assert find_runs(tmp_path) == [tmp_path]
    assert dict(zip(history.metrics.name, history.metrics.value, strict=True)) == {
        "train/loss/actor": 1,
        "train/loss/critic": 2,
        "train/loss/test": 3,
    }


def test_without_tensorboard_the_install_command_is_named(tmp_path, write, warned, monkeypatch):
    log(tmp_path, [1])
    for name in [name for name in sys.modules if name.split(".")[0] == "tensorboard"]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install .*tensorboard"):
        nbviz.load(tmp_path)
    write("progress.csv", "step,kl\n1,2\n")
    history, message = warned(tmp_path)
    assert set(history.metrics.name) == {"step", "kl"}
    assert "pip install" in message
