import functools
import re

import ipywidgets
import pytest

import nbviz
from nbviz import agents, teach


def lake(**options):
    options = {"total_steps": 200, "eval_episodes": 0, **options}
    return teach.Experiment(agents.QLearning, "FrozenLake-v1", **options)


def button(panel, label):
    return next(b for b in panel.children[1].children if b.description == label)


def table(panel):
    rows = re.findall("<tr>(.*?)</tr>", panel.children[3].children[0].value)
    return [re.findall(">([^<]+)</t[dh]>", row) for row in rows]


@pytest.mark.parametrize("kind", agents.__all__)
def test_untouched_controls_train_the_agent_with_its_own_defaults(kind):
    agent, options = getattr(agents, kind), {"total_steps": 140, "eval_episodes": 0}
    panel = teach.Experiment(agent, "FrozenLake-v1", **options)
    assert {"learning_rate", "gamma", "seed"} < set(panel.controls)
    by_hand = nbviz.train(agent("FrozenLake-v1", seed=0), show=False, **options)
    assert panel.train().history.metrics.value.equals(by_hand.history.metrics.value)


def test_each_press_adds_a_curve_labelled_by_what_changed():
    panel = lake()
    for changes in [{}, {"learning_rate": 10**-0.5, "sarsa": True}, {}]:
        for name, value in changes.items():
            panel.controls[name].value = value
        button(panel, "Train").click()
    changed = "learning_rate=0.316, sarsa=True"
    assert list(panel.comparison.table.index) == ["defaults", changed, f"{changed} (2)"]
    rates = panel.runs[changed].history.metrics.query("name == 'learning_rate'").value
    assert set(rates) == {0.316}
    button(panel, "Clear curves").click()
    button(panel, "Train").click()
    assert list(panel.comparison.table.index) == list(panel.agents) == [changed]


def test_the_ends_of_two_cliff_walkers_can_be_read_from_the_axis_and_the_table():
    controls = {"sarsa": [False, True], "final_epsilon": [0.0]}
    panel = teach.Experiment(
        agents.QLearning, "CliffWalking-v1", total_steps=30_000, controls=controls, eval_episodes=0
    )
    first = panel.train()
    panel.controls["sarsa"].value = True
    second = panel.train()
    ends = [run.history.episodes.episode_return.iloc[-1] for run in (first, second)]
    assert ends[0] == -13 > ends[1]
    assert [row[:3] for row in table(panel)] == [
        ["settings", "steps", "final return"],
        ["defaults", "30,000", "−13"],
        ["sarsa=True", "30,000", f"−{-ends[1]:g}"],
    ]
    low, high = panel.comparison.scene.panels[0].charts[0].y_limits
    assert -120 < low < ends[1] < ends[0] < high < 0


@pytest.mark.filterwarnings("ignore:The training was interrupted", "ignore:This comparison")
def test_an_interrupted_run_is_marked_and_smoothed_like_the_others():
    class Impatient(nbviz.Callback):
        def on_train_episode_end(self, context):
            if stop and len(context.history.episodes) == stop:
                raise KeyboardInterrupt

    panel, stop = lake(total_steps=2_000, callbacks=[Impatient()], eval_episodes=1), 0
    whole = panel.train()
    stop = 30
    button(panel, "Train").click()
    steps = panel.runs["defaults (2)"].step
    assert [row[:2] for row in table(panel)[1:]] == [
        ["defaults", "2,000"],
        ["defaults (2)", f"{steps} (interrupted)"],
    ]
    assert table(panel)[1][-1] == f"{whole.history.evaluations.return_mean.iloc[-1]:g}"
    windows = [summary.windows for summary in panel.comparison.summaries]
    assert windows == [[max(len(run.history.episodes) // 25, 1)] for run in panel.runs.values()]
    assert [row[4] for row in table(panel)[1:]] == [str(own) for [own] in windows]


def test_a_pair_is_a_slider_and_a_list_or_dict_a_menu():
    own = ipywidgets.FloatText(0.3)
    controls = {"gamma": (0, 1), "learning_rate": (1e-3, 1), "sarsa": {"on": True, "off": False}}
    panel = lake(controls={**controls, "epsilon": [0.5, 0.7], "final_epsilon": own})
    assert {name: (type(c).__name__, c.value) for name, c in panel.controls.items()} == {
        "gamma": ("FloatSlider", 0.98),
        "learning_rate": ("FloatLogSlider", 0.2),
        "sarsa": ("Dropdown", False),
        "epsilon": ("Dropdown", 0.5),
        "final_epsilon": ("FloatText", 0.3),
        "seed": ("IntSlider", 0),
    }


def test_a_refused_setting_is_shown_as_text_and_the_panel_goes_on():
    panel = lake(controls={"gamma": [0.9, "<b>high</b>"]})
    panel.train()
    panel.controls["gamma"].index = 1
    button(panel, "Train").click()
    message = panel.children[1].children[-1]
    assert "gamma must be a number, not &#x27;&lt;b&gt;high" in message.value
    assert list(panel.runs) == ["defaults"]
    panel.controls["gamma"].index = 0
    button(panel, "Train").click()
    assert len(panel.comparison.table) == 2
    assert "must be" not in message.value


def test_a_press_during_a_training_is_ignored():
    class Impatient(nbviz.Callback):
        def on_train_begin(self, context):
            button(panel, "Train").click()
            button(panel, "Clear curves").click()

    panel = lake(callbacks=[Impatient(), nbviz.plot.Returns()])
    panel.train()
    panel.train()
    assert list(panel.runs) == ["defaults", "defaults (2)"]


def test_it_trains_stable_baselines3_models_too():
    from stable_baselines3 import A2C

    make, controls = functools.partial(A2C, "MlpPolicy"), {"gamma": (0.5, 1.0)}
    panel = teach.Experiment(
        make, "CartPole-v1", total_steps=100, controls=controls, eval_episodes=0
    )
    panel.controls["gamma"].value = 0.6
    panel.train()
    assert panel.agents["gamma=0.6"].gamma == 0.6


def test_wrong_arguments_are_named():
    with pytest.raises(TypeError, match="must be a class or a function"):
        teach.Experiment(agents.QLearning("FrozenLake-v1"), "FrozenLake-v1", total_steps=1)
    with pytest.raises(ValueError, match="takes no 'lr'"):
        lake(controls={"lr": (0, 1)})
    with pytest.raises(ValueError, match=r"Write \(low, high\)"):
        lake(controls={"gamma": (1, 0)})
    with pytest.raises(ValueError, match="ylim must be"):
        lake(ylim=(1, 0))


@pytest.mark.parametrize("make", [lake, lambda: teach.PlayYourself("FrozenLake-v1")])
def test_a_panel_hides_nothing_of_the_widget_that_it_is_built_on(make):
    panel, plain = make(), ipywidgets.VBox()
    own = {*vars(type(panel)), *vars(panel).keys() - vars(plain).keys()}
    hidden = {name for name in own if name in dir(plain) and not name.startswith("__")}
    assert not hidden - vars(type("Bare", (ipywidgets.VBox,), {})).keys()
    assert type(panel).__name__ in repr(panel)
