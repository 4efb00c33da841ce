"""What a view sends, and what a notebook keeps of it."""

import json
import re

import numpy as np

from nbviz.charts.live import LiveView
from nbviz.charts.scene import Playable, Scene, note
from nbviz.core.episode import Clip


def scene(clips, size):
    clip = Clip(frames=1, fps=10, video=bytes(size))
    return Scene([note("a", "b")], clips={row: Playable(clip, "") for row in range(clips)})


def rows_in(markup):
    news = json.loads(re.search(r'<script type="application/json"[^>]*>(.*?)</script>', markup)[1])
    return sorted(asset["row"] for asset in news["assets"].values())


def test_a_saved_view_stays_under_5_mb_with_clips_from_first_to_last():
    noise = np.random.default_rng(0).integers(256, size=(400, 400, 3), dtype=np.uint8)
    view = LiveView().set_picture(noise, 2).set(scene(33, 500_000), final=True)
    data, _ = view.bundle()
    assert 4e6 < sum(map(len, data.values())) < 5e6
    assert rows_in(data["text/html"]) == [0, 8, 16, 24, 32]
    assert "5 MB at most" in data["text/html"]


def test_a_clip_goes_once_with_the_news_and_again_with_the_whole_view():
    view = LiveView()
    assert rows_in(view.set(scene(2, 100)).update()) == [0, 1]
    assert rows_in(view.set(scene(3, 100)).update()) == [2]
    assert rows_in(view.set(scene(3, 100)).update()) == []
    assert rows_in(view.bundle()[0]["text/html"]) == [0, 1, 2]
