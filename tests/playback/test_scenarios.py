"""A baseline's episodes in a training's replay. Its view is tested with the browser's tests."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.stamp import Stamp, page_data
from support.weeks import WEEKS, Weeks, weekly

import nbviz


def held(replay, evaluation):
    episodes = page_data(replay)["episodes"]
    return {
        int(key.split("/")[1]): episode
        for key, episode in episodes.items()
        if key.startswith(f"{evaluation}/")
    }


def test_the_page_holds_every_pair_of_the_last_and_the_best_evaluation():
    replay = nbviz.replay(weekly([0, 2, 0, 1]))
    assert [len(held(replay, row)) for row in (-2, -1, 0, 1, 3)] == [4, 4, 1, 4, 4]
    # A step pays the action times the week's price, and a week has 5 steps.
    assert {number: one["return"] for number, one in held(replay, -1).items()} == {
        number: 5 * price for number, price in enumerate(WEEKS.values())
    }
    assert page_data(replay)["scenarios"] == [f"week={week}" for week in WEEKS]
    assert [episode.actions[0] for episode in replay.episodes] == [0, 2, 0, 1]
    assert repr(replay) == "<Replay: 4 of 4 evaluations>"


def test_at_and_rows_choose_the_pairs():
    run = weekly([0, 2, 0, 1])
    assert len(held(nbviz.replay(run, at=[0]), 0)) == 4
    replay = nbviz.replay(run, episodes=run.history.evaluation_episodes.iloc[[2]])
    assert set(page_data(replay)["episodes"]) == {"0/2", "-1/2", "-2/2"}


def test_with_no_time_to_render_a_pair_keeps_its_numbers():
    evaluator = nbviz.Evaluator(lambda observation: 2, Stamp(), scenarios=[3, 4, 5])
    with nbviz.Run(evaluator=evaluator, baseline={"one": lambda _: 1}, show=False) as run:
        pass
    replay = nbviz.replay(run, max_seconds=1e-9)
    bare = held(replay, -1)[2]
    assert (bare["length"], bare["clip"]) == (22, None)
    assert "raise max_seconds=" in bare["why"]


def test_a_run_with_only_a_number_as_its_baseline_has_its_line_and_no_pairs():
    data = page_data(nbviz.replay(weekly([1], baseline={"break-even": 3.5})))
    assert (data["baselines"], len(data["episodes"])) == ([], 1)
    [chart] = data["curve"]["scene"]["panels"][0]["charts"]
    assert [mark["at"] for mark in chart["marks"] if mark["kind"] == "rule"] == [3.5]


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(list(WEEKS)), min_size=1, max_size=6, unique=True), st.integers(0, 2)
)
def test_a_pair_is_of_one_scenario_and_each_has_its_own_infos(weeks, action):
    scenarios = [{"week": week} for week in weeks]
    evaluator = nbviz.Evaluator(lambda observation: action, Weeks(), scenarios=scenarios)
    with nbviz.Run(evaluator=evaluator, baseline={"one": lambda _: 1}, show=False) as run:
        pass
    replay = nbviz.replay(run, info="price")
    for key, episode in replay.data.embedded.items():
        price = WEEKS[weeks[key.episode]]
        assert episode.infos["price"].tolist() == [price] * 5
        assert episode.episode_return == 5 * price * (1 if key.evaluation < 0 else action)
    assert len(replay.data.embedded) == 2 * len(weeks)


@pytest.mark.filterwarnings("ignore:The scenarios are not those")
def test_an_evaluation_on_other_scenarios_is_not_paired_with_the_baseline(tmp_path):
    weekly([1], directory=tmp_path)
    evaluator = nbviz.Evaluator(lambda observation: 1, Weeks(), scenarios=[{"week": "d"}])
    options = {"directory": tmp_path, "resume": True, "baseline": {"one": lambda _: 1}}
    with nbviz.Run(evaluator=evaluator, show=False, **options) as run:
        run.advance(5)
    data = page_data(nbviz.replay(run))
    assert data["scenarios"] == ["week=d"]
    assert (data["menus"]["0"][0], data["menus"]["1"]) == ([None, 10, "week=a"], [[None, 20]])


@pytest.mark.parametrize("name", ["train", "test"])
def test_a_folder_gives_the_same_pairs_and_names_as_its_run(name, tmp_path):
    weeks = {"train": "ab", "test": "dc"}
    sets = {
        which: nbviz.Evaluator(lambda _: 2, Weeks(), scenarios=[{"week": week} for week in listed])
        for which, listed in weeks.items()
    }
    options = {"baseline": {"one": lambda _: 1}, "observation_names": ["day", "price"]}
    with nbviz.Run(evaluator=sets, directory=tmp_path, show=False, **options) as run:
        pass
    live = page_data(nbviz.replay(run.history.evaluation_sets[name], info="price"))
    stored = nbviz.load(tmp_path).evaluation_sets[name]
    again = page_data(nbviz.replay(stored, Weeks, info="price"))
    for key in ("episodes", "menus", "baselines", "scenarios", "observationNames"):
        assert again[key] == live[key]
    alone = nbviz.replay(stored)
    assert [one["return"] for _, one in sorted(held(alone, -1).items())] == [
        5 * WEEKS[week] for week in weeks[name]
    ]
    assert page_data(alone)["observationNames"] == ["day", "price"]
