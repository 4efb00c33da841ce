"""The replay against ``to_jshtml`` and mediapy; its seeks; its memory; a training's replay.

Targets: 20 times faster and 20 times smaller than ``to_jshtml``; no slower than mediapy; a seek
shows its frame in under 30 ms; playing and saving 20,000 steps adds under 150 MB;
``replay(run)`` takes under 1 s once a watched training's clips are made.

Method: 500 CartPole frames are rendered once, and each library turns those same arrays into the
HTML of a cell, with its defaults. nbviz's HTML also holds the player and the episode's traces.
Times are wall times: the median of five turns, and one turn of ``to_jshtml``. A seek is timed in
Chromium, from the scrubber's event until the browser reports that it has presented that frame.
Memory is the rise in a new process's peak resident size, from just after ``import nbviz``.

``watched`` trains with ``nbviz.train``'s defaults in a real kernel, waits until the worker process
is idle, and times ``display(replay(run))``. The worker's memory is its peak resident size. ``long``
times the replay of one stored episode, from ``replay`` to a cell's HTML, at two lengths. It plays
Pong at random without frame skipping, in an env that starts a new game when one ends.

It needs ``ffmpeg`` (for mediapy) and ``chromium`` on PATH, and Linux's ``/proc``.
Run with ``python -m benchmarks.replay``, or name parts: ``python -m benchmarks.replay seeking``.
"""

import multiprocessing
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

import nbviz
from benchmarks.kernel import printed_by
from nbviz.core.internal import internal
from nbviz.display.clips import ClipRecorder

FRAMES = 500
LONG = 20_000
FPS = 50
SEEK = """async steps => {
    const [video, scrubber] = ["video", "input"].map(tag => document.querySelector(tag));
    const times = [];
    for (const step of steps) {
        await new Promise(resolve => setTimeout(resolve, 40 + Math.random() * 17));
        const shown = new Promise(resolve => {
            const check = (_, frame) => Math.round(frame.mediaTime * FPS) === step
                ? resolve(frame.presentationTime) : video.requestVideoFrameCallback(check);
            video.requestVideoFrameCallback(check);
        });
        const start = performance.now();
        scrubber.value = step;
        scrubber.dispatchEvent(new Event("input"));
        times.push(await shown - start);
    }
    return times;
}""".replace("FPS", str(FPS))


def balance(observation):
    return int(observation @ [0.1, 0.3, 3, 1] > 0)


class Keep(nbviz.Callback):
    def __init__(self):
        self.frames = []

    def on_play_episode_begin(self, context):
        self.frames.append(context.play.frame)

    def on_play_step_end(self, context, action, step_result):
        self.frames.append(context.play.frame)


def timed(work):
    start = time.perf_counter()
    markup = work()
    return time.perf_counter() - start, len(markup.encode())


def encoding():
    import matplotlib
    import mediapy
    from matplotlib.animation import FuncAnimation
    from matplotlib.figure import Figure

    keep = Keep()
    replay = nbviz.play(balance, "CartPole-v1", seed=0, max_steps=FRAMES - 1, callbacks=[keep])
    frames = keep.frames
    assert len(frames) == FRAMES

    def ours():
        recorder = ClipRecorder(FPS)
        for frame in frames:
            recorder.record(frame.view)
        replay.episodes[0].clip = recorder.finish()
        return replay._repr_html_()

    def with_mediapy():
        return mediapy.show_video(frames, fps=FPS, return_html=True)

    def with_matplotlib():
        figure = Figure()
        image = figure.add_subplot().imshow(frames[0])
        with matplotlib.rc_context({"animation.embed_limit": 1_000}):
            return FuncAnimation(figure, image.set_data, frames, interval=1000 / FPS).to_jshtml()

    turns = [(timed(ours), timed(with_mediapy)) for _ in range(5)]
    mine, peer = np.median(turns, axis=0)
    slow = timed(with_matplotlib)
    for name, (seconds, size) in {"nbviz": mine, "mediapy": peer, "to_jshtml": slow}.items():
        print(f"{name:<10}{seconds:>8.2f} s{size / 1e3:>9,.0f} kB")
    print(f"faster than to_jshtml   {slow[0] / mine[0]:6.1f} times (target: 20 or more)")
    print(f"smaller than to_jshtml  {slow[1] / mine[1]:6.1f} times (target: 20 or more)")
    print(f"time over mediapy's     {mine[0] / peer[0]:6.2f} (target: 1 or less)")


def seeking():
    from playwright.sync_api import sync_playwright

    steps = (np.random.default_rng(0).permutation(FRAMES)[:100] + 1).tolist()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = nbviz.play(balance, "CartPole-v1", seed=0).save(Path(folder) / "replay.html")
        program = shutil.which(os.environ.get("NBVIZ_CHROMIUM", "chromium"))
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        page = browser.new_page()
        page.goto(path.as_uri())
        page.locator("[data-frame]").wait_for()
        times = page.evaluate(SEEK, steps)
    median, slow = statistics.median(times), np.percentile(times, 95)
    print(f"seek: median {median:.1f} ms, 95th percentile {slow:.1f} ms (target: under 30)")


def megabytes(field, process="self"):
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024e-6


def play_long():
    before = megabytes("VmRSS")
    env = gym.make("CartPole-v1", render_mode="rgb_array", max_episode_steps=LONG)
    replay = nbviz.play(balance, env, seed=0)
    assert replay.episodes[0].clip.frames == LONG + 1
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("mp4", "html"):
            replay.save(Path(folder) / f"long.{kind}")
    return megabytes("VmHWM") - before


def memory():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(f"{LONG:,} steps add {pool.apply(play_long):.0f} MB (target: under 150)")
        pool.close()
        pool.join()


def replay_after_training(name, env, steps):
    import psutil
    from IPython.display import display

    run = nbviz.train(getattr(nbviz.agents, name)(env, seed=3), total_steps=steps)
    ended = time.perf_counter()
    clips = internal(run).context.clips
    assert clips.wait(600)
    assert clips.failure is None, clips.failure
    late = time.perf_counter() - ended
    [worker] = psutil.Process().children()
    start = time.perf_counter()
    display(replay := nbviz.replay(run))
    seconds = time.perf_counter() - start
    episodes = replay.data.embedded.values()
    frames = sum(episode.clip.frames for episode in episodes)
    print(
        f"{name} on {env}: {seconds:.2f} s for {replay!r}, {len(replay._repr_html_()) / 1e6:.1f} MB"
        f" (target: under 1 s)\n  worker: {sum(worker.cpu_times()[:2]):.1f} s of CPU for {frames:,}"
        f" frames, {megabytes('VmHWM', worker.pid):.0f} MB; its last clip came {late:.1f} s after"
        " the training"
    )


def watched():
    for case in (("QLearning", "FrozenLake-v1", 8_000), ("PPO", "CartPole-v1", 20_000)):
        print(
            printed_by(f"from benchmarks import replay\nreplay.replay_after_training{case}"), end=""
        )


class Endless(gym.Wrapper):
    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            observation, info = self.env.reset()
        return observation, reward, False, False, info


def long_replay(steps):
    env = Endless(gym.make("ale_py:ALE/Pong-v5", frameskip=1, render_mode="rgb_array"))
    random = np.random.default_rng(0)
    evaluator = nbviz.Evaluator(lambda _: int(random.integers(6)), env, episodes=1, max_steps=steps)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        pass
    start = time.perf_counter()
    markup = (replay := nbviz.replay(run))._repr_html_()
    seconds, clip = time.perf_counter() - start, replay.episodes[0].clip
    assert (clip.frames - 1) * clip.stride >= len(replay.episodes[0]) == steps
    assert "is shrunk" not in markup
    print(
        f"{steps:>6,} steps: {seconds:.1f} s, {len(markup) / 1e6:.1f} MB, {clip.frames:,} frames "
        f"of {clip.width}×{clip.height}, one in {clip.stride}"
    )
    return seconds


def long():
    few, many = map(long_replay, (2_700, 27_000))
    print(f"ten times the steps take {many / few:.1f} times as long")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (encoding, seeking, memory, watched, long)}
    for name in sys.argv[1:] or parts:
        parts[name]()
