"""nbviz's share of a GRPO training: ``python -m benchmarks.trainer [STEPS]``. Target: under 1%.

Method: SmolLM2-135M-Instruct, which is downloaded once, trains on sums on the CPU in a real kernel,
shown and with a folder. Each step has 8 completions of up to 20 tokens. Two trainings differ by
more than the effect, so nbviz's calls are timed directly: the wall time of all that it does on the
training's thread, plus the CPU time of its writer's thread. The start and the last picture do not
grow with the training, and are given apart. With 20 steps it takes about two minutes.
"""

import re
import sys
import tempfile
import time

from benchmarks.kernel import Stopwatch, printed_by

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def correct(completions, answer, **_):
    numbers = [re.findall(r"\d+", messages[0]["content"]) for messages in completions]
    return [float(found[-1:] == [right]) for found, right in zip(numbers, answer, strict=True)]


def brief(completion_ids, **_):
    return [1 - len(ids) / 20 for ids in completion_ids]


def make_trainer(folder, steps):
    from datasets import Dataset
    from transformers import PrinterCallback
    from trl import GRPOConfig, GRPOTrainer

    sums = [
        {"prompt": [{"role": "user", "content": f"What is {a} + {b}?"}], "answer": str(a + b)}
        for a in range(2, 10)
        for b in range(2, 10)
    ]
    quiet = {"report_to": "none", "save_strategy": "no", "disable_tqdm": True}
    sizes = {"max_steps": steps, "num_generations": 4, "max_completion_length": 20}
    settings = GRPOConfig(folder, logging_steps=1, use_cpu=True, bf16=False, **quiet, **sizes)
    trainer = GRPOTrainer(MODEL, [correct, brief], settings, Dataset.from_list(sums))
    trainer.remove_callback(PrinterCallback)
    return trainer


def measure(steps):
    from nbviz.integrations.transformers import batches, watch
    from nbviz.integrations.transformers.callback import Watcher
    from nbviz.run.writer import RunWriter

    hooks = Watcher, "on_substep_end", "on_step_end", "on_log", "on_save"
    each_step = Stopwatch(hooks, (batches, "_groups"), clock=time.perf_counter)
    once = Stopwatch((Watcher, "on_train_begin", "on_train_end"), clock=time.perf_counter)
    writing = Stopwatch((RunWriter, "_write"))
    with tempfile.TemporaryDirectory() as folder:
        trainer = make_trainer(folder, steps)
        run = watch(trainer)
        start = time.perf_counter()
        trainer.train()
        seconds = time.perf_counter() - start
        count = len(run.history.completions)
    ongoing = each_step.seconds + writing.seconds
    print(
        f"{steps} steps and {count} completions in {seconds:.0f} s\n"
        f"as it trains: {1000 * ongoing / steps:.1f} ms a step, {ongoing / seconds:.2%}, of which "
        f"the writer's thread has {writing.seconds / seconds:.2%}\n"
        f"with the start and the last picture, which take {once.seconds:.2f} s: "
        f"{(ongoing + once.seconds) / seconds:.2%}"
    )


if __name__ == "__main__":
    steps = int(sys.argv[1]) if sys.argv[1:] else 20
    print(printed_by(f"import benchmarks.trainer\nbenchmarks.trainer.measure({steps})"), end="")
