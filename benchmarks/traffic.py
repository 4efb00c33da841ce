"""The bytes that a live dashboard sends: ``python -m benchmarks.traffic [MINUTES]``.

Twelve curves of 100,000 points go on growing in a real kernel, for 20 minutes by default. Each pace
has a kernel of its own, and they run at once. Every message of the kernel counts, as JSON with its
headers, the whole scenes and the renewed fallback pictures too. Only the first whole scene, which
any dashboard must send once, and the final view do not. Drawing may take any share of the time,
so that a slow machine sends as many updates as a quick one.
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from jupyter_client.manager import run_kernel

BEGIN = """
import time, numpy as np, nbviz
nbviz.dashboard.budget.SHARE = 1.0
rng, names = np.random.default_rng(0), [f"m{k}" for k in range(12)]
run = nbviz.Run().start()
run.log({name: rng.normal(size=100_000) for name in names}, step=np.arange(100_000))
run.refresh()
"""
GROW = """
began, step = time.monotonic(), 100_000
while (seconds := time.monotonic() - began) < {seconds}:
    steps = np.arange(step, 100_000 + int(seconds * {pace}))
    if len(steps):
        run.log({{name: rng.normal(size=len(steps)) for name in names}}, step=steps)
        step += len(steps)
    time.sleep(0.02)
"""
PACES = (4, 30, 300, 5_000)
"""New points a second, in each curve."""
YOUNG, OLD = 120, 600


def traffic(pace, seconds):
    """Each message's time and size, and whether it is an update of the curves."""
    messages = []

    def count(message):
        parts = {name: message[name] for name in ("header", "parent_header", "metadata", "content")}
        text = json.dumps(parts, default=str)
        messages.append((time.monotonic() - began, len(text), "edits" in text))

    with run_kernel(stderr=subprocess.DEVNULL) as client:
        client.execute_interactive(BEGIN, output_hook=lambda _: None)
        began = time.monotonic()
        reply = client.execute_interactive(
            GROW.format(seconds=seconds, pace=pace), output_hook=count
        )
    if reply["content"]["status"] != "ok":
        raise SystemExit("\n".join(reply["content"]["traceback"]))
    return messages


def rates(messages, start, end):
    within = [(size, is_update) for at, size, is_update in messages if start <= at < end]
    size, updates = (sum(column) / (end - start) for column in zip(*within, strict=True))
    return f"{start} to {end} s: {size / 1e3:.1f} kB and {updates:.1f} updates a second"


def main(minutes=20):
    seconds = minutes * 60
    spans = [(0, min(YOUNG, seconds)), (YOUNG, min(OLD, seconds)), (OLD, seconds)]
    with ThreadPoolExecutor(len(PACES)) as pool:
        results = pool.map(partial(traffic, seconds=seconds), PACES)
    for pace, messages in zip(PACES, results, strict=True):
        print(f"{pace:,} points a second")
        for start, end in spans:
            if start < end:
                print(f"  {rates(messages, start, end)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
