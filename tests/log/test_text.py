import math
import re

import gymnasium as gym
import numpy as np
import pytest
from support.envs import Countdown
from support.kernel import execute, printed

import nbviz
from nbviz import log


def fields(line):
    return [" ".join(part.split()) for part in line.split(" | ")]


def episode(run, episode_return, length):
    run.advance(length)
    run.log_episode(episode_return, length)


@pytest.fixture
def lines(capsys):
    return lambda: capsys.readouterr().out.splitlines()


def test_an_episodes_line_has_every_quantity(lines):
    with nbviz.Run([log.Episodes(window=2)], show=False) as run:
        env = run.watch(Countdown((2, 3, 4)))
        for actions in ([0, 0], [0, 1, 1], [1, 0, 1, 1]):
            env.reset()
            run.log(epsilon=1 / len(actions), loss=2.5)
            for action in actions:
                env.step(action)
    *_, last = shown = [fields(line) for line in lines()]
    assert len(shown) == 3
    steps, _, _, times = run.history.episodes.to_numpy().T
    assert last.pop(5) == f"{(steps[2] - steps[0]) / (times[2] - times[0]):,.0f} steps/s"
    assert last == [
        *("step 9", "episode 3", "length 4", "return 10.00", "mean of 2 8.00"),
        *("reward/step 2.5", "actions 0: 25%, 1: 75%", "epsilon 0.25", "loss 2.5"),
    ]


def test_continuous_actions_show_their_mean(lines):
    with nbviz.Run([log.Episodes()], show=False) as run:
        env = run.watch(gym.make("Pendulum-v1", max_episode_steps=2))
        env.reset()
        env.step(np.array([1.0])), env.step(np.array([-0.5]))
    assert fields(lines()[0])[-1] == "mean action 0.25"


def test_odd_values_and_names_keep_to_one_line(lines):
    with nbviz.Run([log.Episodes(), log.Summary(10)], show=False) as run:
        run.log({"a\nb\x1b[2J": math.nan, **{f"m{i}": i for i in range(20)}})
        run.log_episode(math.inf, 0)
    shown = lines()
    assert len(shown) == 2
    assert all(r"a\nb\x1b[2J nan" in line and line.endswith("and 9 more") for line in shown)


def test_a_summary_covers_its_own_window_only(lines):
    with nbviz.Run([log.Summary(every_steps=10)], show=False) as run:
        episode(run, 1, 4), run.log(loss=1.0)
        episode(run, 5, 6), run.log(loss=2.0)  # At step 10, the first window's last.
        run.advance(25), run.log(epsilon=0.5)
        episode(run, -3, 8)
    assert [fields(line) for line in lines()] == [
        ["step 10", "episodes 2", "return 3.00", "deviation 2.00", "length 5.00", "loss 1.5"],
        ["step 40", "epsilon 0.5"],
        ["step 43", "episodes 1", "return -3.00", "deviation 0.00", "length 8.00"],
    ]


def test_a_run_with_no_reports_prints_no_summary(lines):
    with nbviz.Run([log.Summary(10)], show=False) as run:
        run.advance(100)
    assert lines() == []


def test_evaluations_make_an_aligned_table(lines):
    evaluator = nbviz.Evaluator(lambda _: 0, Countdown((2, 4)), episodes=2, every_steps=1000)
    with nbviz.Run([log.Evaluations()], evaluator=evaluator, show=False) as run:
        run.log_episode(-10, 1), run.log_episode(-20, 1), run.advance(1)
        run.log(critic_loss=3.0, epsilon=1), run.log(critic_loss=4.0)
        run.advance(999), run.advance(1000)
    legend, _, first_header, first, header, *rows = lines()
    assert "deviation" in legend
    assert header.split() == [*first_header.split(), "critic_loss"]
    scores = ["6.50", "3.50", "3.00", "1.00"]
    assert [[row.split()[0], *row.split()[2:]] for row in (first, *rows)] == [
        ["0", *scores, "-"],
        ["1,000", *scores, "-15.00", "3.5"],
        ["2,000", *scores, "-", "-"],
    ]
    ends = {tuple(m.end() for m in re.finditer(r"\S+", line)) for line in (header, *rows)}
    assert len(ends) == 1


@pytest.mark.parametrize(
    ("make", "noun", "due"),
    [
        (log.Episodes, "episodes", 300),
        (lambda **rate: log.Summary(1, **rate), "summaries", 300),
        (log.Evaluations, "evaluations", 301),
    ],
)
def test_lines_past_the_rate_are_merged_and_counted(lines, make, noun, due):
    for rate, expected in ((1e-6, 101), (math.inf, due)):
        evaluator = nbviz.Evaluator(lambda _: 0, Countdown((1,)), episodes=1, every_steps=1)
        with nbviz.Run([make(lines_per_second=rate)], evaluator=evaluator, show=False) as run:
            for number in range(300):
                episode(run, number, 1)
        shown = [line for line in lines() if re.match(r"step +\d| +\d", line)]
        assert len(shown) == expected
        assert shown[-1].endswith(f"({due - 100} {noun} merged)") == (rate < 1)
        if rate < 1 and noun != "evaluations":
            assert "return 199.50" in fields(shown[-1])  # The mean of 100 to 299.


def test_a_resumed_run_counts_on(lines, tmp_path):
    callbacks = [log.Episodes(window=2), log.Summary(100)]
    for score in (10, 20):
        lines()
        with nbviz.Run(callbacks, directory=tmp_path, resume=True, show=False) as run:
            episode(run, score, 5)
    line, summary = map(fields, lines())
    assert line[:5] == ["step 10", "episode 2", "length 5", "return 20.00", "mean of 2 15.00"]
    assert summary[:3] == ["step 10", "episodes 1", "return 20.00"]


def test_a_fast_loop_does_not_flood_a_notebook():
    source = """
import nbviz
with nbviz.Run([nbviz.log.Episodes()]) as run:
    for _ in range(20_000):
        run.advance(1)
        run.log_episode(1.0, 1)
"""
    shown = printed(execute(source).cells[0]).splitlines()
    counts = [re.search(r"\(([\d,]+) episodes merged", line) for line in shown]
    assert sum(int(count[1].replace(",", "")) if count else 1 for count in counts) == 20_000
    assert len(shown) < 400
