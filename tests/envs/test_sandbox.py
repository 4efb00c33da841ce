"""nbviz's copies of an env leave the user's files, figures and windows alone."""

import builtins
import csv
import logging
import logging.handlers
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import cv2
import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch
from support.evaluating import Fixed
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import nbviz
from nbviz.display import video


class Short(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(9), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return 0, {}

    def step(self, action):
        self.t += 1
        return self.t, 1.0, self.t == 2, False, {}


def evaluated(env, episodes=2):
    with nbviz.Run(evaluator=nbviz.Evaluator(lambda _: 0, episodes=episodes), show=False) as run:
        run.watch(env)
    return run


def append():
    with Path("result").open("a") as file:
        file.write("more")
    assert Path("result").read_text().startswith("the training's")
    assert Path("result").read_text().endswith("more")


def atomically():
    Path("draft").write_text("new")
    Path("draft").replace("result")
    assert Path("result").read_text() == "new"


def in_a_new_folder():
    Path("results/today").mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"a": [1]}).to_csv("results/today/a.csv")


def through_a_temporary_file():
    with tempfile.NamedTemporaryFile("w") as file:
        Path(file.name).write_text("model")
        assert subprocess.check_output(["cat", file.name]) == b"model"


WRITES = {
    "open": lambda: open("result", "w").close(),  # noqa: PTH123
    "os.open": lambda: os.close(os.open("result", os.O_WRONLY | os.O_TRUNC)),
    "savetxt": lambda: np.savetxt("result", [1]),
    "save": lambda: np.save("new", [1]),
    "pandas": lambda: pd.DataFrame({"a": [1]}).to_csv("result"),
    "savefig": lambda: plt.figure(figsize=(1, 1)).savefig("new.png"),
    "unlink": lambda: Path("result").unlink(missing_ok=True),
    "copy": lambda: shutil.copy("result", "new"),
    "rmtree": lambda: shutil.rmtree("kept"),
    "mkdir": lambda: Path("kept").mkdir(),
    "torch": lambda: torch.save(torch.ones(1), "result"),
    "cv2": lambda: cv2.imwrite("new.png", np.zeros((2, 2), np.uint8)),
    "sqlite": lambda: sqlite3.connect("new").execute("CREATE TABLE IF NOT EXISTS t(a)"),
}
WRITES |= {way.__name__: way for way in (append, atomically, in_a_new_folder)}
WRITES["temporary"] = through_a_temporary_file


@pytest.mark.parametrize("way", WRITES)
def test_no_way_of_writing_reaches_the_users_files(way, tmp_path, monkeypatch):
    class Writing(Short):
        def step(self, action):
            WRITES[way]()
            return super().step(action)

    monkeypatch.chdir(tmp_path)
    Path("result").write_text("the training's")
    Path("kept").mkdir(), Path("kept/old").touch()
    real = builtins.open
    run = evaluated(Writing())
    nbviz.diagnose(run) if way == "open" else None
    assert run.history.evaluations.return_mean.tolist() == [2]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["kept", "old", "result"]
    assert (Path("result").read_text(), builtins.open) == ("the training's", real)


def test_a_file_that_is_held_open_gets_no_lines(tmp_path):
    class Logging(Short):
        def __init__(self):
            self.own = (tmp_path / "own").open("w", buffering=1)

        def step(self, action):
            print("step", file=self.own), print("step", file=shared), logger.warning("step")
            return super().step(action)

    logger, handler = logging.Logger("env"), logging.FileHandler(tmp_path / "logged")
    logger.addHandler(handler)
    with (tmp_path / "shared").open("w") as shared:
        (env := Logging()).reset(), env.step(0)
        evaluated(env)
    handler.close(), env.own.close()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["step\n"] * 3


def test_nor_does_a_file_that_is_held_by_a_writer_or_a_handler(tmp_path):
    class Logging(Short):
        def step(self, action):
            rows.writerow([1]), records.writerow({"a": 2}), write("3\n"), logger.warning("4")
            return super().step(action)

    logger = logging.Logger("env")
    rotating = logging.handlers.RotatingFileHandler(tmp_path / "log", maxBytes=3, backupCount=1)
    with (tmp_path / "table").open("a+") as file:
        rows, records, write = csv.writer(file), csv.DictWriter(file, ["a"]), file.write
        logger.addHandler(logging.StreamHandler(file)), logger.addHandler(rotating)
        evaluated(env := Logging())
        env.reset(), env.step(0)
    rotating.close()
    found = {path.name: path.read_text().split() for path in tmp_path.iterdir()}
    assert found == {"table": ["1", "2", "3", "4"], "log": ["4"]}


def test_an_env_that_logs_as_it_steps_logs_the_training_alone(tmp_path):
    class Logging(Short):
        def step(self, action):
            writer.add_scalar("written", 1, 1), writer.run.log(logged=1)
            return super().step(action)

    evaluator = nbviz.Evaluator(lambda _: 0)
    with nbviz.SummaryWriter(tmp_path, evaluator=evaluator, show=False) as writer:
        (env := writer.run.watch(Logging())).reset(), env.step(0)
    assert writer.run.history.metrics.name.tolist() == ["written", "logged"]
    assert len(EventAccumulator(str(tmp_path)).Reload().Scalars("written")) == 1


@pytest.mark.parametrize("journal", ["delete", "wal"])
@pytest.mark.parametrize("is_held", [False, True])
def test_a_copy_reads_a_database_and_writes_to_its_own(journal, is_held, tmp_path):
    class Trading(Short):
        def step(self, action):
            with held if is_held else sqlite3.connect(tmp_path / "db") as connection:
                connection.execute("INSERT INTO trades VALUES (1)")
                [(total,)] = connection.execute("SELECT sum(amount) FROM trades")
            observation, _, *rest = super().step(action)
            return observation, total, *rest

    held = sqlite3.connect(tmp_path / "db")
    held.executescript(f"PRAGMA journal_mode={journal}; CREATE TABLE trades AS SELECT 10 amount")
    assert evaluated(Trading(), 1).history.evaluations.return_mean.tolist() == [11 + 12]
    assert held.execute("SELECT * FROM trades").fetchall() == [(10,)]
    held.close()


def test_a_copy_draws_on_its_own_copy_of_a_global_figure():
    class Plotting(Short):
        def step(self, action):
            axes.plot([action])
            return super().step(action)

    figure, axes = plt.subplots(figsize=(1, 1))
    evaluated(Plotting())
    assert (len(axes.lines), plt.gcf()) == (0, figure)
    plt.close(figure)


def test_hooks_and_other_threads_write_as_ever_meanwhile(tmp_path):
    class Waiting(Short):
        def step(self, action):
            (thread := threading.Thread(target=(tmp_path / "thread").touch)).start(), thread.join()
            return super().step(action)

    class Noting(nbviz.Callback):
        def on_play_step_end(self, context, action, step_result):
            (tmp_path / "hook").touch()

    with nbviz.Run([Noting()], evaluator=nbviz.Evaluator(lambda _: 0), show=False) as run:
        run.watch(Waiting())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["hook", "thread"]


def test_an_env_that_the_user_names_for_evaluation_writes_its_files(tmp_path):
    class Reporting(Short):
        def step(self, action):
            (tmp_path / "report").write_text("evaluated")
            return super().step(action)

    nbviz.Evaluator(lambda _: 0, Reporting, episodes=1).evaluate()
    assert (tmp_path / "report").read_text() == "evaluated"


class Charted(Short):
    def __init__(self, name):
        self.figure = plt.figure(name, figsize=(0.4, 0.4))

    def render(self):
        plt.gcf().set_facecolor(str(self.t / 2))
        plt.show()
        return self.figure


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_copy_draws_on_its_own_pyplot_figure_and_a_figure_is_a_frame():
    plt.close("all")
    env, mine = Charted("env"), plt.figure("mine")
    [episode] = nbviz.replay(evaluated(env, 1)).episodes
    assert (episode.clip.frames, video.first_frame(episode.clip.video).max() < 9) == (3, True)
    assert (plt.get_figlabels(), plt.gcf()) == (["env", "mine"], mine)
    assert env.figure.get_facecolor() == mine.get_facecolor() == (1, 1, 1, 1)
    plt.close("all")


def test_a_factory_leaves_no_figure():
    plt.close("all")
    nbviz.Evaluator(lambda _: 0, lambda: Charted("env")).evaluate()
    assert not plt.get_fignums()


def test_a_font_is_no_obstacle_whatever_the_constructor_takes():
    import pygame

    class Scored(Short):
        def __init__(self, size):
            pygame.font.init()
            self.font = pygame.font.Font(None, size)

        def render(self):
            screen = pygame.display.set_mode((32, 32))
            screen.blit(self.font.render(str(self.t), True, "white"), (0, 0))
            pygame.display.flip()
            return pygame.surfarray.array3d(screen)

    pygame.display.quit()
    assert nbviz.replay(evaluated(Scored(20), 1)).episodes[0].clip.frames == 3
    assert not pygame.display.get_init() or pygame.display.get_surface() is None


@pytest.mark.parametrize("as_factory", [False, True])
def test_play_on_a_human_env_gives_frames_and_no_window(as_factory, monkeypatch):
    import pygame

    monkeypatch.setattr(pygame.display, "set_mode", lambda *_: pytest.fail("A window opened."))
    env = gym.make("CartPole-v1", render_mode="human")
    policy = (lambda _: 0) if as_factory else (lambda _: int(env.unwrapped.state[2] > 0))
    [episode] = nbviz.play(policy, (lambda: env) if as_factory else env, seed=0).episodes
    assert episode.clip.frames == len(episode) + 1 == (12 if as_factory else 42)


def test_play_steps_the_users_own_env_though_its_render_has_no_metadata():
    class Bare(Short):
        def render(self):
            return np.full((16, 16, 3), self.t, np.uint8)

    assert (nbviz.play(lambda _: 0, env := Bare()).episodes[0].clip.frames, env.t) == (3, 2)


@pytest.mark.parametrize("place", ["attribute", "nested", "variable", "process"])
def test_an_env_that_is_connected_is_refused_before_its_first_step(place):
    class Remote(Short):
        def reset(self, **options):
            assert far is None
            return super().reset()

    env = Remote()
    with socket.socket() as link, subprocess.Popen([sys.executable, "-c", ""]) as process:
        far = link if place == "variable" else None
        env.held = {"attribute": link, "nested": {"a": [link]}, "process": process}.get(place)
        with pytest.raises(ValueError, match=r"connected.*eval_env=.*eval_episodes=0"):
            nbviz.train(Fixed(env), total_steps=4, show=False)
    assert not hasattr(env, "t")


def test_an_env_that_connects_only_when_it_is_reset_is_refused_before_it_does():
    class Remote(Short):
        def reset(self, **options):
            socket.create_connection(address).close()
            return super().reset()

    with socket.create_server(("127.0.0.1", 0)) as simulator:
        address = simulator.getsockname()
        with pytest.raises(ValueError, match=r"connected.*socket.*eval_env=.*eval_episodes=0"):
            nbviz.train(Fixed(Remote()), total_steps=4, show=False)
        simulator.setblocking(False)
        with pytest.raises(BlockingIOError):
            simulator.accept()
        assert nbviz.Evaluator(lambda _: 0, Remote, episodes=1).evaluate().returns.tolist() == [2]


def test_an_env_that_writes_a_simulators_input_is_refused_before_that_reads_an_old_one(tmp_path):
    class Solver(Short):
        def step(self, action):
            (tmp_path / "input").write_text(str(action))
            subprocess.check_output([sys.executable, "-c", ""])
            return super().step(action)

    with pytest.raises(ValueError, match=r"connected.*process.*eval_env="):
        evaluated(Solver())
