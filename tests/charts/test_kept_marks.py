"""A click where the mark of a training episode lies on the dot of an evaluation."""

import numpy as np
import pytest

from nbviz.charts import marks
from nbviz.charts.live import LiveView
from nbviz.charts.scene import Chart, Panel, Playable, Scene
from nbviz.core.episode import Clip
from nbviz.display import style


@pytest.mark.browser
def test_all_of_the_dot_plays_the_evaluation_and_the_rest_of_the_mark_the_episode(charts):
    frame, curve = Chart(title="Frame"), Chart(title="Return", x_label="step")
    frame.image("", None, plays=True)
    curve.series("", np.array([0, 500, 1000.0]), np.arange(3.0), style.BLUE, marker="o", plays=True)
    rows = np.array([marks.FIRST_KEPT_CLIP])
    curve.add("kept", marks.Points(np.array([502.0]), np.ones(1), rows=rows, color=style.BLUE))
    names = {0: "first", 1: "evaluation", 2: "last", marks.FIRST_KEPT_CLIP: "training"}
    clips = {row: Playable(Clip(1, 10, texts=["."]), name, row) for row, name in names.items()}
    charts.show(LiveView().set(Scene([Panel([frame]), Panel([curve])], clips=clips)))
    x, y = charts.point("Return", 500, 1)
    played = []
    for offset in (-2, 0, 2, 6):
        charts.page.mouse.click(x + offset, y)
        charts.settle()
        played.append(charts.panel("(Frame|Training)").locator(".nbc-caption").inner_text())
    assert played == ["evaluation", "evaluation", "evaluation", "training"]
