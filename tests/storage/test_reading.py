import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support.folders import assert_same_tables

import nbviz
from nbviz import Run, agents, save
from nbviz.core.internal import internal

VERSION_1 = Path(__file__).with_name("version-1")
"""Written by nbviz 0.1.0. Never write it again: it stands for the folders that users have."""


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(VERSION_1, tmp_path / "run"))


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def edit_manifest(folder, **changes):
    edit(folder / "nbviz-run.json", lambda data: json.dumps(json.loads(data) | changes).encode())


@pytest.mark.filterwarnings("error")
def test_a_folder_of_release_0_2_opens_replays_and_resumes(tmp_path):
    """It has settings, media, events and two evaluations of one step. Never write it again."""
    folder = shutil.copytree(VERSION_1.with_name("release-0.2.0"), tmp_path / "run")
    history = nbviz.load(folder)
    assert (history.status, history.config["note"]) == ("finished", "kept")
    assert history.episodes.length.sum() == 46
    assert history.evaluations.step.tolist() == [0, 30, 60, 60]
    assert history.evaluation_episodes.length.tolist() == [7, 25] * 4
    assert history.evaluation_episodes.prob.tolist() == pytest.approx([1 / 3] * 8)
    media = internal(history).media
    assert ([*media.histograms], [*media.images]) == (["q"], ["map"])
    [episode] = nbviz.replay(folder, at=30).episodes
    assert episode.clip.frames == len(episode) + 1
    agent = agents.QLearning("FrozenLake-v1", seed=0)
    options = {"eval_every_steps": 30, "config": {"note": "kept"}, "info": {"prob": "mean"}}
    nbviz.train(agent, total_steps=90, directory=folder, resume=True, show=False, **options)
    assert nbviz.load(folder).evaluations.step.tolist() == [0, 30, 60, 60, 90]


@pytest.mark.filterwarnings("error")
def test_a_folder_of_version_1_opens():
    history = nbviz.load(VERSION_1)
    assert internal(history).name == "version 1"
    assert history.episodes[["step", "episode_return", "length"]].to_numpy().tolist() == [
        [10, 1.5, 10],
        [20, -0.1, 10],
        [30, 7, 10],
    ]
    assert history.metrics[["name", "step", "value"]].to_numpy().tolist() == [
        [name, step, value]
        for step, score in ((10, 1.5), (20, -0.1), (30, 7))
        for name, value in (("train/loss", score / 3), ("=ε, 100%", np.inf))
    ]
    assert history.evaluations.step.tolist() == [0, 10, 20, 30]
    assert history.evaluations.return_mean.tolist() == [-3, -3, -300, -300]
    first, filmed = internal(history).played[0].episodes[1], internal(history).played[3].episodes[0]
    assert (first.seed, first.actions.tolist(), first.truncated) == (1, [0, 0, 0], True)
    assert first.observation_rows.ravel().tolist() == [36, 24, 12, 0]
    assert first.reasons["q_values"].shape == (3, 4)
    assert (filmed.clip.frames, filmed.clip.video[4:8]) == (4, b"ftyp")


def test_a_folder_of_version_1_replays(folder):
    shown = nbviz.replay(folder, at=[0, 30])
    assert {episode.episode_return for episode in shown.episodes} == {-3, -300}
    assert all(episode.clip.frames == 4 for episode in shown.episodes)


def test_a_folder_of_version_1_resumes(folder):
    agent = agents.QLearning("CliffWalking-v1")
    assert save.restore(agent, folder) == 30
    assert agent.q[36].tolist() == [0, 1, 0, 0]
    with Run(directory=folder, resume=True, show=False) as run:
        run.advance(10), run.log_episode(9, 10)
    assert nbviz.load(folder).episodes.step.tolist() == [10, 20, 30, 40]


def test_a_newer_version_is_refused_by_name_and_left_alone(folder):
    edit_manifest(folder, version=2, segments="different")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    with pytest.raises(ValueError, match=r"format version 2.*up to version 1"):
        nbviz.load(folder)
    with pytest.raises(ValueError, match="format version 2"):
        Run(directory=folder, resume=True).__enter__()
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize(
    "changes", [{"segments": [{}]}, {"env": {"fps": "fast"}}, {"id": "../x"}, {"version": "1"}]
)
def test_a_damaged_manifest_is_named(folder, changes):
    edit_manifest(folder, **changes)
    with pytest.raises(ValueError, match=r"nbviz-run\.json is damaged"):
        nbviz.load(folder)


def test_unknown_keys_are_passed_over(folder):
    edit_manifest(folder, later={"a": 1})
    assert_same_tables(nbviz.load(folder), nbviz.load(VERSION_1))


def test_no_module_that_a_folder_names_is_imported(folder, tmp_path, monkeypatch):
    (tmp_path / "named_in_a_folder.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    env = json.loads((folder / "nbviz-run.json").read_text())["env"]
    edit_manifest(folder, env=env | {"id": "named_in_a_folder:CliffWalking-v1"})
    with pytest.raises(ValueError, match="env="):
        nbviz.replay(folder, at=[0])
    assert "named_in_a_folder" not in sys.modules


@pytest.mark.parametrize("damage", ["pickle", "cut"])
def test_unreadable_episodes_cost_only_their_own_replay(folder, damage):
    path = folder / "evaluations" / "000000.npz"
    if damage == "pickle":
        np.savez(path, about=np.array([{}], dtype=object))
    else:
        edit(path, lambda data: data[:200])
    history = nbviz.load(folder)
    with pytest.warns(UserWarning, match="step 0 cannot be read"):
        assert internal(history).played[0].episodes == []
    assert (len(history.evaluations), len(internal(history).played[1].episodes)) == (4, 2)


@pytest.mark.filterwarnings("error")
def test_a_table_cut_at_any_byte_gives_only_whole_rows_and_resumes(folder):
    whole, data = nbviz.load(folder).episodes, (folder / "episodes.csv").read_bytes()
    (folder / "nbviz-status.json").unlink()  # As after a kill, the run has not ended.
    for size in range(len(data)):
        (folder / "episodes.csv").write_bytes(data[:size])
        found = nbviz.load(folder).episodes.to_numpy().tolist()
        assert found == whole.to_numpy().tolist()[: len(found)]
    (folder / "episodes.csv").write_bytes(data[:-9])
    with Run(directory=folder, resume=True, show=False) as run:
        run.log_episode(5, 1)
    assert nbviz.load(folder).episodes.episode_return.tolist() == [1.5, -0.1, 5]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b",", b";").replace(b".", b","),
        lambda data: data.rstrip(),
    ],
)
def test_tables_that_were_saved_again_give_the_same_history_and_resume(folder, change):
    def values(history):
        return [history.metrics.name.tolist(), history.metrics.value.round(12).tolist()]

    for path in list(folder.glob("*.csv")):
        edit(path, change)
    assert values(nbviz.load(folder)) == values(nbviz.load(VERSION_1))
    with Run(directory=folder, resume=True, show=False) as run:
        run.log(later=1)
    assert_same_tables(nbviz.load(folder), run.history)
    assert len(run.history.metrics) == 7
    assert len(list(folder.glob("*.before-segment-2.csv"))) == 3


def test_a_damaged_row_is_counted_in_a_warning(folder):
    edit(folder / "episodes.csv", lambda data: data.replace(b"-0.1", b"\0\0\0\0"))
    with pytest.warns(UserWarning, match=r"Skipped 1 row of .*episodes\.csv"):
        assert nbviz.load(folder).episodes.step.tolist() == [10, 30]
