"""The table with a row for each evaluation episode."""

import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import nbviz

COLUMNS = ["step", "evaluation", "episode", "seed", "episode_return", "length", "terminated"]


def pushed_left(seed):
    env = gym.make("CartPole-v1")
    env.reset(seed=seed)
    return next(steps for steps in range(1, 99) if env.step(0)[2])


def test_each_episode_has_a_row_that_survives_the_folder(tmp_path):
    evaluator = nbviz.Evaluator(lambda _: 0, "CartPole-v1", episodes=2, seed=7)
    with nbviz.Run(evaluator=evaluator, directory=tmp_path, show=False) as run:
        run.advance(5)
    first, second = pushed_left(7), pushed_left(8)
    table = run.history.evaluation_episodes
    assert list(table)[: len(COLUMNS)] == COLUMNS
    assert table[COLUMNS].to_numpy().tolist() == [
        [0, 0, 0, 7, first, first, True],
        [0, 0, 1, 8, second, second, True],
        [5, 1, 0, 7, first, first, True],
        [5, 1, 1, 8, second, second, True],
    ]
    pd.testing.assert_frame_equal(nbviz.load(tmp_path).evaluation_episodes, table)


def test_a_released_folder_has_the_table_and_a_lost_file_shifts_no_number(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "storage/version-1", tmp_path / "run")
    history = nbviz.load(folder)
    means = history.evaluation_episodes.groupby("evaluation").episode_return.mean()
    assert means.tolist() == history.evaluations.return_mean.tolist()
    (folder / "evaluations/000000.npz").unlink()
    with pytest.warns(UserWarning, match="lacks the episodes"):
        assert nbviz.load(folder).evaluation_episodes.evaluation.min() == 1


def test_sb3s_evaluations_give_what_they_hold(tmp_path):
    arrays = {"results": [[1, 2], [3, 4]], "ep_lengths": [[5, 6], [7, 8]]}
    np.savez(tmp_path / "evaluations.npz", timesteps=[10, 20], successes=np.eye(2), **arrays)
    table = nbviz.load(tmp_path).evaluation_episodes
    assert table.seed.isna().all()
    assert table.drop(columns=["seed", "terminated"]).to_numpy().tolist()[1:3] == [
        [10, 0, 1, 2, 6, 0],
        [20, 1, 0, 3, 7, 0],
    ]


def test_a_run_with_no_evaluations_has_the_columns():
    assert list(nbviz.History().evaluation_episodes) == COLUMNS
