"""However a run is stopped, it ends in one piece, and its weights are kept."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support.envs import Countdown
from support.figures import Spy
from support.folders import Counter
from support.kernel import execute, printed

import nbviz
from nbviz import save
from nbviz.core import signals

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends signals")
TESTS = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def _usual_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def at(step, action):
    return lambda run: run.step == step and action()


def press():
    signal.raise_signal(signal.SIGINT)


def train(agent, folder, **options):
    options = {"total_steps": 100, "eval_episodes": 1, "show": False, **options}
    return nbviz.train(agent, directory=folder, **options)


def test_a_press_during_the_closing_save_is_held_back(tmp_path, capsys):
    class Pressed(Counter):
        def save(self, path):
            if self.seen == 27:
                press()
            super().save(path)

    with pytest.warns(UserWarning, match="interrupted at step 27 of 100"):
        run = train(Pressed(at(27, press)), tmp_path)
    assert "saving" in capsys.readouterr().err
    assert run.history.status == nbviz.load(tmp_path).status == "interrupted"
    assert save.restore(Counter(), tmp_path) == 27


def test_a_save_that_hangs_can_be_given_up_and_the_loss_is_named(tmp_path, monkeypatch):
    class Hanging(Counter):
        def save(self, path):
            while self.seen == 27:
                press()
                time.sleep(0.02)
            super().save(path)

    monkeypatch.setattr(signals, "PATIENCE", 0.1)
    with pytest.warns(UserWarning, match="step 27") as caught:
        train(Hanging(at(27, press)), tmp_path)
    assert "newest checkpoint is of step 20" in str(caught[0].message)
    with pytest.warns(UserWarning, match="back to step 20, and sets aside the 7 steps"):
        assert train(Counter(), tmp_path, resume=True).history.status == "finished"


def test_a_press_while_a_finished_run_closes_is_raised_afterwards(tmp_path):
    class Pressed(nbviz.Callback):
        def on_train_end(self, context):
            press()

    with pytest.raises(KeyboardInterrupt), nbviz.Run([Pressed()], directory=tmp_path, show=False):
        pass
    assert nbviz.load(tmp_path).status == "finished"


def test_a_loop_that_catches_an_interrupt_still_gets_the_next():
    with pytest.raises(KeyboardInterrupt), nbviz.Run(show=False) as run:
        with pytest.raises(KeyboardInterrupt):
            press()
        press()
        run.advance()
    assert run.step == 1


def test_an_interrupt_in_a_finaliser_during_a_draw_is_not_swallowed():
    class Garbage:
        def __del__(self):
            press()

    class Littering(Spy):
        def draw(self, axes, context):
            if context.train.step == 1:
                Garbage()

    plots = [Littering(nbviz.PlotType.TRAIN_EPISODE)]
    with pytest.raises(KeyboardInterrupt), nbviz.Run(plots, show=False) as run:
        run.log_episode(1, 1)
        run.refresh()
        run.advance()
    assert (run.step, run.history.status) == (1, "interrupted")


def test_a_users_own_handler_of_sigterm_decides_and_system_exit_saves(tmp_path):
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
    try:
        with pytest.raises(SystemExit, match="7"):
            train(Counter(at(27, lambda: signal.raise_signal(signal.SIGTERM))), tmp_path)
    finally:
        signal.signal(signal.SIGTERM, before)
    assert save.restore(Counter(), tmp_path) == 27


def test_a_handler_that_outlives_a_run_calls_on_the_one_from_before_it():
    calls = []

    def later(*arguments):
        calls.append("later")
        found(*arguments)

    before = signal.signal(signal.SIGTERM, lambda *_: calls.append("earlier"))
    try:
        with nbviz.Run(show=False):
            found = signal.signal(signal.SIGTERM, later)
        signal.raise_signal(signal.SIGTERM)
        with nbviz.Run(show=False):
            signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, before)
    assert calls == ["later", "earlier"] * 2


def test_an_error_is_kept_as_the_status_and_a_live_run_is_running(tmp_path):
    with pytest.raises(ZeroDivisionError), nbviz.Run(directory=tmp_path, show=False) as run:
        assert run.history.status == nbviz.load(tmp_path).status == "running"
        print(1 / run.step)
    assert run.history.status == nbviz.load(tmp_path).status == "failed"


def test_a_run_on_another_thread_leaves_signals_alone(tmp_path):
    thread = threading.Thread(target=train, args=(Counter(), tmp_path))
    thread.start()
    thread.join()
    assert save.restore(Counter(), tmp_path) == 100


SIGNALLER = """
import multiprocessing, os, signal, sys, time, warnings
import nbviz
from support.folders import Counter

warnings.simplefilter("ignore")
signal.signal(signal.SIGINT, signal.default_int_handler)
reached = multiprocessing.RawValue("q")

class Slow(Counter):
    def save(self, path):
        time.sleep(0.02)
        super().save(path)

def after_step(run):
    reached.value = run.step
    time.sleep(0.001)

for line in sys.stdin:
    reached.value = 0
    if (pid := os.fork()) == 0:
        try:
            nbviz.train(
                Slow(after_step), total_steps=10**9, eval_every_steps=20, eval_episodes=1,
                show=False, directory=sys.argv[1], resume=True,
            )
        finally:
            os._exit(0)
    while not reached.value:
        time.sleep(0.001)
    for pause, name in zip(*[iter(line.split())] * 2):
        time.sleep(float(pause))
        os.kill(pid, getattr(signal, name))
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), reached.value, flush=True)
"""


def test_signals_at_random_moments_lose_no_step_that_could_be_saved(tmp_path):
    folder, chance = tmp_path / "run", random.Random(0)
    kinds = [["SIGINT"], ["SIGINT"] * 2, ["SIGTERM"], ["SIGINT", "SIGTERM"], ["SIGKILL"]] * 8
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SIGNALLER, folder], cwd=TESTS, **pipes) as sender:
        for names in kinds:
            pauses = (chance.uniform(0, 0.08), chance.uniform(0, 0.02))
            words = (word for pair in zip(pauses, names, strict=False) for word in pair)
            print(*words, file=sender.stdin, flush=True)
            code, reached = map(int, sender.stdout.readline().split())
            history, step = nbviz.load(folder), save.restore(agent := Counter(), folder)
            if names == ["SIGKILL"]:
                assert (code, history.status) == (-9, "failed")
                assert step >= reached - 20
            else:
                assert code == (-15 if "SIGTERM" in names else 0)
                assert history.status == "interrupted"
                assert step - reached in (0, 1)  # The signal may come between a step and its note.
            assert agent.seen >= step


def test_one_press_ends_a_loop_of_seeds_in_a_cell_and_the_next_cell_trains(tmp_path):
    loop = f"""
import signal, sys, nbviz
sys.path.insert(0, {str(TESTS)!r})
from support.folders import Counter
options, runs = {{"total_steps": 20, "eval_episodes": 0, "show": False}}, []
try:
    for seed in range(3):
        agent = Counter(lambda run: seed == 1 and signal.raise_signal(signal.SIGINT))
        runs.append(nbviz.train(agent, **options))
except KeyboardInterrupt:
    print(*(run.history.status for run in runs))
"""
    left_open = "run = nbviz.Run().start(); run.log_episode(3, 1); run.advance(1234)"
    again = "print(nbviz.train(Counter(), **options).history.status)"
    first, second, third = execute(loop, again, left_open, folder=tmp_path).cells
    assert printed(first).split() == ["finished", "interrupted"]
    assert "interrupted at step 1 of 20" in printed(first, "stderr")
    assert printed(second).split() == ["finished"]
    assert "1,234 steps" in str(third.outputs)


def test_start_and_finish_do_what_with_does(tmp_path):
    evaluator = nbviz.Evaluator(lambda _: 0, Countdown, episodes=1)
    run = nbviz.Run(evaluator=evaluator, directory=tmp_path, show=False)
    with pytest.raises(RuntimeError, match=r"run\.start"):
        run.finish()
    assert run.start() is run
    run.advance(5)
    run.finish()
    run.finish()
    history = nbviz.load(tmp_path)
    assert (history.status, history.evaluations.step.tolist()) == ("finished", [0, 5])


def test_a_run_that_is_left_open_makes_way_for_a_new_one_in_its_folder(tmp_path):
    first = nbviz.Run(directory=tmp_path, show=False).start()
    first.log(loss=1)
    with nbviz.Run(directory=tmp_path, resume=True, show=False) as second:
        second.log(loss=2)
        with pytest.raises(RuntimeError, match="Another run is writing"):
            nbviz.Run(directory=tmp_path, resume=True, show=False).start()
    assert first.history.status == "finished"
    assert nbviz.load(tmp_path).metrics.value.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("last", "code", "status"),
    [("", 0, "finished"), ("1 / 0", 1, "failed"), ("signal.raise_signal(15)", -15, "interrupted")],
)
def test_a_run_that_is_left_open_is_finished_at_exit(last, code, status, tmp_path):
    job = f"import nbviz, signal; nbviz.Run(directory='.').start().log(loss=1); {last}"
    ended = subprocess.run([sys.executable, "-c", job], cwd=tmp_path, capture_output=True)
    history = nbviz.load(tmp_path)
    assert (ended.returncode, history.status, len(history.metrics)) == (code, status, 1)
