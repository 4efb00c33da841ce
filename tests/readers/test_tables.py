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
from nbviz.readers.loading import find_runs, read_all
from nbviz.readers.options import TableOptions
from nbviz.readers.series import series

X, Y = [100, 200, 300], [1.5, 2.5, 3.5]
MONITOR = '#{"t_start": 1.0, "env_id": "Pong-v5"}\nr,l,t\n1,10,1\n'


def rows(header, form):
    lines = [form.format(x=x, y=y, i=i) for i, (x, y) in enumerate(zip(X, Y, strict=True))]
    return "\n".join([header, *lines]).lstrip() + "\n"


def curve(history, metric="return"):
    step, _, value = series(history, metric)
    return internal(history).x_label, step.tolist(), value.tolist()


def runs(path):
    histories, problem = read_all(path, TableOptions())
    assert problem is None
    return histories


@pytest.fixture(params=["file", "pandas"])
def given_as(request, tmp_path):
    """Hands a table over in each of the two ways."""

    def source(table):
        table.to_csv(tmp_path / "log.csv", index=False)
        return tmp_path / "log.csv" if request.param == "file" else table

    return source


def members(source, **options):
    """The history of each run that compare finds."""
    return [
        one.history for group in nbviz.compare(source, **options).groups for one in group.members
    ]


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
    ("a.csv", rows("", "{x};{y}").replace(".", ","), "column_1", X),
    ("a.json", json.dumps({"step": X, "reward": list(map(str, Y))}), "steps", X),
    ("a.txt", rows("", "({x}, {y})"), "column_1", X),
    ("a.txt", rows("", "tensor({y})"), "episodes", [1, 2, 3]),
    ("a.csv", rows("step,env_steps,reward", "{i},{x},{y}"), "steps", X),
    ("a.csv", rows("Unnamed: 0,samples,reward", "{i},{x},{y}"), "samples", X),
    ("a.csv", "step,reward\n300,3.5\n200,2.5\n100,1.5\n", "steps", X),
    ("a.csv", "episode,reward,steps\n2,2.5,100\n3,3.5,100\n1,1.5,100\n", "steps", X),
    *(
        ("a.json", pd.DataFrame({"step": X, "reward": Y}).to_json(orient=orient), "steps", X)
        for orient in ("columns", "index", "records", "split", "table")
    ),
]


@pytest.mark.parametrize(("name", "text", "label", "x"), TABLES, ids=range(len(TABLES)))
def test_a_table_gives_its_return_on_an_axis_that_says_what_it_is(
    write, clean, name, text, label, x
):
    history = clean(write(name, text))
    assert curve(history) == (label, x, Y)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 500), min_size=8, max_size=30), st.booleans())
def test_steps_are_read_as_lengths_or_a_running_count_or_not_at_all(lengths, summed):
    steps = np.cumsum(lengths) if summed else lengths
    table = pd.DataFrame({"episode": range(len(lengths)), "reward": 0.5, "steps": steps})
    if not summed and lengths == sorted(set(lengths)):
        return  # The same numbers are a running count of other lengths.
    true = ("steps", np.cumsum(lengths).tolist()), ("episodes", list(range(len(lengths))))
    assert curve(members(table)[0])[:2] in true


def test_a_table_of_episodes_fills_the_episodes(write, clean):
    episodes = clean(write("a.csv", "episode,reward,steps\n1,-9,9\n2,-4,4\n3,-6,6\n")).episodes
    assert episodes.iloc[:, :3].to_numpy().tolist() == [[9, -9, 9], [13, -4, 4], [19, -6, 6]]


LENGTHS = [30, 12, 45, 20] * 5


def test_lengths_under_the_name_of_a_count_are_not_the_x(given_as):
    table = pd.DataFrame({"episode": range(20), "total_timesteps": LENGTHS, "reward": 1})
    assert curve(*members(given_as(table)))[:2] == ("steps", np.cumsum(LENGTHS).tolist())


def test_a_missing_episode_leaves_the_others_and_their_numbers(write, clean):
    path = write("a.csv", "episode,reward,steps\n1,1,9\n2,2,4\n4,3,6\n")
    assert clean(path).episodes.iloc[:, :3].to_numpy().tolist() == [[1, 1, 9], [2, 2, 4], [4, 3, 6]]
    path = write("a.csv", "episode,reward,global_step\n1,1,9\n2,2,13\n4,3,30\n")
    assert nbviz.compare(path, x="episodes").curves.step.tolist() == [1, 2, 4]


def test_lengths_of_only_some_episodes_are_not_summed(write, clean):
    history = clean(write("a.csv", "episode,reward,steps\n10,1,9\n20,2,4\n30,3,6\n"))
    assert curve(history) == ("episodes", [10, 20, 30], [1, 2, 3])
    assert curve(history, "length")[2] == [9, 4, 6]


@pytest.mark.parametrize("steps", [[50, 51, 53], [9, 30, 30]])
def test_steps_that_may_be_lengths_are_the_x_only_if_they_are_named(write, steps):
    path = write("a.csv", "episode,reward,steps\n1,0,{}\n2,0,{}\n3,0,{}\n".format(*steps))
    assert curve(nbviz.load(path))[:2] == ("episodes", [1, 2, 3])
    assert curve(nbviz.load(path, x="steps"))[:2] == ("steps", steps)


def test_a_doubtful_x_lists_the_columns_and_the_argument(write):
    path = write("a.csv", "reward,steps\n1,9\n2,5\n3,7\n4,3\n")
    for read in (nbviz.load, nbviz.compare):
        with pytest.raises(LogError, match=r"Pass x=.*x='rows'.*columns are 'reward', 'steps'"):
            read(path)
    assert curve(nbviz.load(path, x="rows")) == ("rows", [1, 2, 3, 4], [1, 2, 3, 4])
    assert curve(nbviz.load(path, x="steps")) == ("steps", [3, 5, 7, 9], [4, 2, 3, 1])
    assert nbviz.compare(path, x="rows").table.final.item() == 4
    assert nbviz.compare(path, x="steps").table.final.item() == 1
    assert nbviz.runs(path, x="rows").final.item() == 4
    with pytest.raises(FileNotFoundError, match="Pass x="):
        nbviz.compare(path, by="lr")
    with pytest.raises(LogError, match=r"no column of numbers 'stpes'.*'reward', 'steps'"):
        nbviz.load(path, x="stpes")
    with pytest.raises(LogError, match="name columns of a table"):
        nbviz.load(write("monitor.csv", MONITOR), x="t")


def test_a_second_training_in_one_table_is_not_smoothed_into_the_first(given_as):
    source = given_as(pd.DataFrame({"step": X * 2, "reward": [1, 2, 3, 4, 5, 6]}))
    with pytest.raises(LogError, match=r"go back from 300 to 100.*x='rows'.*x='steps'"):
        nbviz.compare(source)
    assert nbviz.compare(source, x="rows").table.final.item() == 6
    assert nbviz.compare(source, x="steps").table.final.item() == 4.5
    short_first = given_as(pd.DataFrame({"step": [1, 2, 3, *range(1, 20)], "reward": 1}))
    with pytest.raises(LogError, match="go back from 3 to 1"):
        nbviz.compare(short_first)
    jittered = given_as(pd.DataFrame({"step": [10, 30, 20, 90], "reward": [1, 3, 2, 9]}))
    with pytest.warns(UserWarning, match="go back from 30 to 20"):
        assert nbviz.compare(jittered).curves.center.tolist() == [1, 2, 3, 9]


def test_load_is_told_which_column_is_the_return(write):
    path = write("a.csv", "episode,reward,score,gold\n1,1,2,3\n2,4,5,6\n")
    assert nbviz.load(path).episodes.empty
    assert nbviz.load(path, metric="gold").episodes.episode_return.tolist() == [3, 6]
    with pytest.raises(LogError, match=r"no series 'gol'. Choose a metric from: 'gold'"):
        nbviz.load(path, metric="gol")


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
    assert [first.config["run"], curve(first)] == ["a", ("steps", [10, 20], [1, 2])]
    assert [second.config["run"], curve(second)] == ["b", ("steps", [20], [5])]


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


@pytest.mark.parametrize(("name", "held"), [("losses", "losses"), ("ppo_ep_costs", "costs")])
def test_a_list_of_something_else_is_not_called_a_return(tmp_path, clean, name, held):
    np.save(tmp_path / f"{name}.npy", Y)
    history = clean(tmp_path / f"{name}.npy")
    assert history.episodes.empty
    assert nbviz.compare(history).scene.heading.title == held


def test_columns_with_no_names_are_no_return_whatever_they_look_like(tmp_path):
    np.save(tmp_path / "log.npy", [[x, y, 1, 2, 3] for x, y in zip(X, Y, strict=True)])
    with pytest.raises(LogError, match=r"'column_2'.*metric="):
        nbviz.compare(tmp_path / "log.npy")
    assert curve(nbviz.load(tmp_path / "log.npy", metric="column_2")) == ("column_1", X, Y)


def test_steps_with_no_header_never_pass_for_returns_that_cannot_be_read(write):
    with pytest.raises(LogError, match=r"'−2.5' in column 'column_2'"):
        nbviz.load(write("a.csv", "100,1.5\n200,−2.5\n"))


def test_a_table_with_no_header_may_have_text(write, clean):
    history = clean(write("a.csv", rows("", "{x},0,left,{y}")))
    assert curve(history, "column_4") == ("column_1", X, Y)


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
    assert "'oops'" in message
    assert "'6', the last line" in message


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
    for found in (runs(tmp_path / "all.csv"), members(table)):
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
    found = [curve(history)[2] for history in members(table)]
    assert sorted(found) == [[pace] * 8 for pace in (11, 13, 17, 19)[: 2 * len(algorithms)]]


def mixed(**more):
    table = pd.DataFrame({"step": np.repeat(X, 2), "reward": [0, 100] * 3})
    return table.assign(**{name: two * 3 for name, two in more.items()})


@pytest.mark.parametrize("flag", [{"is_eval": [False, True]}, {"Training": [1, 0]}])
def test_a_flag_tells_evaluations_from_training(given_as, flag):
    [history] = members(given_as(mixed(**flag)))
    assert (curve(history)[2], curve(history, "eval_return")[2]) == ([0] * 3, [100] * 3)


def test_a_settings_name_splits_runs(given_as):
    found = nbviz.compare(given_as(mixed(lr=[0.1, 0.2])))
    assert found.table.final.to_dict() == {"lr=0.1": 0, "lr=0.2": 100}


@pytest.mark.parametrize("order", ["step", "arm"])
@pytest.mark.parametrize("values", [[0, 1], ["a", "b"]])
def test_an_unknown_column_with_a_curve_for_each_value_is_asked_about(given_as, order, values):
    source = given_as(mixed(arm=values).sort_values(order, kind="stable"))
    with pytest.raises(
        LogError, match=r"(by=.*run=|run=.*by=).*columns are 'step', 'reward', 'arm'"
    ):
        nbviz.compare(source)
    assert nbviz.compare(source, by="arm").table.final.tolist() == [0, 100]
    assert nbviz.compare(source, run="arm").table[["runs", "final"]].values.tolist() == [[2, 50]]
    assert nbviz.compare(source, run=[], x="step").table.runs.item() == 1


ENDS = np.random.default_rng(0).integers(10, 2000, 60).cumsum()


@pytest.mark.parametrize("setting", [{"tau": [0.1, 0.5]}, {"variant": ["a", "b"]}])
def test_a_sweep_that_is_sorted_by_step_and_shares_none_is_asked_about(given_as, setting):
    [(key, values)] = setting.items()
    source = given_as(pd.DataFrame({"step": ENDS, key: values * 30, "reward": [0, 100] * 30}))
    with pytest.raises(LogError, match=f"by='{key}'"):
        nbviz.compare(source)
    assert nbviz.compare(source, by=key).table.final.tolist() == [0, 100]
    assert nbviz.compare(source, run=[]).table.runs.item() == 1


@pytest.mark.parametrize(
    ("steps", "rates"),
    [
        pytest.param([*range(100, 6000, 100), 5950], [1, 2, 3, 2] * 15, id="cyclic"),
        pytest.param(ENDS, np.abs(np.sin(ENDS)), id="cyclic by episode"),
        pytest.param(ENDS, [0] + [1] * 58 + [0], id="warm-up and cool-down"),
        pytest.param(ENDS, [9, 8, 7, 6] + [1, 2] * 28, id="tuned and rounded"),
        pytest.param(ENDS, [3, None] * 15 + [1, None] * 15, id="logged in some rows"),
    ],
)
def test_a_schedule_is_of_one_run(given_as, steps, rates):
    table = pd.DataFrame({"step": steps, "lr": rates, "reward": range(60)})
    assert curve(*members(given_as(table)))[2] == list(range(60))


def test_text_is_refused_as_the_x_beside_a_setting(write):
    with pytest.raises(LogError, match="no column of numbers 'when'"):
        nbviz.load(write("a.csv", "when,lr,reward\na,1,0\nb,2,1\nc,1,2\n"), x="when")


def test_evaluation_episodes_that_share_a_step_are_one_curve(given_as):
    table = pd.DataFrame({"step": np.repeat(X, 4), "return": [0, 2] * 6, "won": [0, 1] * 6})
    assert nbviz.compare(given_as(table)).table[["runs", "final"]].values.tolist() == [[1, 1]]


def test_a_seed_for_each_episode_makes_no_runs(given_as):
    n = np.arange(40)
    table = pd.DataFrame({"level": n // 10, "episode": n % 10, "seed": n, "total_reward": n})
    whole = nbviz.compare(given_as(table.assign(global_episode=n))).table
    assert whole[["runs", "final"]].values.tolist() == [[1, 39]]
    with pytest.raises(LogError, match="a curve for each value of 'level'"):
        nbviz.compare(given_as(table))
    assert nbviz.compare(given_as(table), x="rows").table.final.tolist() == [39]
    swept = table.rename(columns={"level": "lr"}).assign(seed=n % 10)
    assert nbviz.compare(given_as(swept)).table.final.tolist() == [9, 19, 29, 39]


@pytest.mark.parametrize("column", [{"env_id": [0, 1] * 4}, {"alpha": [9, 7, 8, 7, 5, 6, 5, 4]}])
def test_a_workers_number_or_a_measured_rate_makes_no_runs(given_as, column):
    table = pd.DataFrame({"global_step": [5, 9, 9, 20, 31, 40, 40, 55], "return": 1} | column)
    assert nbviz.compare(given_as(table)).table.runs.tolist() == [1]


def test_final_scores_need_not_be_of_the_same_step(given_as):
    table = pd.DataFrame({"seed": [0, 1, 2], "total_steps": [1000, 1008, 1024], "score": Y})
    assert nbviz.compare(given_as(table)).table[["runs", "final"]].values.tolist() == [[3, 2.5]]


def test_a_numbered_trial_may_be_an_episode_or_a_run(given_as):
    source = given_as(pd.DataFrame({"trial": [1, 2, 3], "score": Y}))
    with pytest.raises(LogError, match=r"run='trial'.*run=\[\]"):
        nbviz.compare(source)
    assert nbviz.compare(source, run=[]).table.final.item() == 3.5
    assert nbviz.compare(source, run="trial").table.final.item() == 2.5


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    lengths=st.lists(st.lists(st.integers(1, 9), min_size=3, max_size=6), min_size=4, max_size=4),
    key=st.sampled_from(["algo", "env", "lr", "variant"]),
    order=st.sampled_from([[], ["episode"], ["global_step"], ["seed"]]),
    columns=st.permutations(range(5)),
)
@pytest.mark.filterwarnings("ignore:.*\\n.*may continue one of them")
def test_a_tidy_table_gives_back_its_runs(tmp_path_factory, lengths, key, order, columns):
    values = [0.1, 0.2] if key == "lr" else ["a", "b"]
    wanted = {}
    for (value, seed), own in zip(product(values, (1, 2)), lengths, strict=True):
        wanted[value, seed] = np.cumsum(own).tolist(), [len(wanted) + 0.5] * len(own)
    table = pd.DataFrame(
        {key: value, "seed": seed, "episode": episode, "global_step": step, "reward": reward}
        for (value, seed), run in wanted.items()
        for episode, (step, reward) in enumerate(zip(*run, strict=True))
    )
    table = table.sort_values(order, kind="stable").iloc[:, columns]
    table.to_csv(path := tmp_path_factory.getbasetemp() / "tidy.csv")
    for found in (members(table), members(path)):
        assert {(h.config[key], h.config["seed"]): curve(h)[1:] for h in found} == wanted


@pytest.mark.parametrize("setting", [["a", "b"], [0.1, 0.3]])
@pytest.mark.parametrize("first", [0, 1])
def test_a_table_of_final_scores_has_a_run_for_each_row(setting, first):
    scores = [(*row, n) for n, row in enumerate(product(setting, "xy", range(3)))][first:]
    found = members(pd.DataFrame(scores, columns=["algo", "env", "seed", "score"]))
    keys = ("algo", "env", "seed")
    assert [(*map(h.config.get, keys), *curve(h)[2]) for h in found] == scores


def test_curves_with_no_x_are_split_by_their_algorithm_but_not_by_an_unknown_count():
    rows = product("ab", (0, 1), (10, 20, 30, 40))
    table = pd.DataFrame(rows, columns=["algo", "seed", "samples"]).assign(reward=range(16))
    found = [curve(history)[2] for history in members(table)]
    assert found == np.arange(16).reshape(4, 4).tolist()


def test_load_takes_one_of_a_tables_runs_and_never_mixes_them(write):
    path = write("a.csv", "step,reward,seed\n1,1,0\n1,2,1\n")
    with pytest.raises(LogError, match=r"holds 2 runs. Choose one, as with run=\{'seed': 0\}"):
        nbviz.load(path)
    with pytest.raises(LogError, match="0 of them fit"):
        nbviz.load(path, run={"seed": 5})
    assert curve(nbviz.load(path, run={"seed": 1}))[2] == [2]
    assert curve(nbviz.load(path, run=[]))[2] == [1, 2]


def test_each_seeds_evaluations_join_its_training(tmp_path, write):
    write("train.csv", "step,reward,seed\n1,1,0\n1,2,1\n")
    write("eval.csv", "step,reward,seed\n1,8,0\n1,9,1\n")
    assert curve(nbviz.load(tmp_path, run={"seed": 1}), "eval_return")[2] == [9]


def test_a_historys_own_tables_read_back_as_its_curves():
    with nbviz.Run(show=False) as run:
        for x, y in zip(X, Y, strict=True):
            run.advance(100)
            run.log_episode(y, 100)
            run.log(loss=-y, kl=x)
    assert curve(*members(run.history.episodes)) == ("steps", X, Y)
    assert curve(*members(run.history.metrics, metric="kl"), "kl") == ("steps", X, X)


def test_a_long_table_may_have_many_tags_and_phases(write, clean):
    lines = [
        f"{x},{phase},t{k},{k + x}\n" for x in X for k in range(60) for phase in ("train", "val")
    ]
    history = clean(write("a.csv", "step,split,tag,value\n" + "".join(lines)))
    assert curve(history, "t59") == curve(history, "val/t59") == ("steps", X, [159, 259, 359])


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
        histories, _ = read_all(path, TableOptions())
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
