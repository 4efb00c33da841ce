"""Output folders of Hugging Face trainers, where no real trainer is needed to make them."""

import json
import os
import pickle
import zipfile
from types import SimpleNamespace

import pandas as pd
import pytest

import nbviz

SUMMARY = {"train_loss": 9, "train_runtime": 5, "train_steps_per_second": 1, "total_flos": 0}


@pytest.fixture
def state(write):
    """Each is newer than those before it. A value is given for each step from 1."""
    written = []

    def state(folder, *last, **values):
        rows = pd.DataFrame(values).to_dict("records")
        log = [{"step": step, "epoch": step / 2, **row} for step, row in enumerate(rows, 1)]
        log += [{"step": len(rows), "epoch": len(rows) / 2, **entry} for entry in last]
        content = {"global_step": len(rows), "max_steps": 100, "log_history": log}
        written.append(write(f"{folder}/trainer_state.json", json.dumps(content)))
        os.utime(written[-1], (len(written), len(written)))
        return written[-1]

    return state


@pytest.fixture
def batch(tmp_path):
    def batch(step, **columns):
        path = tmp_path / "completions" / f"completions_{step:05}.parquet"
        path.parent.mkdir(exist_ok=True)
        texts = {"step": step, "prompt": ["p", "p"], "completion": [f"a{step}", "b"]}
        pd.DataFrame(texts | columns | {"advantage": [1.0, -1.0]}).to_parquet(path)
        return path

    return batch


def test_the_summary_is_no_point_of_a_curve_in_a_folder_or_a_file(tmp_path, state, clean, points):
    state("checkpoint-2", loss=[3, 2])
    path = state(".", SUMMARY, {"eval_loss": 4, "eval_runtime": 1}, loss=[3, 2, "1"])
    for history in (clean(tmp_path), clean(path)):
        assert set(history.metrics.name) == {"epoch", "loss", "eval_loss"}
        assert points(history, "loss") == [(1, 3), (2, 2), (3, 1)]
    assert points(nbviz.load(tmp_path, x="epoch"), "loss")[-1] == (1.5, 1)


def test_a_checkpoint_of_an_earlier_training_is_left_out(tmp_path, state, warned, points):
    state("checkpoint-3", loss=[3, 2, 1])
    state("checkpoint-2", loss=[7, 6])
    history, warning = warned(tmp_path)
    assert points(history, "loss") == [(1, 7), (2, 6)]
    assert "checkpoint-3" in warning


def test_checkpoints_that_were_copied_in_another_order_give_all_steps(tmp_path, state, clean):
    state("checkpoint-10", loss=range(10))
    state("checkpoint-9", loss=range(9))
    assert clean(tmp_path).metrics.step.max() == 10


def test_a_cut_checkpoint_gives_way_to_the_one_before(tmp_path, state, warned, points):
    state("checkpoint-1", loss=[3])
    path = state("checkpoint-2", loss=[3, 2])
    path.write_bytes(path.read_bytes()[:30])
    history, warning = warned(tmp_path)
    assert points(history, "loss") == [(1, 3)]
    assert "checkpoint-2" in warning


def test_each_output_folder_is_a_run_whatever_models_it_has_saved(tmp_path, state):
    for name, loss in (("a", 1), ("b", 2)):
        state(f"{name}/checkpoint-1", loss=[loss])
        state(f"{name}/final", loss=[loss])
    table = nbviz.compare({name: tmp_path / name for name in "ab"}, metric="loss").table
    assert table["final"].tolist() == [1, 2]
    assert len(nbviz.runs(tmp_path)) == 2


def test_a_run_that_was_put_into_the_output_folder_counts_once(tmp_path, state, clean, points):
    state("checkpoint-1", loss=[3])
    with nbviz.Run(directory=tmp_path / "mine", show=False) as run:
        run.log(loss=3)
        run.log(loss=2)
    assert points(clean(tmp_path), "loss") == [(1, 3), (2, 2)]


SCORES = {"rewards/x/mean": [0.5], "rewards/y/mean": [2.0]}


def test_only_reward_functions_columns_count_and_files_past_the_end_do_not(
    tmp_path, state, batch, clean
):
    state(".", SUMMARY, reward=[2.5], **SCORES)
    for step in (1, 2):
        batch(step, x=[1.0, 0.0], y=[2.0, 2.0], extra=[50.0, 60.0])
    table = clean(tmp_path).completions
    assert table[["step", "completion", "reward"]].values.tolist() == [[1, "a1", 3], [1, "b", 2]]


def test_weights_come_from_the_arguments_or_leave_the_total_unknown(
    tmp_path, state, batch, clean, warned
):
    state(".", reward=[5.0], **SCORES)
    batch(1, x=[1.0, 0.0], y=[2.0, 2.0])
    history, warning = warned(tmp_path)
    assert history.completions.reward.isna().all()
    assert "training_args.bin" in warning
    arguments = SimpleNamespace(reward_weights=[8, 0.5], seed=3, num_generations=1, beta=0.1)
    with zipfile.ZipFile(tmp_path / "training_args.bin", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(arguments, protocol=2))
    table = clean(tmp_path).completions
    assert table[["group", "reward"]].values.tolist() == [[0, 9], [1, 1]]


def test_a_damaged_batch_is_named_and_the_others_are_read(tmp_path, batch, warned):
    batch(1, x=[1.0, 0.0]).write_bytes(b"PAR1")
    batch(2, x=[1.0, 0.0])
    history, warning = warned(tmp_path)
    assert history.completions.completion.tolist() == ["a2", "b"]
    assert "completions_00001" in warning
