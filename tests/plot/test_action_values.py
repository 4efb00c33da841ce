"""The live bars of a decision."""

import numpy as np
import pytest
from support.figures import bar_heights, titles, words
from support.stamp import Stamp, cycling

import nbviz
from nbviz import PlotType, plot
from nbviz.dashboard.settings import Observer


class Look(Observer):
    """Notes what the figure shows at the start and after each played step."""

    def _listener_for(self, dashboard):
        self.seen = []

        def look(event):
            if event is PlotType.PLAY_STEP:
                self.figure = dashboard.figure()
                self.seen.append(list(map(bar_heights, self.figure.axes[0].collections)))

        return look


def look_at(policy, **options):
    look = Look()
    nbviz.play(policy, Stamp(3), seed=0, fps=500, callbacks=[plot.ActionValues(), look], **options)
    return look


def test_the_bars_belong_to_the_frame_and_the_chosen_one_stands_apart():
    look = look_at(cycling, action_names=["$a$", "hop", "skip"])
    assert look.seen[:3] == [[[1.5, 0.25], [0]], [[1, 0.25], [1.5]], [[2, 1.5], [0.25]]]
    assert titles(look.figure) == ["Q-values"]
    assert all(name in words(look.figure) for name in ("$a$", "hop", "skip", "chosen action"))


def test_each_kind_of_number_gets_a_panel_under_its_own_name():
    decision = nbviz.Decision(0, probabilities=[0.5, 0.5, 0], scores=[1, 2, -np.inf])
    assert titles(look_at(lambda _: decision).figure) == ["Action probabilities", "Scores"]


def test_a_bare_action_gets_a_sentence():
    assert "nbviz.Decision(action" in words(look_at(lambda _: 0).figure)


def test_in_training_it_shows_the_last_evaluations_last_decision():
    bars = plot.ActionValues(plot_type=PlotType.TRAIN_EVAL)
    evaluator = nbviz.Evaluator(cycling, Stamp(5), episodes=1)
    with nbviz.Run([bars], evaluator=evaluator, show=False) as run:
        pass
    assert bar_heights(run.figure.axes[0].collections[0]) == pytest.approx([4, 0.25])
