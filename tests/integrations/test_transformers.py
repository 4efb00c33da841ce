"""Watching Hugging Face's and TRL's trainers, and reading what they leave."""

import contextlib
import shutil
import subprocess
import sys
import warnings
from fnmatch import fnmatch
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import torch
from support.figures import titles
from support.trainers import Judge, plain_trainer, rl_trainer

import nbviz
from nbviz import limit
from nbviz.integrations.transformers import watch

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*pin_memory")

TOKEN = "hf_" + "aB3dE5" * 6
BUSY = {
    "max_steps": 4,
    "logging_steps": 2,
    "gradient_accumulation_steps": 2,
    "reward_weights": [2.0, 0.5],
    "eval_strategy": "steps",
    "eval_steps": 4,
    "save_strategy": "steps",
    "save_steps": 2,
    "log_completions": True,
    "report_to": "tensorboard",
    "hub_token": TOKEN,
}
SAVING = {"save_strategy": "steps", "save_steps": 2, "max_steps": 5}
SEEN = ["step", "prompt", "completion", "reward/count_a", "reward/short", "tokens", "cut_off"]


class Trained(NamedTuple):
    trainer: object
    seen: pd.DataFrame
    folder: object
    run: object
    random_state: object


def seen_by(judge):
    return pd.DataFrame(judge.rows, columns=SEEN).astype({"reward/short": float})


def assert_same(completions, seen, columns=SEEN):
    pd.testing.assert_frame_equal(
        completions[columns].reset_index(drop=True),
        seen[columns].reset_index(drop=True),
        check_dtype=False,
        atol=1e-6,
    )


def points(history, name):
    rows = history.metrics[history.metrics.name == name]
    return list(zip(rows.step, rows.value, strict=True))


def logged(trainer, name):
    return [(entry["step"], entry[name]) for entry in trainer.state.log_history if name in entry]


def train(folder, *, watched=True, **options):
    judge = Judge()
    trainer = rl_trainer(folder, judge, **options)
    run = watch(trainer) if watched else None
    trainer.train()
    return Trained(trainer, seen_by(judge), folder, run, torch.get_rng_state())


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    return train(tmp_path_factory.mktemp("watched"), chat=True, **BUSY)


@pytest.fixture(scope="module")
def unwatched(tmp_path_factory):
    return train(tmp_path_factory.mktemp("unwatched"), watched=False, chat=True, **BUSY)


def test_every_training_completion_is_kept_once_as_the_reward_functions_saw_it(busy):
    assert busy.seen.step.tolist() == [step for step in (1, 2, 3, 4) for _ in range(8)]
    assert busy.seen["reward/short"].isna().any()
    assert set(busy.seen.cut_off) == {True, False}
    total = 2 * busy.seen["reward/count_a"] + 0.5 * busy.seen["reward/short"].fillna(0)
    for history in (busy.run.history, nbviz.load(busy.folder)):
        assert_same(history.completions, busy.seen)
        assert history.completions.reward.tolist() == pytest.approx(total.tolist())
        assert history.completions.group.tolist() == [row // 2 for row in range(32)]


def test_the_advantages_are_those_of_each_group(busy):
    table = busy.run.history.completions
    groups = table.groupby("group").reward
    expected = (table.reward - groups.transform("mean")) / (groups.transform("std") + 1e-4)
    assert table.advantage.tolist() == pytest.approx(expected.tolist(), abs=1e-4)


def test_the_curves_are_the_trainers_own_without_its_summary(busy):
    history = busy.run.history
    for name in ("loss", "reward", "eval_reward", "entropy"):
        assert points(history, name) == logged(busy.trainer, name)
    assert not {"train_loss", "train_runtime", "total_flos"} & set(history.metrics.name)
    assert not history.metrics.duplicated(["name", "step"]).any()
    each_step = np.array(points(history, "completions/reward"))[:, 1]
    assert each_step.reshape(2, 2).mean(axis=1) == pytest.approx(
        [value for _, value in logged(busy.trainer, "reward")], abs=1e-6
    )
    assert (busy.run.step, busy.run.total_steps, history.status) == (4, 4, "finished")


def test_the_dashboard_leads_with_the_reward_and_hides_no_reward_function(busy):
    leading = ["Reward", "Reward functions", "Completion length", "Groups with equal rewards"]
    assert titles(busy.run.figure) == [*leading, "Loss", "Metrics", "Metrics, part 2"]


def test_training_is_the_same_bit_for_bit(busy, unwatched):
    pairs = zip(busy.trainer.model.parameters(), unwatched.trainer.model.parameters(), strict=True)
    assert all(torch.equal(ours, theirs) for ours, theirs in pairs)
    assert torch.equal(busy.random_state, unwatched.random_state)
    assert vars(busy.trainer).keys() - vars(unwatched.trainer).keys() == {"train"}


def test_the_config_has_the_settings_and_no_file_of_the_run_has_the_token(busy):
    config = nbviz.load(busy.folder).config
    assert (config["trainer"], config["learning_rate"]) == ("GRPOTrainer", 0.01)
    assert config["reward_funcs"] == ["count_a", "short"]
    files = [path for path in (busy.folder / "_nbviz").rglob("*") if path.is_file()]
    assert len(files) > 3
    assert not any(TOKEN.encode() in path.read_bytes() for path in files)


def test_push_to_hub_would_upload_none_of_the_runs_files(busy, monkeypatch, tmp_path):
    uploads = []
    api = type(sys.modules["transformers.trainer"].hf_api())
    monkeypatch.setattr(api, "upload_folder", lambda _, **options: uploads.append(options))
    trainer = plain_trainer(tmp_path)
    watch(trainer)
    trainer.train()
    trainer.hub_model_id = "someone/model"
    trainer.push_to_hub()
    (ignored,) = (upload["ignore_patterns"] for upload in uploads)
    (manifest,) = tmp_path.rglob("nbviz-run.json")
    assert any(fnmatch(manifest.relative_to(tmp_path).as_posix(), one) for one in ignored)


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"num_iterations": 2, "max_steps": 4}, [1, 3]),
        ({"steps_per_generation": 2, "max_steps": 4, "logging_steps": 3}, [1, 3]),
        ({"steps_per_generation": 1, "gradient_accumulation_steps": 2}, [1, 2]),
        ({"kind": "RLOO", "chat": True, "eval_strategy": "steps", "eval_steps": 1}, [1, 2]),
    ],
)
def test_a_batch_is_at_the_step_that_first_trains_on_it(tmp_path, options, steps):
    trained = train(tmp_path, **options)
    assert_same(trained.run.history.completions, trained.seen)
    assert [step for step, _ in points(trained.run.history, "completions/reward")] == steps


def test_reward_functions_of_one_name_keep_their_own_scores(tmp_path):
    functions = [lambda prompts, **_: [0.1] * len(prompts), lambda prompts, **_: [2] * len(prompts)]
    table = train(tmp_path, functions=functions, max_steps=1).run.history.completions
    scores = table[["reward/<lambda>", "reward/<lambda> 2", "reward"]]
    assert scores.values.tolist() == [[0.1, 2, 2.1]] * 4


def test_a_trainer_whose_log_has_changed_gives_its_curves_and_one_warning(tmp_path):
    class Forgetful(list):
        def extend(self, _):
            pass

    trainer = rl_trainer(tmp_path, Judge())
    trainer._logs["advantages"] = Forgetful()
    run = watch(trainer)
    with pytest.warns(UserWarning, match="curves alone") as caught:
        trainer.train()
    assert sum("nbviz" in str(warning.message) for warning in caught) == 1
    assert points(run.history, "reward") == logged(trainer, "reward")
    assert run.history.completions.empty


@pytest.mark.parametrize("place", ["default", "directory", "memory", "new process"])
def test_an_interrupt_and_a_resume_give_each_step_once(tmp_path, place):
    judge = Judge()
    judge.at_step[4] = KeyboardInterrupt()
    trainer = rl_trainer(tmp_path / "out", judge, **SAVING)
    given = {"directory": nbviz.Run(directory=tmp_path / "own"), "memory": nbviz.Run()}.get(place)
    run = watch(trainer, given)
    with pytest.raises(KeyboardInterrupt):
        trainer.train()
    assert (run.step, run.history.status) == (3, "interrupted")
    assert_same(run.history.completions, seen_by(judge))
    del judge.rows[8:]
    if place == "new process":
        trainer = rl_trainer(tmp_path / "out", judge, **SAVING)
        run = watch(trainer)
    rewinds = pytest.warns(UserWarning, match="goes back to step 2")
    with contextlib.nullcontext() if place == "memory" else rewinds:
        trainer.train(resume_from_checkpoint=True)
    assert_same(run.history.completions, seen_by(judge))
    assert points(run.history, "reward") == logged(trainer, "reward")
    assert (run.step, run.history.status) == (5, "finished")
    if place != "memory":
        stored = nbviz.load(tmp_path / ("own" if given else "out"))
        assert_same(stored.completions, seen_by(judge))


def test_a_cell_that_is_run_again_loses_nothing_and_a_resume_finds_its_own_training(tmp_path):
    first = train(tmp_path, **SAVING | {"max_steps": 4})
    judge = Judge()
    judge.at_step[2] = ZeroDivisionError()
    again = rl_trainer(tmp_path, judge, seed=1, **SAVING)
    run = watch(again)
    assert watch(again) is run
    with pytest.raises(ZeroDivisionError):
        again.train()
    assert nbviz.load(tmp_path).status == "failed"
    assert_same(nbviz.load(tmp_path).completions, seen_by(judge))
    assert_same(nbviz.load(tmp_path / "_nbviz" / "1").completions, first.seen)
    judge.rows.clear()
    with pytest.warns(UserWarning, match="seed was 42 and is 1"):
        again.train(resume_from_checkpoint=True)
    assert_same(nbviz.load(tmp_path).completions, pd.concat([first.seen, seen_by(judge)]))


def test_a_plain_trainer_gets_both_losses(tmp_path):
    trainer = plain_trainer(tmp_path, max_steps=4, eval_strategy="steps", eval_steps=2)
    run = watch(trainer)
    trainer.train()
    for name in ("loss", "eval_loss"):
        assert points(run.history, name) == logged(trainer, name)


def test_training_twice_gives_two_runs_or_goes_on_in_one_that_is_open(tmp_path):
    trainer = plain_trainer(tmp_path / "out")
    run = watch(trainer, nbviz.Run(directory=tmp_path / "own"))
    trainer.train()
    first = logged(trainer, "loss")
    with pytest.warns(UserWarning, match="own-2"):
        trainer.train()
    assert points(nbviz.load(tmp_path / "own"), "loss") == first
    assert points(run.history, "loss") == logged(trainer, "loss") != first
    with nbviz.Run() as run:
        watch(trainer, run)
        trainer.train()
        trainer.train()
        score = trainer.evaluate()["eval_loss"]
    assert [step for step, _ in points(run.history, "loss")] == [1, 2, 3, 4]
    assert points(run.history, "eval_loss") == [(4, score)]


def test_a_checkpoint_of_an_unwatched_training_brings_its_curves(tmp_path):
    plain_trainer(tmp_path, **SAVING | {"max_steps": 2}).train()
    trainer = plain_trainer(tmp_path, **SAVING)
    run = watch(trainer)
    trainer.train(resume_from_checkpoint=True)
    assert points(run.history, "loss") == logged(trainer, "loss")
    unwatched = plain_trainer(tmp_path, **SAVING | {"max_steps": 6})
    unwatched.train(resume_from_checkpoint=True)
    assert points(nbviz.load(tmp_path), "loss") == logged(unwatched, "loss")


@pytest.mark.parametrize("watched", [(True, False), (False, True), (True, False, True)])
def test_curves_and_completions_span_a_training_that_was_watched_in_part(tmp_path, watched):
    warnings.filterwarnings("ignore", ".*max_steps was 2 and is 6")
    judge = Judge()
    for part, is_watched in enumerate(watched):
        options = SAVING | {"max_steps": 2 * part + 2, "log_completions": True}
        trainer = rl_trainer(tmp_path, judge, **options)
        if is_watched:
            watch(trainer)
        trainer.train(resume_from_checkpoint=bool(part))
    rewards = logged(trainer, "reward")
    assert len(rewards) == 2 * len(watched)
    [line] = nbviz.compare(tmp_path, smooth=None).figure.axes[0].lines
    np.testing.assert_allclose(line.get_xydata(), rewards)
    completions = nbviz.load(tmp_path).completions
    assert_same(completions, seen_by(judge), SEEN[:5])
    assert completions.group.tolist() == [row // 2 for row in range(len(judge.rows))]


def test_a_limit_stops_the_trainer(tmp_path):
    trainer = plain_trainer(tmp_path, max_steps=9)
    watch(trainer, nbviz.Run([limit.TargetReturn(0.5, on="epoch")]))
    trainer.train()
    assert trainer.state.global_step == 2
    assert not any(tmp_path.iterdir())


def test_an_unwatched_folder_gives_its_curves_once_and_no_completion_of_an_evaluation(unwatched):
    history = nbviz.load(unwatched.folder)
    for name in ("loss", "reward", "eval_reward"):
        assert points(history, name) == logged(unwatched.trainer, name)
    assert not any(name.startswith("train") for name in history.metrics.name)
    seen = unwatched.seen[unwatched.seen.step == 2]
    assert_same(history.completions, seen, SEEN[:5])
    total = 2 * seen["reward/count_a"] + 0.5 * seen["reward/short"].fillna(0)
    assert history.completions.reward.tolist() == pytest.approx(total.tolist())


def test_event_files_add_the_steps_after_the_last_checkpoint(unwatched, tmp_path):
    shutil.copytree(unwatched.folder, tmp_path / "out", ignore=lambda *_: ["checkpoint-4"])
    history = nbviz.load(tmp_path / "out")
    for name in ("reward", "eval_reward"):
        np.testing.assert_allclose(points(history, name), logged(unwatched.trainer, name), 1e-6)
    assert set(history.completions.step) == {2}


def test_a_batch_that_is_written_at_several_steps_counts_once(tmp_path):
    trained = train(tmp_path, watched=False, num_iterations=2, max_steps=4, log_completions=True)
    history = nbviz.load(tmp_path)
    assert_same(history.completions, trained.seen, SEEN[:5])
    assert [step for step, _ in points(history, "completions/reward")] == [1, 3]


def test_watched_and_unwatched_folders_compare(busy, unwatched):
    sources = {"run": busy.run, "watched": busy.folder, "unwatched": unwatched.folder}
    table = nbviz.compare(sources, metric="reward", smooth=None).table
    assert table["final"].tolist() == pytest.approx([logged(busy.trainer, "reward")[-1][1]] * 3)


def test_anything_but_a_trainer_is_refused():
    with pytest.raises(TypeError, match="log_completions"):
        watch(torch.nn.Linear(1, 1))


def test_a_missing_extra_is_one_line():
    code = "import sys, nbviz; sys.modules['transformers'] = None; nbviz.integrations.transformers"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].endswith('run: pip install ".[transformers]"')
