"""Tables of runs, panels, axes, and the runs that must not be averaged in silence."""

import json
import os
import shutil
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.figures import words
from support.logs import monitor, scored

import nbviz
from nbviz import compare
from nbviz.core.internal import internal

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sweep():
    for size, lr, seed in np.ndindex(2, 2, 2):
        config = {"lr": (0.1, 0.5)[lr], "net": {"size": 64 << size}, "seed": seed, "name": "x"}
        returns = [50, 100 * size + 10 * lr + seed]
        scored(returns, directory=f"runs/{size}{lr}-{seed}", config=config)


def progress(folder, steps, values=None):
    Path(folder).mkdir(parents=True)
    rows = (f"{s},{v}\n" for s, v in zip(steps, steps if values is None else values, strict=True))
    header = "time/total_timesteps,rollout/ep_rew_mean\n"
    Path(folder, "progress.csv").write_text(header + "".join(rows))


def ended_by(error, folder, returns):
    with suppress(error), nbviz.Run(directory=folder, show=False) as run:
        for value in returns:
            run.advance(10)
            run.log_episode(value, 10)
        raise error


@pytest.mark.usefixtures("sweep")
def test_a_table_of_runs_reads_no_curves():
    for table in Path("runs").glob("*/*.csv"):
        table.unlink()
    table = nbviz.runs("runs")
    assert table.iloc[-1].to_dict() == {
        **{"path": str(Path("runs/11-1")), "name": "11-1", "status": "finished", "steps": 20},
        **{"final": 111, "best": 111, "final_window": 1},
        **{"lr": 0.5, "net.size": 128, "seed": 1, "config.name": "x"},
    }
    assert table.best.tolist() == [50, 50, 50, 50, 100, 101, 110, 111]


def test_its_scores_are_those_of_a_comparison_for_old_folders_and_other_logs_too():
    returns = np.random.default_rng(0).normal(size=300).round(3)
    scored(returns, directory="runs/new")
    shutil.copytree(Path(__file__).parents[1] / "storage" / "version-1", "runs/old")
    monitor(Path("runs/tune"), returns).with_name("params.json").write_text(json.dumps({"lr": 3}))
    table = nbviz.runs("runs/*")
    smooth = pd.Series(returns).rolling(12).mean()
    expected = pytest.approx([smooth.iloc[-1], smooth.max()])
    assert table.loc[0, ["final", "best"]].tolist() == expected
    assert table.loc[2, ["final", "best"]].tolist() == expected
    assert table.final[1] == compare("runs/old").table.final.item()
    assert (table.steps.tolist(), table.lr[2]) == ([3000, 30, 3000], 3)


def test_a_damaged_run_keeps_its_row_and_is_named():
    scored([1], directory="runs/a")
    scored([1], directory="runs/b")
    Path("runs/b/nbviz-run.json").write_text("{")
    with pytest.warns(UserWarning, match="is damaged"):
        assert nbviz.runs(["runs", "runs/a"]).final.isna().tolist() == [False, True]


@pytest.mark.usefixtures("sweep")
def test_compare_takes_the_table_filtered_and_with_columns_of_the_users_own():
    table = nbviz.runs("runs")
    assert compare({"all": table}).table.runs.to_dict() == {"all": 8}
    assert compare(table.iloc[3]).table.final.item() == 11
    found = compare(table[table.lr == 0.5], by="net.size").table.final
    assert found.to_dict() == {"net.size=64": 10.5, "net.size=128": 110.5}
    table["good"] = table.final > 105
    assert compare(table, by="good").table.runs.to_dict() == {"good=False": 6, "good=True": 2}


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a name.")
def test_folders_whose_names_are_not_utf8_are_listed_and_stay_apart():
    first, second = map(os.fsdecode, (b"caf\xe8", b"caf\xe9"))
    monitor(Path("runs", first), [1])
    scored([2], directory=Path("runs", second), config={second: second})
    finals = {r"caf\udce8": 1, r"caf\udce9": 2}
    table = nbviz.runs("runs/{place}")
    assert dict(zip(table.place, table.final, strict=True)) == finals
    assert table.path.tolist() == [f"runs/{first}", f"runs/{second}"]
    for given in (table, "runs/{place}"):
        found = compare(given, by="place")
        assert found.table.final.to_dict() == {f"place={k}": v for k, v in finals.items()}
        assert found.curves.group.nunique() == 2
        found.save("curves.png")
        assert compare({"all": given}, panels="place").table.final.droplevel(1).to_dict() == finals


def test_a_filter_picks_among_the_seeds_of_one_file():
    rows = [(step, step + seed, seed) for seed in range(3) for step in (10, 20)]
    pd.DataFrame(rows, columns=["step", "reward", "seed"]).to_csv("all.csv", index=False)
    table = nbviz.runs("all.csv")
    assert table.final.tolist() == [20, 21, 22]
    assert compare(table[table.seed > 0]).table.final.item() == 21.5


@pytest.mark.usefixtures("sweep")
def test_panels_and_several_metrics():
    limits = {"xlim": (None, 30), "ylim": {"return": (0, 200)}}
    found = compare("runs", by="lr", panels="net.size", metric=["return", "length"], **limits)
    assert found.table.final["return"].to_dict() == {
        **{(64, "lr=0.1"): 0.5, (64, "lr=0.5"): 10.5},
        **{(128, "lr=0.1"): 100.5, (128, "lr=0.5"): 110.5},
    }
    assert list(found.curves)[:4] == ["metric", "panel", "group", "step"]
    axes = found.figure.axes
    assert [one.get_title() for one in axes] == ["net.size=64", "net.size=128"] * 2
    assert [one.get_ylabel() for one in axes] == ["Return", "", "Length", ""]
    assert [line.get_ydata()[-1] for line in axes[1].lines] == [100.5, 110.5]
    assert [line.get_color() for line in axes[0].lines] == [x.get_color() for x in axes[3].lines]
    assert (axes[1].get_ylim(), axes[1].get_xlim()[1]) == ((0, 200), 30)
    assert axes[2].get_ylim() == pytest.approx((9, 11))
    assert found.widget().comparison.table.equals(found.table)


def test_the_y_axis_fits_what_xlim_leaves_in_view():
    axes = compare(scored([-1000, 1, 2, 3]), xlim=(20, None)).figure.axes[0]
    assert 0 < axes.get_ylim()[0] < 1


def test_keys_of_a_path_become_settings():
    for name in ("ppo-CartPole-v1-0", "ppo-CartPole-v1-1", "dqn-Acrobot-v1-0", ".hidden-A-v1-0"):
        monitor(Path("logs [1]", "lr1e-3", name), [1])
    pattern = "logs [[]1]/lr{lr}/{algo}-{task}-{seed}"
    assert nbviz.runs(pattern)[["lr", "algo", "task", "seed"]].to_numpy().tolist()[0] == [
        *(0.001, "dqn", "Acrobot-v1", 0)
    ]
    found = compare("logs [1]/**/{algo}-{task}-{seed}/monitor.csv", by="algo", panels="task")
    runs = {("Acrobot-v1", "algo=dqn"): 1, ("CartPole-v1", "algo=ppo"): 2}
    assert found.table.runs.to_dict() == runs
    assert "ppo (2 runs)" in words(found.figure)
    assert "algo=" not in words(found.figure)


def test_a_path_that_exists_is_no_pattern():
    for value, name in enumerate(("ab", "[a]b", "{a}")):
        scored([value], directory=f"runs/{name}")
    table = nbviz.runs("runs")
    assert sorted(compare(table, by="name").table.final) == [0, 1, 2]
    assert [compare(path).table.final.item() for path in table.path] == table.final.tolist()
    with pytest.raises(FileNotFoundError, match=r"write \[\[\] for one in a name"):
        compare("runs/[a]b?*")


def test_episodes_or_any_column_as_the_x_axis():
    with nbviz.Run(show=False) as run:
        for episode in range(4):
            run.advance(10 + episode)
            run.log_episode(episode, 10 + episode)
            run.log(loss=episode * 2, epsilon=1 - episode / 4)
    by_episode = compare(run, metric="loss", x="episodes")
    assert by_episode.curves[["step", "center"]].to_numpy().tolist() == [
        [n + 1, 2 * n] for n in range(4)
    ]
    assert by_episode.figure.axes[0].get_xlabel() == "episodes"
    falling = compare(run, x="epsilon")
    assert falling.curves.center.tolist() == [3, 2, 1, 0]
    assert falling.table[["steps", "final"]].to_numpy().tolist() == [[46, 3]]
    assert falling.figure.axes[0].get_xlabel() == "epsilon"


def test_arrays_lists_and_series():
    import torch

    padded = np.array([[1, 2, 3], [3, 4, np.nan]])
    groups = {
        "padded": padded,
        "masked": np.ma.masked_equal([[1, 2, 3], [3, 4, -1]], -1),
        "ragged": [[1, 2, 3], [3, 4]],
        "tensor": torch.tensor(padded, requires_grad=True),
        "series": [pd.Series([1, 2, 3]), pd.Series([3, 4])],
    }
    found = compare(groups)
    assert found.table[["runs", "final"]].to_numpy().tolist() == [[2, 3.5]] * 5
    assert found.figure.axes[-1].get_xlabel() == "points"
    assert compare([1, 2, 7]).table.final.item() == 7
    assert compare(pd.Series([1, 2], [500, 900])).curves.step.tolist() == [500, 900]
    with pytest.warns(UserWarning, match="pass its transpose"):
        compare(np.zeros((60, 3)))


def test_a_table_of_points_is_split_by_its_columns():
    rows = [(a, lr, s, t, lr * t) for a in "xy" for lr in (1, 2) for s in (0, 1) for t in (5, 9)]
    table = pd.DataFrame(rows, columns=["algo", "lr", "seed", "step", "reward"])
    found = compare(table, by="lr", panels="algo").table
    assert found[["runs", "final"]].to_numpy().tolist() == [[2, 9], [2, 18]] * 2
    table[table.lr == 1].to_csv("all.csv", index=False)
    for mixed in (table[table.lr == 1], "all.csv"):
        assert compare(mixed).table.runs.to_dict() == {"algo=x": 2, "algo=y": 2}
        with pytest.warns(UserWarning, match="different values of 'algo': x, y. Pass by='algo'"):
            compare({"both": mixed})


def test_an_axis_says_what_it_counts_and_unlike_axes_are_named():
    epochs = pd.DataFrame({"epoch": [1, 2, 3], "reward": [1, 2, 3]})
    assert compare(epochs, frame_skip=4).curves.step.tolist() == [1, 2, 3]
    assert compare(epochs).figure.axes[0].get_xlabel() == "epochs"
    with pytest.warns(UserWarning, match="counts different things: epochs in 'a' and steps in 'b'"):
        found = compare({"a": epochs, "b": scored([1])})
    assert found.figure.axes[0].get_xlabel() == "epochs or steps"


def test_a_first_column_that_counts_up_is_the_x_under_its_own_name():
    found = compare(pd.DataFrame({"work": [100, 300, 900], "reward": [1, 2, 3]}))
    assert (found.table.steps.item(), found.figure.axes[0].get_xlabel()) == (900, "work")


@pytest.mark.parametrize("other", [{"is_slippery": False}, {"max_episode_steps": 7}])
def test_an_envs_arguments_tell_runs_apart_that_have_no_evaluations(other, tmp_path):
    import gymnasium as gym
    from support.envs import drive

    def watched(name, arguments, **options):
        with nbviz.Run(directory=tmp_path / name, show=False, **options) as run:
            drive(run.watch(gym.make("FrozenLake-v1", **arguments)), 300)

    for name, arguments in (("a", {}), ("b", {}), ("c", other)):
        watched(name, arguments)
    assert compare(tmp_path / "[ab]").table.runs.item() == 2
    [(key, value)] = other.items()
    with pytest.warns(UserWarning, match=rf"different envs.*{key}={value}\) \(1 run"):
        compare({"all": tmp_path})
    assert compare(tmp_path).table.runs[f"env.{key}={value}"] == 1
    watched("a", {}, resume=True)
    with pytest.warns(UserWarning, match=rf"{key}={value}\) are being joined"):
        watched("b", other, resume=True)


def test_different_envs_are_named_and_can_be_kept_apart():
    import gymnasium as gym

    def trained(env):
        agent = nbviz.agents.QLearning(env, seed=0)
        return nbviz.train(agent, total_steps=300, eval_episodes=1, eval_max_steps=5, show=False)

    lake, taxi = trained("FrozenLake-v1"), trained("Blackjack-v1")
    with pytest.warns(UserWarning, match=r"envs: FrozenLake-v1 \(1 run\), Blackjack.*panels='env'"):
        assert "2 different envs" in words(compare({"q": [lake, taxi]}).figure)
    assert compare({"q": [lake, taxi]}, panels="env").table.runs.tolist() == [1, 1]
    with pytest.warns(UserWarning, match="is_slippery=False"):
        compare({"q": [lake, trained(gym.make("FrozenLake-v1", is_slippery=False))]})


def test_a_job_that_died_is_left_out_and_one_that_was_interrupted_is_marked():
    scored([1, 1], directory="runs/a-0")
    ended_by(KeyboardInterrupt, "runs/a-1", [3])
    ended_by(RuntimeError, "runs/a-2", [8])
    scored([], directory="runs/empty-0")
    with pytest.warns(UserWarning, match="needs care") as caught:
        found = compare("runs", by="name")
    assert found.table.final.to_dict() == {"a": 2}
    assert "2 runs, 1 cut short" in words(found.figure)
    for cause in ("a-1 was cut short: it was interrupted", "a-2 failed", "empty-0 has logged no"):
        assert cause in str(caught[0].message)
    with pytest.warns(UserWarning, match="a-2 was cut short: it failed"):
        assert compare("runs/a-*", keep_failed=True).table.final.item() == 4
    with pytest.warns(UserWarning, match="a-2 was cut short: it failed"):
        assert compare("runs/a-2").table.final.item() == 8


def test_parts_of_a_training_are_joined_with_those_of_their_own_seed():
    for seed in (0, 1):
        for part, first in enumerate((10, 110, 180)):  # The last goes back to a checkpoint.
            steps = np.arange(first, first + 100, 10)
            progress(f"logs/seed{seed}/part{part}", steps, [1000 * seed + part] * 10)
    with pytest.warns(UserWarning, match="count as one run"):
        found = compare("logs", band="minmax")
    assert found.table[["runs", "min_steps", "final"]].to_numpy().tolist() == [[2, 270, 502]]
    assert found.curves.low.tolist() == [0] * 10 + [1] * 7 + [2] * 10


def test_a_part_that_could_follow_either_run_is_named():
    progress("logs/a", [10, 20, 30])
    progress("logs/b", [10, 20, 30])
    progress("logs/c", [40, 50, 60])
    with pytest.warns(UserWarning, match="c begins at step 40, after others end"):
        assert compare("logs").table.runs.item() == 3
    progress("logs/d", [900, 910])
    with pytest.warns(UserWarning, match="d begins at step 900"):
        assert compare("logs/[ad]").table.runs.item() == 2


def test_seeds_that_begin_late_or_end_early_are_no_parts():
    progress("logs/a", [10, 20, 30])
    progress("logs/b", [500, 1000, 1500])
    progress("logs/c", range(400, 1600, 10))
    progress("logs/d", range(400, 1700, 10))
    assert compare("logs").table.runs.item() == 4


def baselines(**options):
    return internal(nbviz.Run(show=False, **options)).context.baselines


def test_a_baseline_is_read_before_its_folder_is_overwritten():
    scored([1, 3], directory="runs/old-0")
    scored([3, 7], directory="runs/old-1")
    [old] = baselines(baseline={"old": "runs"}, directory="runs/old-0", overwrite=True)
    assert (old.label, old.runs, list(old.curves)) == ("old", 2, ["return", "length"])
    assert np.array(old.curves["return"]).tolist() == [[10, 20], [2, 5], [1, 3], [3, 7]]


def test_the_first_run_of_a_loop_needs_no_baseline_but_a_wrong_one_is_refused():
    assert baselines(baseline=[]) == []
    with pytest.warns(UserWarning, match="matches nothing"):
        assert baselines(baseline="runs/*") == []
    with pytest.warns(UserWarning, match="counts points"):
        assert baselines(baseline=np.arange(5)) == []
    with pytest.raises(FileNotFoundError, match="baseline cannot be read"):
        baselines(baseline="runs/typo")
    with pytest.raises(TypeError, match="baseline is anything that compare takes"):
        nbviz.train(nbviz.agents.QLearning("FrozenLake-v1"), total_steps=10, baseline=b"")


def test_any_sequence_of_numbers_is_a_run_and_none_is_a_gap():
    assert compare({"a": range(5), "b": deque([1.0, 2.0])}).table.final.tolist() == [4, 2]
    assert compare([1, None, 3]).curves.step.tolist() == [1, 3]


def test_steps_beside_returns_are_not_averaged_with_them_in_silence():
    steps, returns = np.arange(1, 13) * 100, np.sin(np.arange(12))
    for pair in ((steps, returns), np.array([steps, returns])):
        with pytest.warns(UserWarning, match=r"Series\(returns, index=steps\)"):
            compare({"a": pair})
    with pytest.warns(UserWarning, match="12 runs of 2 points"):
        compare(np.column_stack([steps, returns]))
    assert compare({"a": [steps, steps + 2]}).table.final.item() == 1201


def test_a_pivot_may_have_its_runs_in_rows_or_in_columns():
    wide = pd.DataFrame([[1, 3], [5, 9]], pd.Index([10, 20], name="step")).rename_axis(
        columns="seed"
    )
    for table in (wide, wide.T):
        assert compare(table).curves[["step", "center"]].to_numpy().tolist() == [[10, 2], [20, 7]]


@pytest.mark.usefixtures("sweep")
def test_tables_and_arrays_in_a_bare_list_stay_apart():
    found = compare([np.zeros((2, 3)), np.ones((3, 3))]).table
    assert found.final.to_dict() == {"runs #1": 0, "runs #2": 1}
    table = nbviz.runs("runs").set_index("path")
    table = table[table["net.size"] == 64]
    found = compare([table[table.lr == 0.1], table[table.lr == 0.5]]).table
    assert found.final.to_dict() == {"runs #1": 0.5, "runs #2": 10.5}
    with pytest.raises(TypeError, match="by= a column"):
        compare(table.groupby("lr"))
