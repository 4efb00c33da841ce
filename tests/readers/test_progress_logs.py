import json

import numpy as np
import pytest
from stable_baselines3.common.logger import configure

import nbviz
from nbviz.core.problems import LogError
from nbviz.readers.series import series


@pytest.mark.parametrize("form", ["csv", "json"])
def test_sb3s_sparse_rows_give_each_series_its_own_steps(tmp_path, clean, points, form):
    logger = configure(str(tmp_path), [form])
    for row in (
        {"time/total_timesteps": 100, "time/time_elapsed": 2, "rollout/ep_rew_mean": 1.5},
        {"time/total_timesteps": 150, "eval/mean_reward": np.float32(7), "note": 'a,"b"'},
        {"train/loss": 0.5, "weights": np.arange(2.0)},
        {"time/total_timesteps": 200, "time/time_elapsed": 5, "rollout/ep_rew_mean": 2.5},
    ):
        for name, value in row.items():
            logger.record(name, value)
        logger.dump()
    logger.close()
    history = clean(tmp_path)
    assert np.array(series(history, "return")).tolist() == [[100, 200], [2, 5], [1.5, 2.5]]
    assert np.array(series(history, "eval_return")).tolist() == [[150], [2], [7]]
    assert points(history, "train/loss") == [(150, 0.5)]
    assert not {"note", "weights"} & set(history.metrics.name)


@pytest.mark.parametrize(
    ("name", "step", "value", "time"),
    [
        ("progress.csv", "misc/total_timesteps", "eprewmean", "misc/time_elapsed"),
        ("progress.csv", "time/total timesteps", "rollout/ep_rew_mean", "time/time_elapsed"),
        ("progress.csv", "TimestepsSoFar", "EpRewMean", "TimeElapsed"),
        ("progress.csv", "timesteps_total", "episode_reward_mean", "time_total_s"),
        (
            "progress.csv",
            "num_env_steps_sampled_lifetime",
            "env_runners/episode_return_mean",
            "time_total_s",
        ),
        ("progress.txt", "TotalEnvInteracts", "AverageEpRet", "Time"),
    ],
)
def test_each_tools_step_return_and_time_are_found(write, clean, name, step, value, time):
    text = f"Epoch,{value},{step},{time}\n0,nan,50,1\n1,1.5,100,2\n2,2.5,200,4\n"
    history = clean(write(name, text.replace(",", "\t") if name.endswith("txt") else text))
    assert np.array(series(history, "return")).tolist() == [[100, 200], [2, 4], [1.5, 2.5]]


def test_rows_are_counted_where_there_is_no_step_column(write, clean):
    step, time, value = series(clean(write("progress.csv", "loss\n3\n2\n")), "loss")
    assert (step.tolist(), value.tolist()) == ([1, 2], [3, 2])
    assert np.isnan(time).all()


def test_a_quoted_cell_may_span_lines(write, clean, points):
    text = 'step,array,loss\n1,"[[1, 2]\n [3, 4]]",0.5\n2,"[]",0.25\n'
    assert points(clean(write("progress.csv", text)), "loss") == [(1, 0.5), (2, 0.25)]


def test_ragged_torn_and_half_written_rows_are_counted(write, warned, points):
    text = 'step,loss,who\n1,0.5,a\n2,0.4\n3,0.3,a,9\n4,0.20.1,a\n5,0.1,"a\n6,0.05,a\n7,0.0'
    history, message = warned(write("progress.csv", text))
    assert points(history, "loss") == [(1, 0.5), (6, 0.05)]
    assert "Skipped 5 rows" in message


def test_a_stray_word_costs_only_its_cell(write, warned, points):
    history, message = warned(write("progress.csv", "step,loss,kl\n1,#N/A,3\n2,0.5,4\n"))
    assert points(history, "loss") == [(2, 0.5)]
    assert points(history, "kl") == [(1, 3), (2, 4)]
    assert "1 cell of text, such as '#N/A', in column 'loss'" in message


def test_a_column_that_a_spreadsheet_formatted_is_left_out_whole(write, warned):
    history, message = warned(write("progress.csv", 'step,reward,kl\n1,900,3\n2,"1,100",4\n'))
    assert set(history.metrics.name) == {"step", "kl"}
    assert "'1,100' in column 'reward', as a spreadsheet" in message


def test_a_title_above_the_header_is_skipped(write, warned, points):
    history, message = warned(write("progress.csv", "My run,\n\nstep,loss\n1,0.5\n"))
    assert points(history, "loss") == [(1, 0.5)]
    assert "'My run,', above the header" in message


def test_steps_that_start_again_are_kept_and_reported(write, warned, points):
    history, message = warned(write("progress.csv", "step,loss\n10,3\n20,2\n10,1\n"))
    assert points(history, "loss") == [(10, 3), (20, 2), (10, 1)]
    assert "go back from 20 to 10" in message


def test_a_header_alone_is_a_run_with_nothing_logged(write, clean):
    assert clean(write("progress.csv", "time/total_timesteps,train/loss\n")).metrics.empty


def test_nested_json_is_named_by_its_path(write, clean):
    row = {"timesteps_total": 4000, "env_runners": {"episode_return_mean": 21.5, "all": [1, 2]}}
    step, _, value = series(clean(write("progress.json", json.dumps(row))), "return")
    assert (step.tolist(), value.tolist()) == ([4000], [21.5])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("progress.txt", "Monday: trained the agent, no reward yet\nTuesday: fixed it\n"),
        ("progress.txt", "42\n"),
        ("progress.txt", "\n\n"),
        ("progress.csv", "task,owner,percent\nwrite,me,50\ntest,you,10\n"),
        ("progress.csv", "step,what\n1,install\n2,run\n"),
        ("progress.csv", "1,2,3\n4,5,6\n"),
        ("progress.csv", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
        ("progress.json", '{\n  "done": ["a"],\n  "total": 3\n}\n'),
        ("progress.json", '{"done": 2, "total": 3}'),
        ("progress.json", "[" * 100_000),
        ("result.json", '{"loss": 0.5}'),
    ],
    ids=range(11),
)
def test_a_file_that_only_shares_a_logs_name_is_refused(write, name, content):
    with pytest.raises(LogError, match=rf"{name} (is not|has no header)"):
        nbviz.load(write(name, content))


def test_a_table_past_the_column_limit_is_refused(write):
    names = ",".join(f"loss{i}" for i in range(20_001))
    with pytest.raises(LogError, match="20,001 columns, and the limit is 20,000"):
        nbviz.load(write("progress.csv", names + "\n"))


def test_a_column_with_every_minus_at_the_end_is_not_dropped_in_silence(write, warned):
    history, message = warned(write("progress.csv", "step,kl,return\n1,2,20.5-\n2,3,18.5-\n"))
    assert set(history.metrics.name) == {"step", "kl"}
    assert "'20.5-' in column 'return'" in message
