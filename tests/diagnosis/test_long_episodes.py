"""A few endless episodes take most of a training's steps, and must not be outvoted."""

import numpy as np
import pytest

from nbviz import Run, diagnose


def walked(*stretches, unfinished=0, cost=-1):
    """Each stretch is a count of episodes and their usual length. A step pays ``cost``."""
    rng = np.random.default_rng(0)
    with Run(show=False) as run:
        for count, usual in stretches:
            for length in np.ceil(usual * rng.lognormal(0, 0.5, count)).astype(int).tolist():
                run.advance(length)
                run.log_episode(cost * length, length)
        if unfinished:
            run.advance(unfinished)
    return run


LEARNING = [(3, 900), (30, 100), (500, 35)]
"""About 26,000 steps."""


@pytest.mark.parametrize(
    "stretches",
    [
        [*LEARNING, (3, 8_000)],
        [*LEARNING, (1, 9_000)],
        [*LEARNING, (1, 2_500)],
        [*LEARNING, (12, 800)],
        [*LEARNING, (2, 200_000)],
        [(200, 35), (4, 40_000)],
    ],
    ids=["half", "one episode", "last twelfth", "less than the gain", "nearly all", "no start"],
)
def test_a_fall_into_episodes_that_hardly_end_is_a_collapse(stretches):
    run = walked(*stretches)
    [finding] = diagnose(run).findings.itertuples()
    fell = run.history.episodes.step.iloc[-stretches[-1][0] - 1]
    assert finding.kind == "collapse"
    assert finding.step == pytest.approx(fell, abs=run.step / 12)


def test_an_episode_that_never_ends_is_a_collapse_only_where_long_ones_did_badly():
    [message] = diagnose(walked(*LEARNING, unfinished=20_000)).findings.message
    assert "for 20,000 steps" in message
    balancing = diagnose(walked((300, 20), (50, 200), unfinished=20_000, cost=1))
    assert balancing.findings.empty
    assert "No episode has ended since" in " ".join(repr(balancing).split())


@pytest.mark.parametrize(
    "stretches",
    [LEARNING, [(2, 30_000), (300, 35)], [*LEARNING, (2, 9_000), (500, 35)]],
    ids=["learning", "late", "recovered"],
)
def test_long_episodes_that_are_over_are_no_collapse(stretches):
    assert diagnose(walked(*stretches)).findings.empty


@pytest.mark.parametrize(("last", "is_found"), [(-40.0, False), (-900.0, True)])
def test_an_endless_episode_outweighs_the_many_before_it_against_random_actions(last, is_found):
    with Run(show=False) as run:
        for length, total in [*[(1, -30.0), (1, -40.0)] * 500, (200, last)]:
            run.advance(length)
            run.log_episode(total, length)
    found = diagnose(run, env="MountainCar-v0").findings  # Random actions get -200.
    assert ("no_better_than_random" in list(found.kind)) is is_found


@pytest.mark.parametrize(("earlier", "advice"), [(-100.0, "learning rate"), (-201.0, "for longer")])
def test_a_run_that_fell_back_to_random_is_not_told_to_train_for_longer(earlier, advice):
    with Run(show=False) as run:
        for total in [-200.0, -202.0] * 10 + [earlier, earlier + 1] * 20 + [-200.0, -202.0] * 20:
            run.advance(200)
            run.log_episode(total, 200)
    first = diagnose(run, env="MountainCar-v0").findings.iloc[0]  # Random actions get -200.
    assert first.kind == "no_better_than_random"
    assert advice in first.message
