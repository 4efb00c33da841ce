import numpy as np
import pytest

import nbviz


class Map:
    """A value map's figure, read back from its artists."""

    def __init__(self, figure):
        self.figure = figure

    def part(self, gid, panel=0):
        children = self.figure.axes[panel].get_children()
        return next((child for child in children if child.get_gid() == gid), None)

    def colors(self, panel=0):
        return np.asarray(self.part("cells", panel).get_array())

    def marks(self, gid):
        x, y = self.part(gid).get_data()
        return {(int(row), int(column)) for row, column in zip(y, x, strict=True)}

    def arrows(self):
        """For each cell, the (down, right) of its arrows as they lie on the screen."""
        found, to_screen = {}, self.figure.axes[0].transData.transform
        for path in self.part("arrows").get_paths():
            column, row = np.floor(path.vertices[0]).astype(int).tolist()
            offsets = to_screen(path.vertices) - to_screen((column + 0.5, row + 0.5))
            tip = offsets[np.hypot(*offsets.T).argmax()]
            right, up = np.round(tip / np.hypot(*tip)).astype(int).tolist()
            found.setdefault((row, column), set()).add((-up, right))
        return found

    def texts(self, panel=0):
        return [text.get_text() for text in self.figure.axes[panel].texts]


@pytest.fixture
def mapped():
    """Evaluates a policy under a value map. ``during`` is given the run."""

    def draw(policy, env, values, during=lambda run: None):
        evaluator = nbviz.Evaluator(policy, env, episodes=1, max_steps=3)
        with nbviz.Run([values], evaluator=evaluator, show=False) as run:
            during(run)
        return Map(run.figure)

    draw.read = Map
    return draw
