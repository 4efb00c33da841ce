import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support.envs import Countdown

import nbviz
from nbviz import agents, save


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def steps(saver):
    return [checkpoint.step for checkpoint in saver.saved]


def test_best_saves_each_new_best_even_if_negative_and_never_nan(net, scoring, tmp_path):
    best = save.Best(net)
    scoring([math.nan, -50, -60, -50, math.nan, -2.5, -3], [best], directory=tmp_path)
    assert [(c.step, c.return_mean) for c in best.saved] == [(10, -50), (50, -2.5)]
    assert names(tmp_path / "checkpoints") == [
        "step_000000000010_return_-50_best.pt",
        "step_000000000050_return_-2.5_best.pt",
    ]
    assert torch.load(best.saved[0].path)["weight"].item() == -50


def test_best_compares_with_the_best_that_is_on_disk(net, scoring, tmp_path):
    scoring([9, 1], [], directory=tmp_path)  # The 9 was never saved.
    best = save.Best(net, keep=1)
    scoring([5, 4], [best], directory=tmp_path, resume=True)
    assert [c.return_mean for c in best.saved] == [5]

    class Deleter(nbviz.Callback):
        def on_train_begin(self, context):
            best.saved[0].path.unlink()

    scoring([3, 2], [best, Deleter()], directory=tmp_path, resume=True)
    assert names(tmp_path / "checkpoints") == ["step_000000000040_return_3_best.pt"]


def test_a_restored_checkpoint_scores_what_its_name_says(net, payout, scoring, tmp_path):
    scoring([1e-7, -123.456, 2e9, 0], [every := save.Every(net, directory=tmp_path)])
    assert [c.path.name for c in every.saved] == names(tmp_path)
    for checkpoint in every.saved:
        assert save.restore(net, checkpoint.path) == checkpoint.step
        named = float(checkpoint.path.name.split("_")[3])
        assert nbviz.Evaluator(net, payout).evaluate().returns.mean() == pytest.approx(named)


def test_savers_in_one_folder_keep_to_their_own_files_and_schedules(net, scoring, tmp_path):
    savers = [save.Best(net, keep=1), save.Every(net, 2, keep=2), save.Every(net, 3)]
    scoring([1, 2, 3, 4, 0, 0, 0, 0], savers, directory=tmp_path)
    assert list(map(steps, savers)) == [[30], [40, 60], [0, 30, 60]]
    kept = sorted(c.path.name for saver in savers for c in saver.saved)
    assert kept == names(tmp_path / "checkpoints")


@pytest.mark.parametrize("own_folder", [False, True])
def test_resuming_keeps_the_best_score_the_schedule_and_the_count(
    net, scoring, tmp_path, own_folder
):
    folder = tmp_path / "elsewhere" if own_folder else None
    best, every = save.Best(net, folder), save.Every(net, 2, folder, keep=2)
    scoring([1, 7.123456789, 2, 3], [best, every], directory=tmp_path / "run")
    before = best.saved
    scoring([5, 8, 0], [best, every], directory=tmp_path / "run", resume=True)
    assert (steps(best), steps(every)) == ([0, 10, 50], [40, 60])
    assert best.saved[:2] == before


def test_rewinding_sets_later_checkpoints_aside_and_forgets_their_scores(net, scoring, tmp_path):
    scoring([1, 2, 9], [best := save.Best(net)], directory=tmp_path)
    step = save.restore(net, best.saved[1])
    scoring([3], [best], directory=tmp_path, resume=step)
    assert [c.return_mean for c in best.saved] == [1, 2, 3]
    assert names(tmp_path / "checkpoints/rewound/1") == ["step_000000000020_return_9_best.pt"]
    assert save.restore(net, tmp_path, name="best") == 20
    assert net.weight.item() == 3


def test_another_runs_checkpoints_are_refused_before_anything_is_written(net, scoring, tmp_path):
    weights = tmp_path / "weights"
    scoring([1, 2], [save.Best(net, weights)])
    (weights / "mine.pt").touch()
    with pytest.raises(FileExistsError, match="overwrite=True"):
        scoring([5], [save.Best(net, weights)], directory=tmp_path / "run")
    assert names(tmp_path) == ["weights"]
    scoring([5], [save.Best(net, weights)], overwrite=True)
    assert names(weights) == ["mine.pt", "step_000000000000_return_5_best.pt"]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_a_save_that_is_cut_short_leaves_the_earlier_checkpoint(net, scoring, tmp_path, error):
    def write(path):
        path.write_text("half")
        if net.weight.item() == 2:
            raise error
        path.write_text("whole")

    with pytest.raises(error):
        scoring([1, 2], [save.Best(write, tmp_path, keep=1)])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


def test_a_function_that_writes_nothing_is_reported(scoring, tmp_path):
    with pytest.warns(UserWarning, match="wrote nothing"):
        scoring([1], [best := save.Best(lambda path: None, tmp_path)])
    assert best.saved == []


class Own:
    def __init__(self, write, read):
        self.value, self.write, self.read = np.array([1.5]), write, read

    def save(self, path):
        self.write(path, self.value)

    def load(self, path):
        self.value = self.read(path)


def two_files(path, value):
    np.save(f"{path}_actor", value), np.save(f"{path}_critic", value)


def own_folder(path, value):
    Path(path).mkdir(), np.save(Path(path) / "weights", value)


@pytest.mark.parametrize(
    ("write", "read"),
    [
        (np.savetxt, np.loadtxt),
        (np.save, np.load),
        (np.save, lambda path: np.load(f"{path}.npy")),
        (lambda p, v: np.save(p.with_suffix(".npy"), v), lambda p: np.load(p.with_suffix(".npy"))),
        (two_files, lambda path: np.load(f"{path}_critic.npy")),
        (own_folder, lambda path: np.load(Path(path) / "weights.npy")),
    ],
)
def test_an_agent_may_add_an_ending_or_write_several_files(scoring, tmp_path, write, read):
    scoring([0.5, 2.5], [best := save.Best(Own(write, read), tmp_path, keep=1)])
    assert names(tmp_path) == [best.saved[0].path.name]
    agent = Own(write, read)
    agent.value = None
    assert save.restore(agent, tmp_path) == 10
    assert agent.value == 1.5


@pytest.mark.parametrize(
    ("kind", "env"), [("QLearning", "Blackjack-v1"), ("DQN", "CartPole-v1"), ("PPO", "CartPole-v1")]
)
def test_a_built_in_agent_scores_what_its_checkpoints_say(tmp_path, kind, env):
    agent, fresh = (getattr(agents, kind)(env, seed=seed) for seed in (0, 1))
    options = {"eval_every_steps": 200, "eval_episodes": 3, "directory": tmp_path, "show": False}
    nbviz.train(agent, total_steps=400, callbacks=[every := save.Every(agent)], **options)
    assert steps(every) == [0, 200, 400]
    for checkpoint in every.saved:
        save.restore(fresh, checkpoint)
        score = nbviz.Evaluator(fresh, env, episodes=3).evaluate().returns.mean()
        assert score == checkpoint.return_mean


def test_a_file_that_does_not_fit_changes_nothing(tmp_path):
    def make(outputs):
        return torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, outputs))

    torch.save(make(3).state_dict(), tmp_path / "wide.pt")
    torch.save(make(2), tmp_path / "whole.pt")
    net = make(2)
    before = net[0].weight.clone()
    with pytest.raises(ValueError, match=r"1.weight is \(3, 2\) there and \(2, 2\) here"):
        save.restore(net, tmp_path / "wide.pt")
    with pytest.raises(ValueError, match="pickled objects"):
        save.restore(net, tmp_path / "whole.pt")
    assert torch.equal(net[0].weight, before)


def test_a_renamed_file_loads_and_has_no_step(net, scoring, tmp_path):
    scoring([4, 1], [best := save.Best(net, tmp_path)])
    assert save.restore(net, shutil.copy(best.saved[0].path, tmp_path / "winner.pt")) is None
    assert net.weight.item() == 4


def test_a_saver_with_no_evaluations_warns_and_a_play_saves_nothing(net, tmp_path):
    best = save.Best(net, tmp_path)
    with pytest.warns(UserWarning, match="has none"), nbviz.Run([best], show=False):
        pass
    nbviz.play(lambda _: 0, Countdown(), callbacks=[best])
    assert names(tmp_path) == []


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda net, path: [save.Best(net)], "no folder to write to"),
        (lambda net, path: [save.Best("weights/")], "The model comes first"),
        (lambda net, path: [save.Best(net, path, keep=0)], "keep must be"),
        (lambda net, path: [save.Every(net, 0)], "every_evaluations must be"),
        (lambda net, path: [save.Best(net, path, name="../x")], "name goes into files' names"),
        (lambda net, path: [save.Best(net, path, name="latest")], "train's own"),
        (lambda net, path: [save.Best(net, path), save.Every(net, 1, path, name="Best")], "Two"),
        (lambda net, path: save.restore(net, path), "holds no checkpoint"),
        (lambda net, path: save.restore(net, path / "x.pt"), "There is no checkpoint"),
    ],
)
def test_wrong_arguments_say_what_to_do(net, scoring, tmp_path, make, words):
    with pytest.raises((TypeError, ValueError, FileNotFoundError), match=words):
        scoring([1], make(net, tmp_path))
