"""Runs are averaged only with their own seeds, and a score depends on its own run alone."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.logs import monitor, scored

import nbviz
from nbviz import compare

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def finals(*configs, **options):
    runs = [scored([place], config=config) for place, config in enumerate(configs)]
    return compare(runs, **options).table.final.to_dict()


def test_a_label_has_no_more_settings_than_it_takes():
    dqn = {"lr": 1e-3, "buffer": 9, "algorithm": "DQN"}
    ppo = {"clip": 0.2, "algorithm": "PPO"}
    found = finals(dqn | {"seed": 0}, dqn | {"seed": 1}, ppo | {"lr": 10}, ppo | {"lr": 2})
    assert list(found.items()) == [
        ("algorithm=DQN", 0.5),
        ("algorithm=PPO, lr=2", 3),
        ("algorithm=PPO, lr=10", 2),
    ]


@pytest.mark.parametrize(
    "key",
    [
        *("seed", "env.seed", "random_state", "name", "run_name", "exp_name", "run_id", "trial_id"),
        *("log_dir", "logdir", "save_path", "tensorboard_log", "trainer.logger.save_dir"),
        *("start_time", "timestamp", "created_date", "hostname", "device", "slurm_job_id"),
    ],
)
def test_what_each_run_has_of_its_own_is_no_setting(key):
    assert finals({key: "a"}, {key: "b"}) == {"run": 0.5}


@pytest.mark.parametrize(
    "key",
    [
        *("model_name", "model.name", "time_limit", "max_time", "data_dir", "dataset_path"),
        *("num_envs", "log_std", "num_workers", "config", "total_timesteps"),
    ],
)
def test_a_setting_with_a_like_name_still_is_one(key):
    assert finals({key: "a"}, {key: "b"}) == {f"{key}=a": 0, f"{key}=b": 1}


def test_a_runs_own_path_start_or_address_is_no_setting_under_any_name(tmp_path):
    for seed in range(2):
        folder = monitor(tmp_path / f"try{seed}", [seed]).parent
        config = {"weights": f"{folder}/w.pt", "stamp": f"2025-03-01T10:0{seed}:00"}
        config["callbacks"] = f"<function f at 0x7f{seed}>"
        (folder / "params.json").write_text(json.dumps(config))
    assert compare(tmp_path).table.runs.item() == 2


def test_a_setting_that_only_some_runs_have_splits_them():
    assert finals({"lr": 1}, {"lr": 1.0, "per": True}) == {"per=True": 1, "per=(not set)": 0}


def test_settings_that_were_tuned_for_each_panel_split_nothing():
    configs = [{"algo": a, "env": e, "lr": len(a + e)} for a in ("a", "bb") for e in ("x", "yy")]
    assert list(finals(*configs, panels="env")) == [
        (env, f"algo={algo}") for env in ("x", "yy") for algo in ("a", "bb")
    ]


def test_a_label_or_a_key_makes_the_group_but_a_name_does_not(tmp_path):
    for place in range(2):
        scored([place], directory=tmp_path / f"q-{place}", config={"lr": place, "gamma": 1})
    assert compare({"mine": tmp_path}).table.runs.to_dict() == {"mine": 2}
    assert compare(tmp_path, by="gamma").table.runs.to_dict() == {"gamma=1": 2}
    assert list(compare(tmp_path, by="name").table.index) == ["q, lr=0", "q, lr=1"]
    assert list(compare(nbviz.runs(tmp_path)).table.index) == ["lr=0", "lr=1"]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(0, 1)), min_size=1, max_size=6))
def test_runs_share_a_group_just_if_they_share_their_settings(configs):
    runs = [scored([1], config=config | {"seed": seed}) for seed, config in enumerate(configs)]
    found = [
        {frozenset(configs[member.history.config["seed"]].items()) for member in group.members}
        for group in compare(runs).groups
    ]
    assert [len(kinds) for kinds in found] == [1] * len({frozenset(c.items()) for c in configs})


@pytest.mark.parametrize("smooth", ["mean", "median", "ema"])
def test_a_window_never_swallows_a_series(smooth):
    table = compare(scored([0] * 10 + [8]), window=100, smooth=smooth).table
    assert table[["final", "best", "final_window"]].values.tolist() == [[8, 8, 1]]


def test_final_is_the_mean_of_its_stated_window_wherever_it_is_given(tmp_path):
    returns = {"long": np.arange(500.0), "short": np.arange(60.0)}
    for name, values in returns.items():
        scored(values, directory=tmp_path / name)
    listed = nbviz.runs(tmp_path).set_index("name")
    together = compare({name: tmp_path / name for name in returns}).table
    for name, window in (("long", 20), ("short", 2)):
        alone = compare(tmp_path / name).table.iloc[0]
        for row in (listed.loc[name], together.loc[name], alone):
            assert (row.final, row.final_window) == (returns[name][-window:].mean(), window)
