import datetime
import shutil
import warnings

import numpy as np
import pandas as pd
import pytest
from support.inventory import Grower, Shop, profit, weeks

import nbviz
from nbviz import save
from nbviz.cli import main

SETS = {"train": weeks(2), "held out: <b>": weeks(0, 1, 3)}
TEST = list(SETS)[1]


def train(folder, total_steps, agent=None, **options):
    options = {"eval_scenarios": SETS, "eval_every_steps": 30, "show": False} | options
    return nbviz.train(agent or Grower(), total_steps=total_steps, directory=folder, **options)


def tables(history):
    return {
        name: [
            one.baselines,
            one.evaluations.drop(columns="time").to_csv(),
            one.evaluation_episodes.to_csv(),
            one.metrics.drop(columns="time").to_csv(),
        ]
        for name, one in history.evaluation_sets.items()
    }


def test_sets_and_baselines_come_back_from_the_folder(tmp_path):
    run = train(tmp_path, 90, baseline={"two": lambda _: 2, "paper": 7})
    loaded = nbviz.load(tmp_path)
    assert tables(loaded) == tables(run.history)
    assert loaded.baselines == {"paper": 7, "two": profit(2, 2)}
    test = loaded.evaluation_sets[TEST]
    rows = test.evaluation_episodes.query("step == 60")
    episodes = nbviz.replay(test, Shop, episodes=rows).episodes
    assert [(one.episode_return, one.clip.frames) for one in episodes] == [(0, 4), (6, 4), (-2, 4)]
    assert len(nbviz.runs(tmp_path)) == 1


def test_a_resumed_and_a_rewound_run_equal_one_that_never_stopped(tmp_path):
    options = {"baseline": {"two": lambda _: 2}}
    whole = tables(train(None, 120, **options).history)
    agent = Grower()
    train(tmp_path, 60, agent, callbacks=[save.Every(agent)], **options)
    assert tables(train(tmp_path, 120, resume=True).history) == whole
    with pytest.warns(UserWarning, match="goes back to step 30"):
        assert tables(train(tmp_path, 120, resume=30, **options).history) == whole
    assert tables(nbviz.load(tmp_path)) == whole


def test_a_set_that_is_left_out_is_kept_and_one_that_is_added_begins(tmp_path):
    train(tmp_path, 30)
    train(tmp_path, 60, resume=True, eval_scenarios={"train": weeks(2), "new": weeks(4)})
    sets = nbviz.load(tmp_path).evaluation_sets
    steps = {name: one.evaluations.step.tolist() for name, one in sets.items()}
    assert steps == {"train": [0, 30, 60], TEST: [0, 30], "new": [30, 60]}


def test_the_best_of_a_set_holds_across_a_resume(tmp_path):
    for total_steps in (30, 120):
        agent = Grower()
        train(tmp_path, total_steps, agent, callbacks=[save.Best(agent, on=TEST)], resume=True)
    assert save.restore(agent, tmp_path, name="best") == 30


def test_resuming_never_joins_other_sets_silently(tmp_path):
    train(tmp_path, 30)
    with pytest.raises(ValueError, match=r"main evaluation set .* is 'train'"):
        train(tmp_path, 60, resume=True, eval_scenarios=dict(reversed(SETS.items())))
    with pytest.warns(UserWarning, match="scenarios are not those"):
        train(tmp_path, 60, resume=True, eval_scenarios=SETS | {TEST: weeks(0, 1, 4)})


def test_overwriting_leaves_nothing_of_the_sets(tmp_path):
    train(tmp_path, 30, baseline={"two": lambda _: 2})
    train(tmp_path, 30, overwrite=True, eval_scenarios=weeks(2))
    assert not [path for path in tmp_path.rglob("*") if "sets" in path.name or "base" in path.name]
    assert list(nbviz.load(tmp_path).evaluation_sets) == ["evaluation"]


def test_a_deleted_set_is_written_again(tmp_path, tmp_path_factory):
    class Delete(nbviz.Callback):
        def on_play_end(self, context):
            if context.train.step == 30:
                # Moved first, since rmtree fails if the writer adds a file meanwhile.
                shutil.rmtree((tmp_path / "sets").rename(tmp_path_factory.mktemp("bin") / "sets"))

    run = train(tmp_path, 60, callbacks=[Delete()], baseline={"two": lambda _: 2})
    with warnings.catch_warnings(action="error"):
        assert tables(nbviz.load(tmp_path)) == tables(run.history)


def test_options_come_back_with_their_types(tmp_path):
    options = {
        "week": np.int64(1),
        "days": [range(3), slice(1, None), (0.5, "a", None)],
        "from": [
            datetime.date(2020, 1, 31),
            pd.Timestamp("2020-01-31 09:30"),
            np.datetime64("2020"),
        ],
        "prices": np.float32([[1.1, 2.2]]),
    }
    train(tmp_path, 3, eval_scenarios=[options])
    [episode] = nbviz.replay(tmp_path, Shop, at=0).episodes
    assert repr(episode.options) == repr(options)


def test_options_that_cannot_be_kept_say_so_in_place_of_frames(tmp_path):
    train(tmp_path, 3, eval_scenarios=[{"week": 1, "table": pd.DataFrame({"a": [1]})}])
    [episode] = nbviz.replay(tmp_path, Shop, at=0).episodes
    assert episode.clip is None
    assert "DataFrame" in episode.why_no_frames


def test_the_command_line_replays_a_set(tmp_path, capsys):
    agent = nbviz.agents.QLearning("FrozenLake-v1", seed=0)
    train(tmp_path / "run", 30, agent, eval_scenarios={"train": [1], "test": [777]})
    arguments = ["replay", str(tmp_path / "run"), "-o", str(tmp_path / "out.html"), "--set"]
    assert main([*arguments, "test"]) == 0
    assert '"seed":"777"' in (tmp_path / "out.html").read_text()
    assert main([*arguments, "tset"]) != 0
    assert "['train', 'test']" in capsys.readouterr().err
