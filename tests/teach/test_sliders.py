import math
from functools import partial

import ipywidgets
import pytest
from stable_baselines3 import PPO

from nbviz import agents, teach


@pytest.mark.parametrize("agent", [agents.DQN, agents.PPO, partial(PPO, "MlpPolicy")])
def test_each_default_lies_on_a_step_of_its_slider_so_that_a_browser_leaves_it(agent):
    controls = teach.Experiment(agent, "CartPole-v1", total_steps=9).controls
    assert not any(name.startswith("_") for name in controls)
    assert isinstance(controls["learning_rate"], ipywidgets.FloatLogSlider)
    for slider in (control for control in controls.values() if hasattr(control, "step")):
        place = math.log10(slider.value) if hasattr(slider, "base") else slider.value
        steps = (place - slider.min) / slider.step
        assert steps == pytest.approx(round(steps))
