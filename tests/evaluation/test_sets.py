import numpy as np
import pytest
from support.evaluating import Fixed
from support.figures import axes_titled, curves, keys
from support.inventory import Grower, Shop, profit, weeks

import nbviz
from nbviz import limit, log, save

SETS = {"train": weeks(2), "test": weeks(0, 1, 3)}


def train(agent=None, total_steps=150, **options):
    options = {"eval_scenarios": SETS, "eval_every_steps": 30, "show": False} | options
    return nbviz.train(agent or Grower(), total_steps=total_steps, **options)


def means(history):
    return {
        name: list(one.evaluations.return_mean) for name, one in history.evaluation_sets.items()
    }


def test_each_set_has_its_own_curve_and_success_rate():
    history = train().history
    assert means(history) == {
        "train": [profit(order, 2) for order in range(6)],
        "test": [profit(order, 0, 1, 3) for order in range(6)],
    }
    assert history.evaluations.equals(history.evaluation_sets["train"].evaluations)
    test = history.evaluation_sets["test"]
    assert test.metrics.value.tolist() == [0, 0, 1 / 3, 0, 0, 0]
    assert test.evaluation_episodes.episode.tolist() == [0, 1, 2] * 6


def test_the_dashboard_draws_each_set_and_each_baseline():
    figure = train(baseline={"two": lambda _: 2, "paper": 7}).figure
    returns, success = axes_titled(figure, "Return"), axes_titled(figure, "Success rate")
    assert keys(returns)[1:] == [
        *["train set", "test set", "paper (7)", "two, train (6)", "two, test (1.33)"]
    ]
    lines = [[y for _, y in curve] for curve in curves(returns)]
    assert [profit(order, 0, 1, 3) for order in range(6)] in lines
    assert [profit(2, 0, 1, 3)] * 2 in lines
    assert keys(success)[1:] == ["train set", "test set"]
    assert [0, 0, 1 / 3, 0, 0, 0] in [[y for _, y in curve] for curve in curves(success)]


def test_sets_may_have_envs_and_schedules_of_their_own():
    agent, heard = Grower(), []

    class Listener(nbviz.Callback):
        def on_evaluation_end(self, context, name):
            heard.append((context.train.step, name))

        def on_play_end(self, context):
            heard.append(context.evaluation.returns.mean())

    evaluators = {
        "own": nbviz.Evaluator(agent, every_steps=60, episodes=1),
        "other": nbviz.Evaluator(agent, Shop([0]), every_steps=45, episodes=1),
    }
    with nbviz.Run([Listener()], evaluator=evaluators, total_steps=100, show=False) as run:
        agent.learn(run)
    assert heard == [
        *[(0, "other"), (0, "own"), 0, (45, "other"), (60, "own"), 6],
        *[(90, "other"), (100, "other"), (100, "own"), 9],
    ]
    assert means(run.history)["other"] == [0, 3, -3, -3]


def test_a_run_with_one_evaluator_has_one_set():
    assert means(train(eval_scenarios=weeks(2), total_steps=30).history) == {"evaluation": [0, 3]}
    assert train(eval_episodes=0, total_steps=3).history.evaluation_sets == {}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"eval_env": {}}, "1 to 32"),
        ({"eval_env": {"a/b": None}}, 'no "/"'),
        ({"eval_env": {"train": None}}, "has the set 'test'"),
        ({"callbacks": [limit.TargetReturn(1, on="tset")]}, r"\['train', 'test'\]"),
        ({"callbacks": [limit.TargetReturn(1, on="eval/profit")]}, "info="),
        ({"baseline": {"rule": np.nan}}, "finite"),
        ({"baseline": {"rule": print}, "eval_episodes": 0}, "no evaluations"),
    ],
)
def test_mistakes_are_refused_before_any_step(options, cause):
    agent = Grower()
    with pytest.raises(ValueError, match=cause):
        train(agent, **options)
    assert agent.steps == 0


@pytest.mark.parametrize(
    ("on", "step"),
    [(None, 90), ("test", 30), ("eval/is_success", 60), ("test/eval/is_success", 60)],
)
def test_the_best_checkpoint_goes_by_a_set_or_a_metric(on, step, tmp_path):
    agent = Grower()
    train(agent, callbacks=[save.Best(agent, on=on)], directory=tmp_path)
    assert save.restore(agent, tmp_path, name="best") == agent.steps == step


def test_the_best_checkpoint_goes_by_a_logged_metric(tmp_path):
    best = save.Best(lambda path: path.write_text(""), tmp_path, on="accuracy")
    with nbviz.Run([best], show=False) as run:
        for accuracy in (0.1, 0.7, 0.3, 0.7):
            run.log(accuracy=accuracy)
    assert [one.step for one in best.saved] == [1, 2]


@pytest.mark.parametrize(
    ("value", "on", "step"),
    [(6, None, 60), (1, "test", 30), (0.3, "test/is_success", 60), (1, "episode/is_success", 66)],
)
def test_a_target_goes_by_a_set_or_a_metric(value, on, step):
    run = train(callbacks=[limit.TargetReturn(value, on=on, window=2)])
    assert run.step == step
    assert {one.evaluations.step.iloc[-1] for one in run.history.evaluation_sets.values()} == {step}


def test_a_metric_that_never_came_is_reported():
    with pytest.warns(UserWarning, match="did nothing, since the run has no 'val/profit'"):
        train(callbacks=[limit.TargetReturn(1, on="val/profit")], total_steps=3)


def test_baselines_are_played_once_on_each_set(capsys):
    class Rule(Fixed):
        def reset(self):
            print("reset")

    history = train(baseline={"two": Rule(Shop(), 2), "paper": np.float32(7.5)}).history
    assert history.baselines == {"paper": 7.5, "two": profit(2, 2)}
    assert history.evaluation_sets["test"].baselines == {"two": profit(2, 0, 1, 3)}
    assert capsys.readouterr().out.count("reset") == 1 + 3
    assert train(baseline=lambda _: 1).history.baselines == {"baseline": 3}


def test_a_baseline_leaves_the_training_and_its_scores_as_they_are():
    def trained(**options):
        agent = nbviz.agents.QLearning("FrozenLake-v1", seed=0)
        return nbviz.train(agent, total_steps=500, show=False, **options).history

    env = nbviz.agents.QLearning("FrozenLake-v1").env
    with_one, without = trained(baseline={"random": lambda _: env.action_space.sample()}), trained()
    for table in ("episodes", "evaluations"):
        ours, theirs = (getattr(one, table).drop(columns="time") for one in (with_one, without))
        assert ours.equals(theirs)


def test_compare_and_replay_take_a_set():
    history = train().history
    table = nbviz.compare(history.evaluation_sets, smooth=None).table
    assert table.best.tolist() == [profit(3, 2), profit(1, 0, 1, 3)]
    assert nbviz.compare(history, metric="test/eval_return", smooth=None).table.best.item() == (
        profit(1, 0, 1, 3)
    )
    test = history.evaluation_sets["test"]
    episodes = nbviz.replay(test, episodes=test.evaluation_episodes.query("step == 60")).episodes
    assert [(one.episode_return, one.clip.frames) for one in episodes] == [(0, 4), (6, 4), (-2, 4)]


def test_the_table_of_evaluations_has_a_column_for_each_further_set(capsys):
    train(callbacks=[log.Evaluations()], total_steps=30)
    *_, header, _, last = capsys.readouterr().out.splitlines()
    assert (header.split()[-1], float(last.split()[-1])) == ("test", pytest.approx(1.67, abs=0.01))


def test_diagnose_reports_a_held_out_set_that_falls_while_the_training_set_rises():
    sets = {"train": weeks(2), "test": weeks(0)}
    run = train(eval_scenarios=sets, total_steps=110, eval_every_steps=10)
    found = nbviz.diagnose(run).findings.set_index("kind").message
    assert "'test' was 3 at step 30, and ends at -3" in found["overfitting"]
    assert "'train' went from 3 to 9" in found["overfitting"]
    sound = train(eval_scenarios={"train": weeks(2), "test": weeks(2)}, total_steps=110)
    assert "overfitting" not in set(nbviz.diagnose(sound).findings.kind)
