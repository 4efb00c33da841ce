import pytest
from support.maps import Map

import nbviz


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
