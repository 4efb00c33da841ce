"""Which panels a run gets by itself, and what they show."""

import gymnasium as gym
import numpy as np
import pytest
from support.envs import Countdown, drive
from support.figures import axes_titled, curves, keys, titles, words

import nbviz
from nbviz import plot

pytestmark = pytest.mark.filterwarnings("error:The subplot")


class Reporting(gym.Wrapper):
    """Episodes of two steps succeed. Each step has two terms and a cost."""

    def step(self, action):
        *result, _ = self.env.step(action)
        info = {"is_success": result[1] == 2, "reward_a": 1, "reward_b": -2, "cost": 5}
        return *result, info


def logged(*rows, **options):
    with nbviz.Run(show=False, **options) as run:
        for row in rows:
            run.log(row)
    return run.figure


def episodes(returns, length=10, callbacks=None, **options):
    with nbviz.Run(callbacks, show=False, **options) as run:
        run.log_episodes(returns, np.full(len(returns), length))
    return run


def test_length_is_left_out_only_where_it_repeats_the_return():
    assert titles(episodes([10, 10]).figure) == titles(episodes([-10, -9]).figure) == ["Return"]
    assert titles(episodes([10, 3]).figure) == ["Return", "Length"]


def test_success_and_reward_terms_get_panels_and_other_info_a_strip():
    evaluator = nbviz.Evaluator(lambda _: 0, Reporting(Countdown([2, 3, 3, 3])), episodes=4)
    with nbviz.Run(evaluator=evaluator, info={"cost": "sum"}, show=False) as run:
        drive(run.watch(Reporting(Countdown([2, 3, 3, 2]))), 10)
    success, terms = (axes_titled(run.figure, name) for name in ("Success rate", "Reward terms"))
    assert curves(success) == [
        [[2, 1], [5, 1 / 2], [8, 1 / 3], [10, 1 / 2]],
        [[0, 0.25], [10, 0.25]],
    ]
    assert [tick.get_text() for tick in success.get_yticklabels()] == ["0%", "50%", "100%"]
    assert keys(terms) == ["reward_a", "reward_b"]
    assert [line[-1] for line in curves(terms)] == [[10, 2.5], [10, 2.75], [10, -5], [10, -5.5]]
    assert keys(axes_titled(run.figure, "Metrics")) == ["episode/cost, mean of 20", "eval/cost"]


def test_a_count_of_successes_is_not_drawn_as_a_share():
    [axes] = logged({"episode/success": 0}, {"episode/success": 8}).axes
    assert axes.get_ylim()[1] > 4
    assert "%" not in words(axes.figure)


def test_each_agent_of_a_team_has_a_curve_beside_the_teams():
    rps = pytest.importorskip("pettingzoo.classic.rps.rps")
    with nbviz.Run(show=False) as run:
        env = run.watch(rps.parallel_env(max_cycles=3))
        env.reset()
        while env.agents:
            env.step({"player_0": 1, "player_1": 0})  # Paper beats rock.
    agents = axes_titled(run.figure, "Return by agent")
    assert (keys(agents), curves(agents)) == (["player_0", "player_1"], [[[3, 3]], [[3, -3]]])
    assert curves(axes_titled(run.figure, "Return"))[-1] == [[3, 0]]
    assert "Metrics" not in titles(run.figure)


def test_lightnings_names_for_one_quantity_share_a_strip():
    row = {"train_loss_step": 3, "train_loss_epoch": 2, "val_loss": 1, "val_loss_step": 1}
    figure = logged(row | {"epoch": 0}, row | {"epoch": 1})
    assert list(map(keys, figure.axes)) == [
        ["train_loss_step", "train_loss_epoch", "val_loss"],
        ["val_loss_step"],
    ]


def test_a_constant_is_given_in_words_where_room_is_short_and_until_it_changes():
    rows = [{"a": n, "b": n, "c": n, "lr": 3e-4} for n in range(3)]
    assert titles(figure := logged(*rows)) == ["Metrics"]
    assert "Constant: lr 3e-4" in words(figure)
    assert ["lr"] in map(keys, logged(*rows, {"lr": 0}, {"lr": 3e-4}).axes)
    assert keys(logged({"lr": 1}, {"lr": 1}).axes[0]) == ["lr"]


def test_stable_baselines3s_ppo_takes_five_panels_and_none_repeats_another():
    sb3 = pytest.importorskip("stable_baselines3")
    model = sb3.PPO("MlpPolicy", "CartPole-v1", n_steps=64, n_epochs=4, learning_rate=0.03, seed=0)
    figure = nbviz.train(model, total_steps=192, eval_episodes=0).figure
    assert titles(figure) == ["Return", "Actions", "Loss", "Loss, part 2", "Metrics"]
    assert "rollout/" not in words(figure)


def test_a_deep_model_gets_one_panel_whose_layers_can_be_told_apart():
    layers = [f"{side}.hidden_block.0.linear" for side in ("actor", "critic")] + list("012345678")
    figure = logged({f"model/{kind}/{n}": 0.5 for kind in ("grad_norm", "dormant") for n in layers})
    assert titles(figure) == ["Gradient norm (6 of 11 layers)", "Dormant units"]
    assert keys(figure.axes[0])[:2] == ["0.linear", "layer 0"]


def test_a_million_episodes_keep_their_one_spike_and_end_with_no_false_leap():
    returns = np.resize([0.0, 100.0], 10**6)
    returns[654_321] = 900
    [axes] = episodes(returns, callbacks=[plot.Returns(window=1)]).figure.axes
    assert axes.collections[0].get_paths()[0].vertices[:, 1].max() == 900
    assert axes.lines[0].get_ydata() == pytest.approx(50, abs=0.5)
    assert axes.lines[0].get_xdata()[-1] == 10**7


def test_a_baseline_lies_behind_the_curve_as_far_as_the_run_will_go():
    earlier = {"old": [episodes([level] * 20) for level in (1.0, 2.0, 6.0)]}
    run = episodes([9, 9], callbacks=[plot.Returns()], baseline=earlier, total_steps=105)
    [axes] = run.figure.axes
    *_, live, behind = axes.lines
    assert keys(axes) == ["training, mean of 20", "old (range of 3 runs)"]
    assert behind.get_zorder() < live.get_zorder()
    assert set(behind.get_ydata()) == {3}
    assert behind.get_xdata()[-1] == 105
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {1, 6}


def test_a_long_baseline_does_not_squeeze_a_run_with_no_end_in_sight():
    run = episodes([9, 9], callbacks=[plot.Returns()], baseline=episodes(np.ones(1_000)))
    assert run.figure.axes[0].get_xlim()[1] < 30


def test_media_and_a_watched_model_join_the_plots_that_were_chosen():
    import torch

    layer = torch.nn.Linear(2, 1)
    with nbviz.Run([plot.Loss()], show=False) as run:
        run.log(loss=1, other=2)
        assert titles(run.figure) == ["Loss"]
        run.log_image("sample", np.eye(4))
        run.log_histogram("weights", [1, 2, 3])
        run.log_image("sample", np.eye(4))
        run.watch_model(layer)
        layer(torch.ones(2)).backward()
        torch.optim.SGD(layer.parameters(), lr=0.1).step()
    assert titles(run.figure)[:4] == ["Loss", "sample, step 2", "weights", "Gradient norm"]


def test_a_loss_that_falls_for_ten_decades_is_whole_and_one_that_drops_out_is_marked():
    falling = np.logspace(0, -10, 50)
    [axes] = logged(*({"loss": value} for value in falling)).axes
    assert axes.get_ylim()[0] < 1e-10
    [axes] = logged(*({"loss": value} for value in [*falling, 1e-40])).axes
    assert axes.get_ylim()[0] > 1e-15
    assert "off the scale" in keys(axes)


class Chosen(Countdown):
    """An episode lasts 2 steps after action 0, and 7 after action 1, which is a success."""

    def step(self, action):
        self.lengths = [7 if action else 2]
        *result, _ = super().step(action)
        return *result, {"is_success": action == 1, "cost": 10 * action}


def test_every_panel_follows_an_evaluation_that_replaces_another_at_its_step():
    choice = [0]
    evaluator = nbviz.Evaluator(lambda _: choice[0], Chosen(), episodes=1)
    with nbviz.Run(evaluator=evaluator, info={"cost": "last"}, show=False) as run:
        run.advance(5)
        run.evaluate()
        assert curves(axes_titled(run.figure, "Success rate"))[-1][-1] == [5, 0]
        choice[0] = 1
        run.evaluate()
        figure = run.figure
        assert run.history.evaluations["step"].tolist() == [0, 5]
        for title, value in {"Return": 28, "Length": 7, "Success rate": 1, "Metrics": 10}.items():
            assert curves(axes_titled(figure, title))[-1][-1] == [5, value]
        [band] = axes_titled(figure, "Length").collections
        assert band.get_paths()[0].vertices[:, 1].max() == 7


def test_constants_give_way_to_curves_in_every_kind_of_strip():
    names = {f"{kind}{n}": (kind, n) for kind in ("loss", "m") for n in range(20)}
    rows = [{name: step * (n >= 8) for name, (_, n) in names.items()} for step in range(3)]
    figure = logged(*rows)
    drawn = {key for axes in figure.axes for key in keys(axes)}
    assert drawn == {name for name, (_, n) in names.items() if n >= 8}
    assert "Constant: m0 0, m1 0, m2 0, m3 0, and 4 more" in words(figure)
