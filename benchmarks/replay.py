"""The replay against matplotlib's ``to_jshtml`` and mediapy; its seeks; its memory.

Targets: 20 times faster and 20 times smaller than ``to_jshtml``; no slower than mediapy; a seek
shows its frame in under 30 ms; playing and saving 20,000 steps adds under 150 MB.

Method: 500 CartPole frames are rendered once, and each library turns those same arrays into the
HTML of a cell, with its defaults. nbviz's HTML also holds the player and the episode's traces.
Times are wall times: the median of five turns, and one turn of ``to_jshtml``. A seek is timed in
Chromium, from the scrubber's event until the browser reports that it has presented that frame.
Memory is the rise in a new process's peak resident size, from just after ``import nbviz``.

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
        internal(replay.episodes[0]).clip = recorder.finish()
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


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-6


def play_long():
    before = megabytes("VmRSS")
    env = gym.make("CartPole-v1", render_mode="rgb_array", max_episode_steps=LONG)
    replay = nbviz.play(balance, env, seed=0)
    assert internal(replay.episodes[0]).clip.frames == LONG + 1
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("mp4", "html"):
            replay.save(Path(folder) / f"long.{kind}")
    return megabytes("VmHWM") - before


def memory():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(f"{LONG:,} steps add {pool.apply(play_long):.0f} MB (target: under 150)")
        pool.close()
        pool.join()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (encoding, seeking, memory)}
    for name in sys.argv[1:] or parts:
        parts[name]()
