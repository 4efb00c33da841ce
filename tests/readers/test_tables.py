"""Tables and lists that people export or write themselves."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nbviz
from nbviz.core.internal import internal
from nbviz.core.problems import LogError
from nbviz.readers.loading import find_runs, read, read_all
from nbviz.readers.series import series
from nbviz.readers.tables import from_frame

X, Y = [100, 200, 300], [1.5, 2.5, 3.5]
MONITOR = '#{"t_start": 1.0, "env_id": "Pong-v5"}\nr,l,t\n1,10,1\n'


def rows(header, form):
    lines = [form.format(x=x, y=y, i=i) for i, (x, y) in enumerate(zip(X, Y, strict=True))]
    return "\n".join([header, *lines]).lstrip() + "\n"


def curve(history, metric="return"):
    step, _, value = series(history, metric)
    return internal(history).x_label, step.tolist(), value.tolist()


def runs(path):
    histories, problem = read_all(path)
    assert problem is None
    return histories


TABLES = [
    ("a.csv", rows(",_step,_runtime,episode_reward", "{i},{x},7,{y}"), "wandb steps", X),
    ("a.csv", rows("_step,global_step,charts/episodic_return", "{i},{x},{y}"), "steps", X),
    ("a.csv", rows('"Step","a - b - reward"', '"{x}","{y}"').strip(), "wandb steps", X),
    ("a.csv", rows("Wall time,Step,Value", "1700000000.5,{x},{y}"), "steps", X),
    ("a.json", json.dumps([[1.7e9, x, y] for x, y in zip(X, Y, strict=True)]), "steps", X),
    ("scores.jsonl", rows("", '{{"step": {x}, "episode/score": {y}}}'), "steps", X),
    (
        "a.json",
        json.dumps([{"step": x, "score": y} for x, y in zip(X, Y, strict=True)]),
        "steps",
        X,
    ),
    ("a.json", json.dumps({"lr": 1, "timesteps": X, "rewards": Y}, indent=1), "steps", X),
    ("a.csv", rows("Episode,Total Reward,Avg Reward,best_reward", "{x},{y},0,9"), "episodes", X),
    ("a.csv", rows("episode,total_steps,score", "{i},{x},{y}").strip(), "steps", X),
    ("a.csv", rows("episode,reward,steps", "{i},{y},100"), "steps", X),
    ("a.csv", rows("episode,reward,ep_len", "{i},{y},100"), "steps", X),
    ("a.csv", rows("Iteration;AverageReturn", "{x};{y}").replace(".", ","), "iterations", X),
    ("a.csv", rows("frames,mean_return", "{x},{y}"), "frames", X),
    ("a.csv", rows("reward", "{y}"), "rows", [1, 2, 3]),
    ("a.txt", rows("step reward", "{x}  {y}"), "steps", X),
    ("a.txt", rows("# step reward", "{x} {y}"), "steps", X),
    ("a.txt", rows("", "{x},{y}"), "column_1", X),
    ("a.txt", rows("", "{i} {y}"), "episodes", [0, 1, 2]),
    ("a.csv", rows(",0", "{i},{y}"), "episodes", [0, 1, 2]),
    ("a.csv", rows('"Step","a - lap time"', '"{x}","{y}"'), "wandb steps", X),
    ("a.txt", rows("", "{y}").strip(), "episodes", [1, 2, 3]),
    ("a.txt", "1.5, 2.5, 3.5,", "episodes", [1, 2, 3]),
    ("a.txt", "[np.float64(1.5), np.float64(2.5), 3.5]", "episodes", [1, 2, 3]),
    ("a.txt", "[1.5 2.5\n 3.5]\n", "episodes", [1, 2, 3]),
    ("a.json", json.dumps(Y), "episodes", [1, 2, 3]),
]


@pytest.mark.parametrize(("name", "text", "label", "x"), TABLES, ids=range(len(TABLES)))
def test_a_table_gives_its_return_on_an_axis_that_says_what_it_is(
    write, clean, name, text, label, x
):
    history = clean(write(name, text))
    assert curve(history) == (label, x, Y)
    assert internal(history).x_doubt is None


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 500), min_size=8, max_size=30), st.booleans())
def test_steps_are_read_as_lengths_or_a_running_count_or_the_doubt_is_told(lengths, summed):
    steps = np.cumsum(lengths) if summed else lengths
    table = pd.DataFrame({"episode": range(len(lengths)), "reward": 0.5, "steps": steps})
    [history], _ = from_frame(table, "table")
    if not summed and lengths == sorted(lengths):
        return  # The same numbers are a running count of other lengths.
    if internal(history).x_doubt is None:
        assert curve(history)[:2] == ("steps", np.cumsum(lengths).tolist())
    else:
        assert curve(history)[:2] == ("episodes", list(range(len(lengths))))


def test_a_table_of_episodes_fills_the_episodes(write, clean):
    episodes = clean(write("a.csv", "episode,reward,steps\n1,-9,9\n2,-4,4\n3,-6,6\n")).episodes
    assert episodes.iloc[:, :3].to_numpy().tolist() == [[9, -9, 9], [13, -4, 4], [19, -6, 6]]


LENGTHS = [30, 12, 45, 20] * 5


def test_lengths_under_the_name_of_a_count_are_not_the_x():
    table = pd.DataFrame({"episode": range(20), "total_timesteps": LENGTHS, "reward": 1})
    [history], _ = from_frame(table, "table")
    assert curve(history)[:2] == ("steps", np.cumsum(LENGTHS).tolist())
    [history], _ = from_frame(pd.DataFrame({"step": LENGTHS, "reward": 1}), "table")
    assert curve(history)[:2] == ("rows", list(range(1, 21)))
    assert "'step', but that does not count up" in internal(history).x_doubt


def test_lengths_of_only_some_episodes_are_not_summed(write, clean):
    history = clean(write("a.csv", "episode,reward,steps\n10,1,9\n20,2,4\n30,3,6\n"))
    assert curve(history) == ("episodes", [10, 20, 30], [1, 2, 3])
    assert curve(history, "length")[2] == [9, 4, 6]


@pytest.mark.parametrize(
    ("text", "cause", "label"),
    [
        ("episode,reward,steps\n1,0,50\n2,0,51\n3,0,53\n", "or each episode's length", "episodes"),
        ("episode,reward,steps\n1,0,9\n2,0,30\n3,0,30\n4,0,80\n", "episode's length", "episodes"),
        (rows("step,env_steps,reward", "{i},{x},{y}"), "both 'step' and 'env_steps'", "steps"),
        (rows("samples,reward", "{x},{y}"), "no column with a name such as step", "rows"),
        ("reward,steps\n1,9\n1,5\n1,7\n1,3\n", "does not count up", "rows"),
    ],
)
def test_a_doubtful_x_lists_the_columns_and_the_argument(write, clean, text, cause, label):
    data = internal(clean(write("a.csv", text)))
    assert cause in data.x_doubt
    assert "pass x= one of its columns: " in data.x_doubt
    assert all(repr(name) in data.x_doubt for name in text.split()[0].split(","))
    assert data.x_label == label


@pytest.mark.parametrize(
    "text",
    [
        rows("step,reward,score,eval_reward", "{x},{y},1,2"),
        "episode,step,reward\n1,1,0\n1,2,0\n1,3,1\n2,1,0\n2,2,1\n",  # Of each step: no return.
        "episode,step,reward\n" + "".join(f"{step // 5},{step},1\n" for step in range(10)),
    ],
)
def test_a_doubtful_return_lists_the_columns_and_the_argument(write, clean, text):
    with pytest.raises(LogError, match=r"'reward'.*Pass it as metric="):
        series(clean(write("a.csv", text)), "return")


def test_a_wandb_chart_has_a_run_for_each_line(write):
    lines = [
        f'"{run} - {m}{end}"' for run in "ab" for m in ("_step", "rew") for end in ("", "__MIN")
    ]
    text = f'"global_step",{",".join(lines)}\n"10","0","0","1","0","","","",""\n'
    first, second = runs(write("a.csv", text + '"20","1","1","2","0","0","0","5","0"'))
    assert [internal(first).name, curve(first)] == ["a", ("steps", [10, 20], [1, 2])]
    assert [internal(second).name, curve(second)] == ["b", ("steps", [20], [5])]


def test_a_tensorboard_download_is_named_by_its_tag(write, clean):
    text = rows("Wall time,Step,Value", "170000000{i},{x},{y}")
    history = clean(write("run-PPO_1-tag-train_loss.csv", text))
    assert np.array(series(history, "train_loss")).tolist() == [X, [0, 1, 2], Y]
    assert internal(history).y_label == "train_loss"


def test_a_spreadsheets_total_is_no_point(write, warned):
    history, message = warned(write("a.csv", rows("algo,step,reward", "a,{x},{y}") + "Total,600,7"))
    assert curve(history) == ("steps", X, Y)
    assert "'Total,600,7', which sums up" in message


def test_kerass_log_counts_epochs(write, clean):
    history = clean(write("training.log", "epoch,loss,val_loss\r\n0,3,NA\r\n1,2,2.5\r\n"))
    assert curve(history, "val_loss") == ("epochs", [1], [2.5])


def test_lightnings_own_logger_is_read_with_its_settings(tmp_path, clean):
    logger = pytest.importorskip("lightning.pytorch.loggers").CSVLogger(tmp_path)
    logger.log_hyperparams({"lr": 0.1})
    for x, y in zip(X, Y, strict=True):
        logger.log_metrics({"loss": y, "epoch": 0}, x)
        logger.log_metrics({"val_loss": -y, "epoch": 0}, x)
    logger.save()
    history = clean(tmp_path)
    assert (curve(history, "loss"), history.config) == (("steps", X, Y), {"lr": 0.1})


def test_a_trainers_checkpoints_are_one_run(tmp_path, write, clean):
    for last in (500, 1000):
        log = [{"step": step, "epoch": step / 800, "loss": 1} for step in range(500, last + 1, 500)]
        write(f"out/checkpoint-{last}/trainer_state.json", json.dumps({"log_history": log}))
    assert curve(clean(tmp_path), "loss") == ("optimizer steps", [500, 1000], [1, 1])


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_an_array_of_returns_gives_episodes(tmp_path, clean, shape):
    np.save(tmp_path / "a.npy", np.reshape(Y, shape))
    assert curve(clean(tmp_path / "a.npy")) == ("episodes", [1, 2, 3], Y)


def test_a_list_of_losses_is_not_called_a_return(tmp_path, clean):
    np.save(tmp_path / "losses.npy", Y)
    history = clean(tmp_path / "losses.npy")
    assert history.episodes.empty
    assert internal(history).y_label == "losses"


def test_a_wide_array_has_a_run_a_row_and_a_deep_one_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(60).reshape(2, 30))
    assert [curve(history)[2][-1] for history in runs(tmp_path / "a.npy")] == [29, 59]
    np.save(tmp_path / "a.npy", np.ones((2, 3, 4)))
    with pytest.raises(LogError, match=r"shape \(2, 3, 4\).*nbviz.compare"):
        nbviz.load(tmp_path / "a.npy")


def test_an_array_whose_first_row_is_the_steps_is_not_two_runs(tmp_path):
    steps, returns = list(range(100, 2001, 100)), [1.5, -2] * 10
    np.save(tmp_path / "a.npy", [steps, returns])
    assert [curve(history)[1:] for history in runs(tmp_path / "a.npy")] == [(steps, returns)]


def test_dreamers_imagined_return_is_not_taken_for_the_score(write, clean):
    history = clean(write("metrics.jsonl", '{"step": 9, "train/ret": 0.1, "train/rew": 0.2}\n'))
    with pytest.raises(LogError, match="no series 'return'"):
        series(history, "return")


def test_wandbs_table_of_runs_is_not_drawn_as_a_curve(write):
    text = rows('"Name","State","Runtime","_step","reward"', '"run-{i}","finished","5","{x}","{y}"')
    with pytest.raises(LogError, match="wandb's table of runs"):
        nbviz.load(write("wandb_export.csv", text))


def test_a_damaged_line_of_a_list_shifts_no_episode(write, warned):
    history, message = warned(write("a.txt", "10.5\n20.5\noops\n40.5\n50.5\n6"))
    assert curve(history)[1:] == ([1, 2, 4, 5], [10.5, 20.5, 40.5, 50.5])
    assert "Skipped 2 rows" in message


@pytest.mark.parametrize("order", [["seed", "step"], ["step", "seed"]])
@pytest.mark.parametrize("setting", [{"algo": ["a", "b"]}, {"lr": [0.1, 0.2]}])
def test_seeds_and_settings_make_runs_in_any_order_of_rows(tmp_path, order, setting):
    [(key, values)] = setting.items()
    table = pd.DataFrame(
        {key: value, "seed": seed, "step": x, "env": "Pong", "reward": x + seed + 10 * number}
        for number, value in enumerate(values)
        for seed in (1, 2)
        for x in X
    ).sort_values([key, *order] if order[0] == "seed" else order)
    table.to_csv(tmp_path / "all.csv")
    for found in (runs(tmp_path / "all.csv"), from_frame(table, "table")[0]):
        assert sorted((h.config[key], h.config["seed"], *curve(h)[2]) for h in found) == [
            (values[0], 1, 101, 201, 301),
            (values[0], 2, 102, 202, 302),
            (values[1], 1, 111, 211, 311),
            (values[1], 2, 112, 212, 312),
        ]
        assert found[0].config["env"] == "Pong"


@pytest.mark.parametrize("algorithms", ["a", "ab"])
def test_runs_whose_rows_are_mixed_and_share_no_step_are_told_apart(algorithms):
    table = pd.DataFrame(
        {"algo": algo, "seed": seed, "episode": n, "step": n * pace + 1, "reward": pace}
        for (algo, seed), pace in zip(product(algorithms, (1, 2)), (11, 13, 17, 19), strict=False)
        for n in range(1, 9)
    ).sort_values("step")
    found = [curve(history)[2] for history in from_frame(table, "table")[0]]
    assert found == [[pace] * 8 for pace in (11, 13, 17, 19)[: 2 * len(algorithms)]]


def mixed(**more):
    table = pd.DataFrame({"step": np.repeat(X, 2), "reward": [0, 100] * 3})
    return from_frame(table.assign(**{name: two * 3 for name, two in more.items()}), "table")


@pytest.mark.parametrize("flag", [{"is_eval": [False, True]}, {"Training": [1, 0]}])
def test_a_flag_tells_evaluations_from_training(flag):
    [history], problem = mixed(**flag)
    assert (curve(history)[2], curve(history, "eval_return")[2]) == ([0] * 3, [100] * 3)
    assert problem is None


def test_a_setting_that_is_a_number_splits_runs_and_an_index_is_named():
    found, problem = mixed(lr=[0.1, 0.2])
    assert {h.config["lr"]: curve(h)[2] for h in found} == {0.1: [0] * 3, 0.2: [100] * 3}
    assert problem is None
    [_], problem = mixed(worker=[0, 1])
    assert "differ in 'worker', and they are taken for one curve" in problem


@pytest.mark.parametrize("setting", [["a", "b"], [0.1, 0.3]])
@pytest.mark.parametrize("first", [0, 1])
def test_a_table_of_final_scores_has_a_run_for_each_row(setting, first):
    scores = [(*row, n) for n, row in enumerate(product(setting, "xy", range(3)))][first:]
    found, _ = from_frame(pd.DataFrame(scores, columns=["algo", "env", "seed", "score"]), "table")
    keys = ("algo", "env", "seed")
    assert [(*map(h.config.get, keys), *curve(h)[2]) for h in found] == scores


def test_curves_with_no_x_are_split_by_their_algorithm_but_not_by_an_unknown_count():
    rows = product("ab", (0, 1), (10, 20, 30, 40))
    table = pd.DataFrame(rows, columns=["algo", "seed", "samples"]).assign(reward=range(16))
    found = [curve(history)[2] for history in from_frame(table, "table")[0]]
    assert found == np.arange(16).reshape(4, 4).tolist()


def test_load_says_that_a_table_holds_several_runs(write):
    assert "holds 2 runs" in read(write("a.csv", "step,reward,seed\n1,1,0\n1,2,1\n"))[1]


@pytest.mark.parametrize("last", ["seed", "task"])
def test_a_column_that_changes_along_one_run_does_not_split_it(write, last):
    lines = "".join(f"{i},{i},{i % 2 if last == 'seed' else 'ab'[i // 4]}\n" for i in range(8))
    assert len(runs(write("a.csv", f"episode,reward,{last}\n{lines}"))) == 1


def test_rows_of_evaluations_and_of_other_metrics_are_series_of_their_own(write, clean):
    phases = clean(write("a.csv", "step,phase,reward\n1,train,1\n2,train,2\n1,eval,8\n2,eval,9\n"))
    assert (curve(phases)[2], curve(phases, "eval_return")[2]) == ([1, 2], [8, 9])
    tags = clean(write("b.csv", "tag,step,value\nloss,1,5\nloss,2,4\nreward,1,7\nreward,2,8\n"))
    assert (curve(tags)[2], curve(tags, "loss")[2]) == ([7, 8], [5, 4])


TABLE = rows("step,reward", "{x},{y}")


@pytest.mark.parametrize(
    ("names", "found"),
    [
        (["monitor.csv", "metrics.csv", "a.csv", "plots/b.csv"], ["."]),
        (["s0/monitor.csv", "s1/monitor.csv", "metrics.csv", "old/a.csv"], ["s0", "s1"]),
        (["s0.csv", "s1.csv", "summary.csv", "eval_s0.csv"], ["s0.csv", "s1.csv"]),
        (["s0/log.csv", "s1/log.csv"], ["s0", "s1"]),
        (["all.csv", "s0/log.csv"], ["all.csv", "s0"]),
        (["v0/metrics.csv", "v1/metrics.csv", "means.csv"], ["v0", "v1"]),
        (["train.csv", "eval.csv"], ["."]),
    ],
)
def test_loose_tables_are_runs_only_where_there_is_no_other_log(tmp_path, write, names, found):
    for name in names:
        write(name, MONITOR if "monitor" in name else TABLE)
    write("people.csv", "name,age\nAda,36\n")
    assert find_runs(tmp_path) == [tmp_path / name for name in found]


def test_a_stray_table_changes_nothing_in_a_folder_of_logs(tmp_path, write, clean):
    write("monitor.csv", MONITOR)
    write("metrics.csv", TABLE)
    history = clean(tmp_path)
    assert history.metrics.empty
    assert history.config == {"env_id": "Pong-v5"}


def test_a_table_of_evaluations_joins_that_of_training(tmp_path, write, clean):
    write("train.csv", TABLE)
    write("eval.csv", "step,reward\n300,9\n")
    history = clean(tmp_path)
    assert (curve(history)[2], curve(history, "eval_return")[2]) == (Y, [9])


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    sample=st.sampled_from([*TABLES, ("a.csv", rows("seed,algo,step,reward", "{i},a,1,{y}") * 2)]),
    edits=st.lists(
        st.tuples(
            st.integers(0, 70),
            st.integers(0, 30),
            st.sampled_from([*'\0\r\n\t ",;#-.e{}[]1', "", "nan", "inf", "null", "1e999", '"a"']),
        ),
        max_size=3,
    ),
)
@pytest.mark.filterwarnings("error")
def test_any_damage_gives_a_log_error_or_finite_steps(tmp_path_factory, sample, edits):
    name, text = sample[:2]
    for start, length, scrap in edits:
        text = text[:start] + scrap + text[start + length :]
    path = tmp_path_factory.getbasetemp() / name
    path.write_text(text)
    try:
        histories, _ = read_all(path)
    except LogError:
        return
    for data in map(internal, histories):
        assert all(np.isfinite(t["step"]).all() for t in (data.episodes, *data.metrics.values()))


@pytest.mark.parametrize(
    "form", ["[{y}]", "tensor({y})", "\"tensor([{y}], device='cuda:0')\"", "np.float32({y})"]
)
def test_a_return_that_was_printed_as_an_array_is_a_number(write, clean, form):
    text = rows("step,reward,place", f"{{x}},{form},[1 2]")
    history = clean(write("a.csv", text))
    assert curve(history) == ("steps", X, Y)
    assert "place" not in set(history.metrics.name)


def test_empty_quoted_cells_at_the_end_of_each_row_lose_nothing(write, clean):
    path = write("export.csv", '"step","return",""\n"1","2",""\n"2","4",""\n')
    assert curve(clean(path)) == ("steps", [1, 2], [2, 4])
