import shutil
import subprocess
import sys
import threading
import time

import ipywidgets
import numpy as np
import pytest
from support.charts import ChartPage
from support.figures import words
from support.kernel import execute, pictures
from support.logs import HEADER, monitor, scored

import nbviz
from nbviz.comparison import sources
from nbviz.comparison.follow import Follower
from nbviz.comparison.groups import Grouping
from nbviz.comparison.options import Options


def follower(groups, by=None):
    return Follower(Grouping(groups, by), Options(), [])


def interrupt():
    raise KeyboardInterrupt


def test_new_runs_join_and_only_changed_ones_are_read_again(tmp_path, monkeypatch):
    reads, read = [], sources.read_all
    monkeypatch.setattr(sources, "read_all", lambda p, *how: reads.append(p.name) or read(p, *how))
    watching = follower({"a": f"{tmp_path}/a-*", "b": f"{tmp_path}/b-*"})
    assert "matches nothing" in words(watching.poll().figure)

    monitor(tmp_path / "a-0", [1])
    monitor(tmp_path / "b-0", [5])
    first = watching.poll()
    assert watching.poll() is first
    monitor(tmp_path / "a-1", [3])
    assert watching.poll().table.final.tolist() == [2, 5]
    monitor(tmp_path / "a-0", [1, 7])
    assert watching.poll().table.final.tolist() == [5, 5]
    assert reads == ["a-0", "b-0", "a-1", "a-0"]
    assert watching.poll().summaries[1] is first.summaries[1]


def test_a_log_cut_at_any_byte_is_never_misread(tmp_path):
    log = monitor(tmp_path / "run", [11, 22, 33])
    whole, watching = log.read_bytes(), follower(tmp_path / "run")
    for size in range(len(whole) + 1):
        log.write_bytes(whole[:size])
        curves = watching.poll().curves
        assert set(zip(curves.step, curves.center, strict=True)) <= {(10, 11), (20, 22), (30, 33)}
    assert len(curves) == 3


def test_a_rewritten_log_keeps_its_last_state_until_it_can_be_read(tmp_path):
    log, watching = monitor(tmp_path / "run", [1, 2, 3]), follower(f"{tmp_path}/*")
    assert watching.poll().table.final.tolist() == [3]
    log.write_text("")
    assert watching.poll().table.final.tolist() == [3]
    log.write_text(f"{HEADER}9,10,1\n")
    assert watching.poll().curves.center.tolist() == [9]
    shutil.rmtree(log.parent)
    assert watching.poll().table.runs.tolist() == [0]


def test_a_half_written_config_is_forgotten_once_it_is_whole(tmp_path):
    config = monitor(tmp_path / "trial", [1]).with_name("params.json")
    config.write_text('{"lr": 0.')
    watching = follower(tmp_path, by="lr")
    assert "params.json cannot be read" in watching.poll().problems()
    config.write_text('{"lr": 0.1}')
    assert watching.poll().table.runs.to_dict() == {"lr=0.1": 1}
    assert watching.poll().problems() is None


def test_a_group_keeps_its_colour_when_an_earlier_name_appears(tmp_path):
    monitor(tmp_path / "ppo-0", [1])
    watching = follower(f"{tmp_path}/*", by="name")
    color = watching.poll().figure.axes[0].lines[0].get_color()
    monitor(tmp_path / "dqn-0", [1])
    colors = {line.get_label(): line.get_color() for line in watching.poll().figure.axes[0].lines}
    assert colors["ppo"] == color != colors["dqn"]


def test_a_run_in_memory_is_followed_too():
    with nbviz.Run(show=False) as run:
        watching = follower(run)
        assert watching.poll() is watching.poll()
        run.log_episode(4, 1)
        assert watching.poll().table.final.tolist() == [4]


def test_a_long_run_is_smoothed_anew_once_it_has_grown_by_a_pixel_and_at_the_end():
    with nbviz.Run(show=False) as run:
        run.log_episodes(np.zeros(50_000), np.ones(50_000))
        watching = follower(run)
        ends = []
        for _ in range(150):
            run.log_episodes([0], [1])
            ends.append(watching.poll(exact=False).table.steps.item())
        assert len(set(ends)) == 4
        assert max(np.arange(50_001, 50_151) - ends) <= 50
        assert watching.poll().table.steps.item() == 50_150


def test_finished_runs_are_not_waited_for(tmp_path, between_looks):
    scored([1, 2], directory=tmp_path / "run")
    assert nbviz.follow(tmp_path, show=False).table.final.tolist() == [2]
    assert between_looks.elapsed == 0


def test_an_interrupted_run_is_not_counted_as_finished(tmp_path, capsys):
    scored([1], directory=tmp_path / "a-0")
    with pytest.raises(KeyboardInterrupt), nbviz.Run(directory=tmp_path / "a-1", show=False) as run:
        run.log_episode(1, 1)
        interrupt()
    with pytest.warns(UserWarning, match="was interrupted"):
        nbviz.follow(tmp_path)
    assert "2 runs | 1 finished | 1 interrupted |" in capsys.readouterr().err


def test_seeds_that_train_in_turn_are_all_followed(tmp_path, between_looks):
    first, second = (lambda i=i: scored([i], directory=tmp_path / f"seed-{i}") for i in (0, 1))
    between_looks(first, lambda: None, second)
    assert nbviz.follow(f"{tmp_path}/*", show=False).table.runs.tolist() == [2]
    assert between_looks.elapsed == 6 + 5


def test_a_timeout_ends_with_a_last_look(tmp_path, between_looks):
    monitor(tmp_path, [1])
    between_looks(lambda: None, lambda: monitor(tmp_path, [1, 2]))
    output = ipywidgets.Output()
    assert nbviz.follow(tmp_path, timeout=3, output=output).table.final.tolist() == [2]
    assert between_looks.elapsed == 3
    assert len(output.outputs) == 1


def test_an_idle_timeout_counts_from_the_last_change(tmp_path, between_looks, capsys):
    monitor(tmp_path, [1])
    between_looks(lambda: monitor(tmp_path, [1, 2]))
    nbviz.follow(tmp_path, idle_timeout=60)
    assert between_looks.elapsed == 62
    assert capsys.readouterr().err == "Followed 1 run | 1:02 | nothing changed for 1:00\n"


def test_an_interrupt_returns_the_comparison_and_leaves_its_picture(tmp_path, between_looks):
    monitor(tmp_path / "run", [1])
    between_looks(lambda: monitor(tmp_path / "run", [1, 2]), interrupt)
    comparison = nbviz.follow(tmp_path / "run", path=tmp_path / "live.png", show=False)
    assert comparison.table.final.tolist() == [2]
    again = nbviz.compare(tmp_path / "run").save(tmp_path / "again.png")
    assert (tmp_path / "live.png").read_bytes() == again.read_bytes()


def test_what_is_still_wrong_at_the_end_is_in_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="matches nothing"):
        assert nbviz.follow(f"{tmp_path}/*", timeout=0, show=False).curves.empty


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"interval": 1}, TypeError, "no option 'interval'.*every_seconds"),
        ({"every_seconds": 0}, ValueError, "above 0"),
        ({"timeout": "1h"}, TypeError, "timeout must be a number"),
        ({"path": "live.txt"}, ValueError, "must end in"),
    ],
)
def test_mistakes_are_refused_at_once(between_looks, options, error, words):
    with pytest.raises(error, match=words):
        nbviz.follow("runs/*", show=False, **options)


WRITER = """
import sys, time, nbviz
with nbviz.Run(directory=sys.argv[1], show=False) as run:
    for episode in range(100):
        run.advance(10)
        run.log_episode(episode, 10)
        time.sleep(0.02)
"""


def test_it_follows_another_process_to_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr("nbviz.comparison.follow.GRACE_SECONDS", 0)
    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "run"]):
        found = nbviz.follow(f"{tmp_path}/*", every_seconds=0.05, timeout=120, smooth=None)
    assert found.curves.center.tolist() == list(range(100))


def test_a_killed_run_ends_the_following(tmp_path, between_looks):
    scored([1], directory=tmp_path / "run-0")
    script = WRITER.replace("time.sleep(0.02)", "print(flush=True); time.sleep(100)")
    command = [sys.executable, "-c", script, tmp_path / "run-1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        while not (tmp_path / "run-1" / "nbviz-status.json").exists():
            time.sleep(0.05)
        between_looks(lambda: (job.kill(), job.wait()))
        with pytest.warns(UserWarning, match="run-1 failed or was killed"):
            assert nbviz.follow(f"{tmp_path}/*", show=False).table.runs.tolist() == [1]


def test_in_the_background_it_takes_in_later_runs_until_it_is_stopped(tmp_path):
    scored([1], directory=tmp_path / "run-0")
    following = nbviz.follow(f"{tmp_path}/*", block=False, every_seconds=600, show=False)
    scored([3], directory=tmp_path / "run-1")
    assert following.stop().table.final.tolist() == [2]
    assert following.stop().table.runs.tolist() == [2]
    assert "nbviz-follow" not in [thread.name for thread in threading.enumerate()]


def test_an_error_in_the_background_is_shown_and_then_raised_by_stop(tmp_path, capsys):
    scored([1], directory=tmp_path / "run", config={"lr": 1})
    following = nbviz.follow(tmp_path, by="rl", block=False)
    with pytest.raises(ValueError, match="key 'rl'"):
        following.stop()
    assert "Following has stopped. No run's config" in capsys.readouterr().err


def test_in_the_background_its_cell_is_filled_in_a_notebook_that_nbclient_runs(tmp_path):
    first, _ = execute(
        "import nbviz; following = nbviz.follow('runs/*', block=False)",
        "with nbviz.Run(directory='runs/a', show=False) as run: run.log_episode(1, 1)\n"
        "last = following.stop()",
        folder=tmp_path,
    ).cells
    assert "Followed 1 run" in first.outputs[0].data["text/plain"]
    assert len(pictures(first)) == 1


def test_a_cell_keeps_exactly_one_picture(tmp_path):
    scored([1, 2], directory=tmp_path / "run")
    cells = ["import nbviz; nbviz.compare('run')", "nbviz.follow('run')", "c = nbviz.follow('run')"]
    for cell in execute(*cells, folder=tmp_path).cells:
        assert len(pictures(cell)) == 1
    assert "Followed 1 run · 1 finished" in cell.outputs[0].data["text/plain"]


@pytest.mark.browser
def test_the_charts_move_and_keep_their_zoom_in_jupyterlab_until_the_stop_button(lab, tmp_path):
    lab.open(f"import nbviz\nnbviz.follow({f'{tmp_path}/*'!r}, panels='env', every_seconds=0.1)")
    lab.start(0)
    outputs = lab.cell(0).locator(".jp-OutputArea")
    outputs.get_by_text("Following 0 runs").wait_for()
    monitor(tmp_path / "run-0", [1, 2, 3, 4])
    outputs.get_by_text("Following 1 run").wait_for()
    charts = ChartPage(lab.page)
    charts.drag("CartPole", 15, 35)
    zoom = charts.limits("CartPole", "x")
    assert zoom == pytest.approx([15, 35], abs=0.2)
    monitor(tmp_path / "run-1", [3, 4, 5, 6])
    outputs.get_by_text("Following 2 runs").wait_for()
    assert charts.limits("CartPole", "x") == zoom
    charts.hover("CartPole", 20)
    assert charts.tip("CartPole").startswith("3 ")
    lab.command("notebook:interrupt-kernel")
    lab.wait()
    outputs.get_by_text("interrupted").wait_for()
    assert "KeyboardInterrupt" not in outputs.inner_text()
    assert outputs.locator(".nbc-heading").count() == 1


@pytest.mark.browser
def test_in_the_background_its_cell_moves_while_others_run(lab, tmp_path):
    lab.open(
        f"import nbviz\nnbviz.follow({f'{tmp_path}/*'!r}, every_seconds=0.1, block=False)",
        f"with nbviz.Run(directory={f'{tmp_path}/a'!r}, show=False) as run: run.log_episode(1, 1)",
        "import threading\nprint(sum(t.name == 'nbviz-follow' for t in threading.enumerate()))",
    )
    first = lab.run(0).locator(".jp-OutputArea")
    first.get_by_text("Following 0 runs").wait_for()
    second = lab.run(1)
    first.get_by_text("Following 1 run · 1 finished").wait_for()
    assert not second.locator(".jp-OutputArea").inner_text().strip()
    lab.run(0)  # The first follower has lost its output, and gives way.
    first.get_by_text("Following 1 run").wait_for()
    assert lab.run(2).locator(".jp-OutputArea").inner_text().strip() == "1"
