import numpy as np
import pytest

import nbviz
from nbviz.core.internal import internal

X = np.linspace(0, 1, 11)


def is_reported(test_means, random):
    history = nbviz.History()
    data = internal(history)
    data.set_name = "train"
    train_means = np.minimum(1.5 * X, 1) + random.normal(0, 0.05, len(X))
    data.evaluations.extend(step=100 * X, return_mean=train_means)
    data.further_set("test").evaluations.extend(step=100 * X, return_mean=test_means)
    return "overfitting" in set(nbviz.diagnose(history).findings.kind)


@pytest.mark.parametrize(
    ("shape", "low", "high"),
    [(X, 0, 1), (np.minimum(3 * X, 1), 0, 2), (np.minimum(X / 0.3, 1.3 - X), 35, 40)],
    ids=["rise", "plateau", "rise and fall"],
)
def test_only_a_fall_beyond_the_noise_is_reported(shape, low, high):
    random = np.random.default_rng(0)
    noisy = shape + random.normal(0, 0.1, (40, len(X)))
    assert low <= sum(is_reported(means, random) for means in noisy) <= high
