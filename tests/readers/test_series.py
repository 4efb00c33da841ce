import numpy as np
import pytest

from nbviz import History
from nbviz.core.internal import internal
from nbviz.core.problems import LogError
from nbviz.readers.series import series, series_names


def logged(**values):
    history = History()
    for name, value in values.items():
        internal(history).metric(name).extend(step=1, time=2, value=value)
    return history


def test_the_return_is_of_episodes_then_training_means_then_evaluations():
    history = logged(AverageTestEpRet=1)
    assert series(history, "return")[2].tolist() == [1]
    internal(history).evaluations.extend(step=1, return_mean=2)
    assert series(history, "return")[2].tolist() == [2]
    internal(history).metric("AverageEpRet").extend(step=1, value=3)
    assert series(history, "return")[2].tolist() == [3]
    internal(history).episodes.extend(step=1, episode_return=4, length=9)
    assert series(history, "return")[2].tolist() == [4]
    assert series(history, "length")[2].tolist() == [9]
    assert series(history, "eval_return")[2].tolist() == [2]


def test_tianshous_means_are_told_from_its_other_statistics():
    names = ["training/returns", "training/lens", "test/returns"]
    means = {f"{name}_stat/mean": value for value, name in enumerate(names)}
    history = logged(**{f"{name}_stat/max": 9 for name in names}, **means)
    assert [series(history, m)[2][0] for m in ("return", "length", "eval_return")] == [0, 1, 2]


def test_training_returns_never_pass_for_evaluations():
    with pytest.raises(LogError, match="no series 'eval_return'"):
        series(logged(AverageEpRet=1), "eval_return")


def test_points_come_in_step_order_without_nan():
    history = History()
    internal(history).metric("loss").extend(step=[3, 1, 2], time=[4, 5, 6], value=[7, 8, np.nan])
    assert np.array(series(history, "loss")).tolist() == [[1, 3], [5, 4], [8, 7]]


def test_a_missing_return_lists_the_series_with_likely_ones_first():
    with pytest.raises(LogError, match=r"Choose a metric from: 'step_rewards', 'alpha', 'loss'\."):
        series(logged(loss=1, alpha=2, step_rewards=3), "return")


def test_a_misspelt_name_leads_a_long_list():
    history = logged(**{f"a{i}": 1 for i in range(100)}, value_loss=1)
    with pytest.raises(LogError, match=r"from: 'value_loss', 'a0'.* and 41 more"):
        series(history, "valueloss")


def test_an_empty_history_says_that_nothing_is_logged():
    with pytest.raises(LogError, match="logged nothing yet"):
        series(History(), "return")


def test_the_names_on_offer_are_those_with_values():
    assert series_names(logged(EpLen=1, kl=np.nan)) == ["length", "EpLen"]
