"""The player in a real marimo server."""

import pytest
from support.marimo_app import marimo_app
from support.stamp import Seen

CELL = "import nbviz\nfrom support.stamp import trained\nnbviz.replay(trained(), at=0)"


@pytest.mark.browser
def test_the_whole_player_shows_and_renders_what_is_clicked(page, tmp_path):
    with marimo_app(page, tmp_path, CELL):
        player = Seen(page)
        player.click_curve(500)
        player.reach(evaluation=5, step=21)
        assert player.stamp() == (21, 17)
        player.click_across(".nbviz-overlay", 1 / 3)  # The traces, at its very foot.
        assert player.stamp() == (7, 3)
