"""What 100,000 completions cost: ``python -m benchmarks.completions``.

Each step logs 8 groups of 8 chat completions of about 1,000 characters, with two reward functions,
to a run with a folder. Time is the CPU time of the whole process, so the writer's thread counts,
less that of making the batches. Memory is what tracemalloc finds in a second run. The cell is that
of a third, in a real kernel, as a notebook would save it. Its traffic is every message of the
kernel but the last view.
"""

import gc
import json
import random
import tempfile
import time
import tracemalloc
from pathlib import Path

import nbformat
from nbclient import NotebookClient

import nbviz

GROUPS, SIZE = 8, 8
COMPLETIONS = 100_000
STEPS = -(-COMPLETIONS // (GROUPS * SIZE))
WORDS = [f"word{number}" for number in range(1_000)]
CELL = """
import nbviz
from benchmarks.completions import STEPS, batch
with nbviz.Run(directory={folder!r}) as run:
    for step in range(STEPS):
        run.log_completions(**batch(step))
"""


def batch(step):
    rng = random.Random(step)
    questions = [f"Question {rng.randrange(500)} of the set" for _ in range(GROUPS)]
    prompts = [[{"role": "user", "content": text}] for text in questions for _ in range(SIZE)]
    texts = [" ".join(rng.choices(WORDS, k=rng.randrange(50, 200))) for _ in prompts]
    return {
        "prompts": prompts,
        "completions": [[{"role": "assistant", "content": text}] for text in texts],
        "rewards": {name: [rng.randrange(2) for _ in prompts] for name in ("right", "tidy")},
        "advantages": [rng.gauss(0, 1) for _ in prompts],
    }


def seconds_of(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def train(folder, after_step=lambda step: None):
    with nbviz.Run(directory=folder, show=False) as run:
        for step in range(STEPS):
            run.log_completions(**batch(step))
            after_step(step)


def measure_time(folder):
    making, _ = seconds_of(lambda: all(map(batch, range(STEPS))))
    logging, _ = seconds_of(lambda: train(folder))
    print(f"A batch of {GROUPS * SIZE}: {(logging - making) / STEPS * 1e3:.1f} ms")
    loading, table = seconds_of(lambda: nbviz.load(folder).completions)
    size = sum(path.stat().st_size for path in (folder / "completions").iterdir())
    print(f"The folder: {len(table):,} completions in {size / 1e6:.0f} MB, read in {loading:.1f} s")


def measure_memory(folder):
    def note(step):
        if step + 1 in (STEPS // 10, STEPS // 2, STEPS):
            time.sleep(1)  # For the writer to empty its queue.
            gc.collect()
            held = tracemalloc.get_traced_memory()[0] / 1e6
            print(f"Memory after {(step + 1) * GROUPS * SIZE:,}: {held:.1f} MB")

    tracemalloc.start()
    train(folder, note)
    print(f"Memory at its peak: {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB")
    tracemalloc.stop()


class CountingClient(NotebookClient):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.messages = []

    def process_message(self, message, cell, cell_index):
        self.messages.append((time.monotonic(), len(json.dumps(message, default=str))))
        return super().process_message(message, cell, cell_index)


def measure_cell(folder):
    cell = nbformat.v4.new_code_cell(CELL.format(folder=str(folder)))
    resources = {"metadata": {"path": str(Path(__file__).parents[1])}}
    client = CountingClient(nbformat.v4.new_notebook(cells=[cell]), resources=resources)
    saved = nbformat.writes(client.execute())
    times, sizes = zip(*client.messages, strict=True)
    seconds, sent = times[-1] - times[0], sum(sizes) - max(sizes)
    print(f"The saved cell: {len(saved) / 1e6:.2f} MB, with {saved.count('of_step'):,} groups")
    print(f"Sent while it trained: {sent / 1e6:.2f} MB in {seconds:.0f} s")


if __name__ == "__main__":
    for measure in (measure_time, measure_memory, measure_cell):
        with tempfile.TemporaryDirectory() as home:
            measure(Path(home) / "run")
