"""Clips of a watched training, rendered in another process."""

import importlib
import os
import random
import signal
import socket
import subprocess
import sys
import time

import gymnasium as gym
import ipywidgets
import numpy as np
import psutil
import pytest

import nbviz
from nbviz.core.internal import internal
from nbviz.display import video
from nbviz.playback.store import store_of

PATIENCE = 150


def painter(on_render=lambda env: None):
    """A class that exists in this process alone, as one from a cell does."""

    class Painter(gym.Env):
        metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
        render_mode = "rgb_array"
        observation_space, action_space = gym.spaces.Discrete(99), gym.spaces.Discrete(99)

        def reset(self, *, seed=None, options=None):
            self.shade = self.steps = 0
            return 0, {}

        def step(self, action):
            self.shade, self.steps = action, self.steps + 1
            info = {"pid": os.getpid(), "at": time.time(), "torch": "torch" in sys.modules}
            return action, float(action), self.steps == 3, False, info

        def render(self):
            on_render(self)
            return np.full((16, 16, 3), 20 * self.shade, np.uint8)

    return Painter()


def watched(env, evaluations=3, after_each=lambda clips: clips.ready()):
    """Evaluation i always takes action i."""
    rows = [0]
    evaluator = nbviz.Evaluator(lambda _: rows[0], env, episodes=2)
    with nbviz.Run([nbviz.plot.Loss()], evaluator=evaluator, output=ipywidgets.Output()) as run:
        clips = internal(run).context.clips
        for rows[0] in range(1, evaluations):
            after_each(clips)
            run.advance(10)
            run.evaluate()
    assert clips.wait(PATIENCE)
    return run, clips


def last_shade(clip):
    return round(list(video.read(clip.video))[-1].mean() / 20)


def last_info(episode, name):
    return episode.info_columns[name][-1]


def test_each_evaluation_gets_its_own_clip_newest_first_and_replay_reuses_them():
    run, clips = watched(painter(), evaluations=5)
    assert {row: last_shade(clip) for row, clip in clips.ready().items()} == {
        i: i for i in range(5)
    }
    assert clips.caption(4) == "Episode 1 of 2 · return 12"
    episodes = nbviz.replay(run).episodes
    assert [each.clip for each in episodes] == [clips.ready()[i] for i in range(5)]
    times = [last_info(each, "at") for each in episodes[1:]]
    assert times == sorted(times, reverse=True)
    worker = psutil.Process(int(last_info(episodes[0], "pid")))
    assert worker.ppid() == os.getpid()
    assert worker.nice() > psutil.Process().nice() or psutil.Process().nice() == 19


@pytest.mark.parametrize(("plot", "shown"), [(nbviz.plot.Frame, [1, 3, 5]), (nbviz.plot.Loss, [])])
def test_the_worker_renders_the_clips_that_are_shown_and_no_others(plot, shown, tmp_path):
    log, here = tmp_path / "rendered", os.getpid()
    log.touch()

    def note(env):
        if env.steps == 3 and os.getpid() != here:
            subprocess.run(f"echo {env.shade} >> {log}", shell=True)  # Past the sandbox.

    class Seeded(gym.ObservationWrapper):
        def reset(self, *, seed=None, options=None):
            self.seed = seed
            return super().reset(seed=seed)

        def observation(self, observation):
            return self.seed

    def policy(seed):
        """The second episode falls most, so that ``replay`` would want it too."""
        return [(5, 9), (3, 0), (1, 2)][run.step // 10][seed]

    evaluator = nbviz.Evaluator(policy, Seeded(painter(note)), episodes=2)
    run = nbviz.Run([plot()], evaluator=evaluator, output=ipywidgets.Output())
    with run:
        for _ in range(2):
            run.advance(10)
            run.evaluate()
        run.refresh()
    assert store_of(internal(run.history)).wait(PATIENCE)
    time.sleep(0.5)
    assert sorted(map(int, log.read_text().split())) == shown
    assert run.history.evaluations.return_mean.tolist() == [21, 4.5, 4.5]


def test_a_widgets_click_renders_in_the_worker_and_never_seeds_this_process(monkeypatch):
    evaluator = nbviz.Evaluator(lambda _: 2, painter(), episodes=2)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        assert internal(run).context.clips is None
    replay = nbviz.replay(run)
    replay.widget()
    monkeypatch.setattr(random, "setstate", None)
    episode = replay.data.source.render(nbviz.playback.data.EpisodeKey(0, 1), lambda _: None)
    assert last_info(episode, "pid") != os.getpid()
    assert last_shade(episode.clip) == 2


def test_a_crash_of_the_worker_costs_one_clip():
    here = os.getpid()
    env = painter(lambda env: env.shade == 1 and os.getpid() != here and os._exit(1))
    failures = []
    run, clips = watched(env, after_each=lambda c: c.wait(PATIENCE) and failures.append(c.failure))
    assert sorted(clips.ready()) == [0, 2]
    assert failures == [None, "The process that renders episodes ended unexpectedly."]
    assert [last_shade(each.clip) for each in nbviz.replay(run).episodes] == [0, 1, 2]


def test_one_process_serves_env_after_env_and_sees_a_module_that_was_edited(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    shown = []
    for shade in (3, 11):
        (tmp_path / "edited.py").write_text(f"def paint(env):\n    env.shade = {shade}\n")
        monkeypatch.delitem(sys.modules, "edited", raising=False)
        env = painter(importlib.import_module("edited").paint)
        env.version = shade
        run, clips = watched(env, evaluations=1)
        pid = last_info(nbviz.replay(run).episodes[0], "pid")
        shown.append((last_shade(clips.ready()[0]), pid))
    assert shown == [(3, pid), (11, pid)]


def test_an_env_that_is_connected_to_a_simulator_is_rendered_on_demand():
    env = painter()
    with socket.socket() as connection:
        env.client = {"connection": connection}
        run, clips = watched(env)
        assert not clips.ready()
        assert "connected to another program" in clips.failure
        assert {last_info(each, "pid") for each in nbviz.replay(run).episodes} == {os.getpid()}


def test_stable_baselines3s_wrappers_do_not_bring_torch():
    wrappers = pytest.importorskip("stable_baselines3.common.atari_wrappers")
    from stable_baselines3.common.monitor import Monitor

    run, clips = watched(wrappers.ClipRewardEnv(Monitor(painter())))
    episodes = nbviz.replay(run).episodes
    assert [each.episode_return for each in episodes] == [0, 3, 6], clips.failure
    assert [last_info(each, "torch") for each in episodes] == [0, 0, 0]


SCRIPT = """
import os, time, ipywidgets, nbviz
from nbviz.core.internal import internal
with open("imports", "a") as file:
    file.write("x")
evaluator = nbviz.Evaluator(lambda _: 0, "CartPole-v1", episodes=1)
with nbviz.Run([nbviz.plot.Loss()], evaluator=evaluator, output=ipywidgets.Output()) as run:
    internal(run).context.clips.wait(150)
if not (fork := os.fork()):
    time.sleep(200)
print("fork", fork, flush=True)
time.sleep(200)
"""


@pytest.mark.skipif(os.name != "posix", reason="It forks.")
def test_the_worker_skips_the_main_module_and_ends_when_its_parent_is_killed(tmp_path):
    (tmp_path / "main.py").write_text(SCRIPT)
    command = [sys.executable, "main.py"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as parent:
        try:
            fork = int(next(line for line in parent.stdout if "fork" in line).split()[-1])
            [worker] = [one for one in psutil.Process(parent.pid).children() if one.pid != fork]
        finally:
            parent.kill()
    try:
        deadline = time.monotonic() + 30
        with pytest.raises(psutil.NoSuchProcess):
            while time.monotonic() < deadline:
                if worker.status() == psutil.STATUS_ZOMBIE:
                    raise psutil.NoSuchProcess(worker.pid)
                time.sleep(0.05)
    finally:
        os.kill(fork, signal.SIGKILL)
    assert (tmp_path / "imports").read_text() == "x"
