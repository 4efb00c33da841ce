"""What a run keeps of a language model's completions, in memory and in its folder."""

import math
import pickle
import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.figures import titles

import nbviz

AWKWARD = [
    "",
    "NA",
    "nan",
    "=1+1",
    "a\0b",
    "a\r\nb\r",
    "\ud800",
    "\ud83d\ude00",
    "😀",
    '"',
    "\u2028",
]
CHAT = [
    {"role": "assistant", "content": None, "tool_calls": [{"name": "add", "arguments": {"a": 1}}]},
    {"role": "tool", "name": "add", "content": [{"type": "text", "text": "2"}]},
]


def curve(history, name):
    rows = history.metrics.query("name == @name")
    return dict(zip(rows["step"], rows["value"], strict=True))


def log_steps(run, steps, tag="", size=1):
    for step in steps:
        texts = [f"{tag}{step}.{n}".ljust(size) for n in range(8)]
        prompts = [f"prompt {n // 2}" for n in range(8)]
        run.log_completions(prompts, texts, list(range(8)), step=step)


def test_the_table_and_the_curves_of_one_batch():
    with nbviz.Run(show=False) as run:
        run.log_completions(
            ["a", "a", "b", "b", "a"],
            ["x", "yy", "zzz", "", "wwww"],
            {"right": torch.tensor([1, 0, 1, 1, 0]), "tidy": [0.5, None, 0.25, 0.25, math.nan]},
            advantages=np.array([1, -1, 0, 0, 0]),
            cut_off=[False, False, True, False, False],
            step=7,
        )
    expected = {
        "step": [7] * 5,
        "group": [0, 0, 1, 1, 2],
        "prompt": ["a", "a", "b", "b", "a"],
        "completion": ["x", "yy", "zzz", "", "wwww"],
        "reward": [1.5, 0, 1.25, 1.25, 0],
        "advantage": [1, -1, 0, 0, 0],
        "reward/right": [1, 0, 1, 1, 0],
        "reward/tidy": [0.5, math.nan, 0.25, 0.25, math.nan],
        "cut_off": [False, False, True, False, False],
    }
    pd.testing.assert_frame_equal(
        run.history.completions, pd.DataFrame(expected), check_dtype=False
    )
    assert dict(run.history.metrics[["name", "value"]].values) == {
        "completions/reward": 0.8,
        "completions/reward/right": 0.6,
        "completions/reward/tidy": 1 / 3,
        "completions/characters": 2,
        "completions/cut_off": 0.2,
        "completions/equal_groups": 0.5,  # A group of one has nothing to be equal to.
    }


def test_a_masked_score_is_no_score():
    with nbviz.Run(show=False) as run:
        run.log_completions(["a"] * 2, ["x", "y"], np.ma.array([1, 9], mask=[False, True]))
    np.testing.assert_array_equal(run.history.completions["reward"], [1, math.nan])
    assert curve(run.history, "completions/reward") == {1: 1}


def test_chats_that_pandas_has_read_from_parquet_keep_their_lists(tmp_path):
    chat = [{"role": "assistant", "tool_calls": [{"name": "add", "terms": [1, 2]}]}]
    pd.DataFrame({"chat": [chat]}).to_parquet(tmp_path / "chats.parquet")
    chats = pd.read_parquet(tmp_path / "chats.parquet")["chat"]
    with nbviz.Run(show=False) as run:
        run.log_completions(chats, chats, [1])
    assert run.history.completions["completion"].tolist() == [chat]


@pytest.mark.parametrize("log_first", [False, True])
def test_a_pass_with_a_batch_and_a_log_call_is_one_step(log_first):
    with nbviz.Run(show=False) as run:
        calls = [lambda: run.log_completions(["a"], ["b"], [1]), lambda: run.log(loss=0)]
        for call in calls[:: -1 if log_first else 1] * 3:
            call()
    assert run.history.completions["step"].tolist() == [1, 2, 3]
    assert list(curve(run.history, "loss")) == [1, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((["a"], ["x", "y"], [1, 2]), "1 prompt for 2 completions. Repeat each prompt"),
        (("ab", ["x", "y"], [1, 2]), "prompts must be a list"),
        ((["a"], [[17, 4]], [1]), "Decode tokens first"),
        ((["a"], ["x"], {"f": [1, 2]}), r"rewards\['f'\] has 2 numbers for 1 completion"),
        ((["a"], ["x"], ["1"]), "rewards must be a list, array or tensor of numbers"),
        ((["a"] * 2, ["x", "y"], {2, 1}), "rewards must be a list"),
        ((["a"] * 2, {"x", "y"}, [2, 1]), "completions must be a list"),
        ((["a"], ["x"], [1j]), "rewards must be a list"),
        ((["a"], ["x"], {len: [1]}), "each reward function's name"),
    ],
)
def test_a_bad_batch_is_refused_whole(arguments, words):
    with nbviz.Run(show=False) as run, pytest.raises((TypeError, ValueError), match=words):
        run.log_completions(*arguments)
    assert run.history.completions.empty
    assert run.step == 0


@settings(max_examples=8)
@given(st.lists(st.text(st.characters(exclude_categories=())), max_size=20))
def test_the_folder_gives_each_text_back_as_it_was(drawn):
    texts = [*AWKWARD, CHAT, *drawn]
    with tempfile.TemporaryDirectory() as home:
        with nbviz.Run(directory=Path(home) / "run", show=False) as run:
            run.log_completions(texts, texts[::-1], [-math.inf, *range(len(texts) - 1)])
        table = nbviz.load(Path(home) / "run").completions
    assert table["prompt"].tolist() == texts
    assert table["completion"].tolist() == texts[::-1]
    pd.testing.assert_frame_equal(table, run.history.completions)


def test_messages_are_copied_on_the_way_in_and_out():
    messages = [{"role": "user", "content": [{"type": "image", "image": np.zeros((2, 2))}]}]
    with nbviz.Run(show=False) as run:
        run.log_completions([messages], ["x"], [1])
    messages.append({"role": "assistant", "content": "later"})
    run.history.completions["prompt"][0].clear()
    kept = [{"role": "user", "content": [{"type": "image", "image": "<ndarray>"}]}]
    assert run.history.completions["prompt"][0] == kept


def test_memory_keeps_whole_groups_of_every_step_and_says_so():
    with nbviz.Run(show=False) as run:
        log_steps(run, range(1, 101), size=25_000)
    with pytest.warns(UserWarning, match="of the 800 completions.*Give the run a directory"):
        table = run.history.completions
    assert 6e6 < table["completion"].map(len).sum() < 8e6
    assert set(table.groupby("group").size()) == {2}
    assert table.groupby("prompt")["step"].nunique().max() == 100
    assert len(table.query("step == 100")) == 8
    assert curve(run.history, "completions/reward") == dict.fromkeys(range(1, 101), 3.5)


def test_steps_are_thinned_evenly_and_a_huge_group_pushes_none_out():
    with nbviz.Run(show=False) as run:
        for step in range(1, 401):
            run.log_completions(["a"], ["x" * (9_000_000 if step == 385 else 100_000)], [1])
    with pytest.warns(UserWarning, match="a sample"):
        steps = run.history.completions["step"]
    assert (steps.iloc[0], steps.iloc[-1]) == (1, 400)
    assert np.diff(sorted([*steps, 385])).max() <= 8


def test_a_run_with_a_folder_has_all_while_it_trains_and_in_a_copy(tmp_path):
    with nbviz.Run(directory=tmp_path, show=False) as run:
        log_steps(run, range(1, 61), size=25_000)
        during = run.history.completions
    assert during["group"].tolist() == [number // 2 for number in range(480)]
    for history in (nbviz.load(tmp_path), pickle.loads(pickle.dumps(run.history))):
        pd.testing.assert_frame_equal(history.completions, during)
    with nbviz.Run(directory=tmp_path, overwrite=True, show=False) as other:
        log_steps(other, [1], "other")
    assert len(nbviz.load(tmp_path).completions) == 8
    with pytest.warns(UserWarning, match="no longer in the run's folder"):
        assert not run.history.completions["completion"].str.startswith("other").any()


def test_a_rewind_drops_later_completions_and_a_kill_only_its_last_line(tmp_path):
    with nbviz.Run(directory=tmp_path, show=False) as run:
        log_steps(run, [1, 2, 3], "old")
    (path,) = (tmp_path / "completions").iterdir()
    path.write_bytes(path.read_bytes()[:-20])
    assert len(nbviz.load(tmp_path).completions) == 22
    with (
        pytest.warns(UserWarning, match="goes back to step 2"),
        nbviz.Run(directory=tmp_path, resume=2, show=False) as run,
    ):
        log_steps(run, [None], "new")
    for history in (run.history, nbviz.load(tmp_path), nbviz.attach(tmp_path).history):
        table = history.completions
        assert table["completion"][::8].tolist() == ["old1.0", "old2.0", "newNone.0"]
        assert table["step"].unique().tolist() == [1, 2, 3]
        assert table["group"].unique().tolist() == list(range(12))


def test_a_damaged_line_is_left_out_with_a_warning(tmp_path):
    with nbviz.Run(directory=tmp_path, show=False) as run:
        log_steps(run, [1])
    (path,) = (tmp_path / "completions").iterdir()
    path.write_bytes(path.read_bytes().replace(b"[0.0, 1.0]", b"[0.0]"))
    with pytest.warns(UserWarning, match="1 damaged group"):
        assert nbviz.load(tmp_path).completions["reward"].tolist() == [2, 3, 4, 5, 6, 7]


def test_a_folder_that_has_lost_its_completions_says_so(tmp_path):
    with nbviz.Run(directory=tmp_path, show=False) as run:
        log_steps(run, [1])
    shutil.rmtree(tmp_path / "completions")
    with pytest.warns(UserWarning, match="no longer in its folder"):
        assert nbviz.load(tmp_path).completions.empty


def test_a_deleted_folder_is_written_again_from_memory(tmp_path):
    with (
        warnings.catch_warnings(action="ignore"),
        nbviz.Run(directory=tmp_path / "a", show=False) as run,
    ):
        log_steps(run, [1, 2])
        run._internal.context.storage.flush()
        (tmp_path / "a").rename(tmp_path / "b")
        shutil.rmtree(tmp_path / "b")
        log_steps(run, [3])
    pd.testing.assert_frame_equal(nbviz.load(tmp_path / "a").completions, run.history.completions)


def test_completions_alone_give_the_dashboard_and_a_comparison():
    with nbviz.Run(show=False) as run:
        for reward in (1, 2, 3):
            run.log_completions(["a"] * 2, ["x", "y"], {"right": [0, reward], "tidy": [0, 0]})
    assert titles(run.figure) == [
        *("Reward", "Reward functions", "Completion length", "Groups with equal rewards")
    ]
    assert nbviz.compare([run], window=1).table["final"].tolist() == [1.5]
