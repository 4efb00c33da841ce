import json

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor, ResultsWriter, load_results
from stable_baselines3.common.vec_env import VecMonitor
from support.logs import read

import nbviz
from nbviz.core.problems import LogError

HEAD = '#{"t_start": 1000.0, "env_id": "CartPole-v1"}\nr,l,t\r\n'
ROWS = "1.5,10,0.25\r\n-1234.5625,2000,1.5\r\n3.25,30,2.75\r\n"
TABLE = [[10, 1.5, 10, 0.25], [2010, -1234.5625, 2000, 1.5], [2040, 3.25, 30, 2.75]]


def record(path, rows, t_start=1000.0, extra=(), append=False):
    writer = ResultsWriter(str(path), {"t_start": t_start}, extra, override_existing=not append)
    for row in rows:
        writer.write_row(dict(zip(("r", "l", "t", *extra), row, strict=True)))
    writer.close()


def run_randomly(env, steps):
    env.reset()
    for actions in np.random.default_rng(0).integers(2, size=(steps, env.num_envs)):
        env.step(actions)
    env.close()


def test_real_workers_give_what_load_results_gives(tmp_path, clean):
    run_randomly(make_vec_env("CartPole-v1", n_envs=3, seed=0, monitor_dir=str(tmp_path)), 200)
    ours, theirs = clean(tmp_path).episodes, load_results(str(tmp_path))
    assert len(ours) > 10
    assert ours.episode_return.tolist() == theirs.r.tolist()
    assert ours.step.tolist() == theirs.l.cumsum().tolist()
    np.testing.assert_allclose(ours.time, theirs.t, atol=1e-5)


def test_a_vec_monitor_around_monitored_workers_counts_each_episode_once(tmp_path, clean):
    env = make_vec_env("CartPole-v1", n_envs=2, seed=0, monitor_dir=str(tmp_path))
    with pytest.warns(UserWarning, match="already wrapped"):
        run_randomly(VecMonitor(env, str(tmp_path)), 100)
    assert len(clean(tmp_path).episodes) == len(load_results(str(tmp_path))) / 2


def test_workers_merge_by_absolute_time(tmp_path, clean):
    record(tmp_path / "0", [(1, 10, 1.0), (3, 30, 9.0)], t_start=1000)
    record(tmp_path / "1", [(2, 20, 0.5)], t_start=1005)
    record(tmp_path / "2", [], t_start=1001)
    assert clean(tmp_path).episodes.to_numpy().tolist() == [
        [10, 1, 10, 1],
        [30, 2, 20, 5.5],
        [60, 3, 30, 9],
    ]


def test_an_appended_file_keeps_its_order_and_its_clock_goes_on(tmp_path, clean):
    record(tmp_path / "0", [(1, 10, 5.0), (2, 10, 10.0)])
    record(tmp_path / "0", [(3, 10, 1.0), (4, 10, 2.0)], append=True)
    record(tmp_path / "1", [(2.5, 10, 10.5)])
    episodes = clean(tmp_path).episodes
    assert episodes.episode_return.tolist() == [1, 2, 2.5, 3, 4]
    assert episodes.time.tolist() == [5, 10, 10.5, 11, 12]


def test_a_file_that_monitor_began_in_append_mode_has_no_header_and_loads(tmp_path, clean):
    env = Monitor(gym.make("CartPole-v1"), str(tmp_path), override_existing=False)
    for seed in range(3):
        env.reset(seed=seed)
        while not env.step(0)[2]:
            pass
    env.close()
    assert clean(tmp_path).episodes.length.tolist() == env.get_episode_lengths()


def test_extra_columns_become_metrics_and_text_columns_do_not(tmp_path, clean, points):
    rows = [(1, 10, 1.0, True, "a,b"), (2, 10, 2.0, None, 'say "x"\nthen'), (3, 10, 3.0, False, "")]
    record(tmp_path / "0", rows, extra=("is_success", "level"))
    record(tmp_path / "1", [(9, 5, 1.5)])
    history = clean(tmp_path)
    assert history.episodes.episode_return.tolist() == [1, 9, 2, 3]
    assert set(history.metrics.name) == {"is_success"}
    assert points(history, "is_success") == [(10, 1), (35, 0)]


def test_a_nan_return_keeps_its_steps(tmp_path, clean):
    record(tmp_path / "0", [(float("nan"), 10, 1.0), (float("-inf"), 5, 2.0)])
    episodes = clean(tmp_path).episodes
    np.testing.assert_array_equal(episodes.episode_return, [np.nan, -np.inf])
    assert episodes.step.tolist() == [10, 15]


@pytest.mark.parametrize("lost", ["", "None", "#N/A", "####"])
def test_a_row_whose_return_is_lost_keeps_its_steps(write, lost):
    history, _ = read(write("monitor.csv", f"{HEAD}1,100,1\n{lost},100,2\n3,100,3\n"))
    assert history.episodes.step.tolist() == [100, 200, 300]
    assert history.episodes.episode_return.isna().tolist() == [False, True, False]


def test_json_lines_read_like_csv_and_a_twin_counts_once(tmp_path, write, clean):
    lines = [{"t_start": 1000.0}] + [{"r": r, "l": n, "t": t} for _, r, n, t in TABLE]
    path = write("0.monitor.json", "\n".join(map(json.dumps, lines)))
    assert clean(path).episodes.to_numpy().tolist() == TABLE
    write("0.monitor.csv", HEAD + ROWS)
    assert clean(tmp_path).episodes.to_numpy().tolist() == TABLE


def test_damaged_json_lines_are_counted(write, warned):
    lines = ['{"t_start": 1}', '{"r": 1, "l": 2, "t": 3}', '{"r": 1}', '{"r": 4, "l": 2, "t']
    history, message = warned(write("monitor.json", "\n".join(lines)))
    assert len(history.episodes) == 1
    assert "Skipped 2 rows" in message


@pytest.mark.parametrize("name", ["eval/monitor.csv", "eval.monitor.csv", "test_0.monitor.csv"])
def test_an_evaluation_envs_episodes_stay_out_of_training(tmp_path, write, clean, points, name):
    write("0.monitor.csv", HEAD + ROWS)
    write(name, HEAD + "99,5,2.0\n")
    history = clean(tmp_path)
    assert history.episodes.to_numpy().tolist() == TABLE
    assert points(history, f"{name[:4]}/episode_return") == [(2010, 99)]


def test_an_evaluation_envs_episodes_never_pass_for_training(tmp_path, write, clean, warned):
    write("progress.csv", "step,loss\n1,2\n")
    path = write("eval/monitor.csv", HEAD + ROWS)
    history, message = warned(tmp_path)
    assert history.episodes.empty
    assert "evaluation env's" in message
    assert clean(path).episodes.to_numpy().tolist() == TABLE


def test_a_hidden_monitor_file_is_read_and_macos_litter_is_not(tmp_path, write, clean):
    write(".monitor.csv", HEAD + ROWS)
    write("._0.monitor.csv", b"\0\5\x16\7")
    write(".ipynb_checkpoints/monitor.csv", HEAD + ROWS)
    assert clean(tmp_path).episodes.to_numpy().tolist() == TABLE


@pytest.mark.parametrize("text", [HEAD, HEAD.rstrip(), HEAD.splitlines()[0]])
def test_a_header_alone_is_a_run_with_no_episodes(write, clean, text):
    assert clean(write("monitor.csv", text)).episodes.empty


SAVED = {
    "doubled line ends": (HEAD + ROWS).replace("\r\n", "\n").replace("\n", "\r\r\n"),
    "old Mac line ends": (HEAD + ROWS).replace("\r\n", "\n").replace("\n", "\r"),
    "byte order mark": "\ufeff" + HEAD + ROWS,
    "Excel's quotes": '"#{""t_start"": 1000.0"," ""env_id"": ""X""}",\r\nr,l,t\r\n' + ROWS,
    "semicolons and decimal commas": "r;l;t\n" + ROWS.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'r,l,t\n"1,5",10,"0,25"\n"-1234,5625",2000,"1,5"\n"3,25",30,"2,75"\n',
    "tabs": (HEAD + ROWS).replace(",", "\t"),
    "padding": "r,l,t,,\n" + ROWS.replace("\r\n", ",,\n") + ",,,,\n",
    "other column order": "T,R,L\n0.25,1.5,10\n1.5,-1234.5625,2000\n2.75,3.25,30\n",
    "pandas' index": ",r,l,t\n" + "".join(f"{i},{r}\n" for i, r in enumerate(ROWS.split())),
    "a second header": HEAD + ROWS.replace("3.25", HEAD + "3.25"),
    "no line end after a truth value": "r,l,t,ok\n" + ROWS.replace("\r\n", ",TRUE\n").rstrip(),
    "no last line end": HEAD + ROWS.rstrip() + "0000",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_log_saved_another_way_gives_the_same_episodes(write, clean, form):
    assert clean(write("monitor.csv", SAVED[form])).episodes.to_numpy().tolist() == TABLE


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ((HEAD + ROWS).encode("utf-16"), "UTF-16"),
        ("time,cpu,memory\n1,2,3\n", "not a Monitor log"),
        ('r,l,t\n1.5,"1,000",2.5\n2.5,20,3.5\n', "'1,000' in column 'l', as a spreadsheet"),
        ("r;l;t\n1,5;1.000;2,5\n", "group thousands"),
        ("r;l;t\n" + "-659.951.958;1000;7\n" * 3, "as a spreadsheet"),
        ("r,l,t\n−1.5,10,2\n", "as a spreadsheet"),
        ("r,l,t\n1,10,01-Feb\n1,10,02-Feb\n", "no numbers in column 't'"),
        ('"r,l,t"\n"1.5,10,2"\n', "each line in one quoted cell"),
        ("r,l,t,r\n1,2,3,4\n", "two columns named 'r'"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(write, content, cause):
    path = write("monitor.csv", content)
    with pytest.raises(LogError, match=cause) as caught:
        nbviz.load(path.parent)
    assert str(path) in str(caught.value)


@pytest.mark.parametrize(
    "row",
    [
        *("7.0,12", "7.0,12,0.5,9", "7.0,12,0.58.0,13,0.6", "7.08.0,12,0.5", "7.0,,0.5", "7.0,12,"),
        *(
            "7.0,12.5,0.5",
            "7.0,-12,0.5",
            "\0\0\0\0007.0,12,0.5",
            '"7.0,12,0.5',
            "7.0,n/a,0.5",
            "43",
        ),
    ],
)
@pytest.mark.parametrize("place", [0, 1, 3])
def test_a_torn_row_is_skipped_and_counted(write, warned, row, place):
    rows = ROWS.split()
    rows.insert(place, row)
    history, message = warned(write("monitor.csv", HEAD + "\n".join(rows) + "\n"))
    assert history.episodes.to_numpy().tolist() == TABLE
    assert "Skipped 1 row of" in message


def test_one_warning_covers_every_file_of_a_folder(tmp_path, write, warned):
    write("0.monitor.csv", HEAD + ROWS + "4.0,1")
    write("1.monitor.csv", HEAD + "1,2\n3\n5,5,9.0\n")
    write("2.monitor.csv", "")
    history, message = warned(tmp_path)
    assert len(history.episodes) == 4
    assert "Skipped 3 rows in 2 files" in message
    assert "2.monitor.csv is empty" in message


def test_rows_that_a_spreadsheet_sorted_are_reported(write, warned):
    rows = "".join(f"{100 - t},10,{t}\n" for t in range(20, 0, -1))
    assert "not in the order of their times" in warned(write("monitor.csv", HEAD + rows))[1]


def test_two_writers_in_one_file_do_not_inflate_its_clock(write, clean):
    rows = "".join(f"1,10,{t}\n" for t in (10, 9.9, 20, 19.9, 30))
    assert clean(write("monitor.csv", HEAD + rows)).episodes.time.tolist() == [10, 10, 20, 20, 30]


def test_a_file_cut_at_any_byte_gives_only_true_rows(write):
    text = HEAD + ROWS
    for size in range(len(HEAD), len(text) + 1):
        history, message = read(write("monitor.csv", text[:size]))
        whole = text[len(HEAD) : size].count("\r")
        assert history.episodes.to_numpy().tolist() == TABLE[:whole]
        assert (message is None) == text[:size].endswith(("\r", "\n"))


episodes = st.lists(st.tuples(st.integers(-(10**9), 10**9), st.integers(1, 10**4)), max_size=6)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(workers=st.lists(st.lists(episodes, min_size=1, max_size=3), min_size=1, max_size=3))
def test_appended_workers_lose_no_episode_and_keep_their_orders(tmp_path_factory, workers):
    folder = tmp_path_factory.mktemp("workers")
    for worker, sittings in enumerate(workers):
        for sitting, played in enumerate(sittings):
            rows = [(r, n, i + 1.0, worker) for i, (r, n) in enumerate(played)]
            record(folder / str(worker), rows, 1000 + worker / 4, ("id",), append=sitting > 0)
    history, _ = read(folder)
    table, ids = history.episodes, history.metrics.value.to_numpy()
    assert table.time.is_monotonic_increasing
    assert table.step.tolist() == table.length.cumsum().tolist()
    for worker, sittings in enumerate(workers):
        own = table[ids == worker]
        expected = [episode for played in sittings for episode in played]
        assert list(zip(own.episode_return, own.length, strict=True)) == expected
