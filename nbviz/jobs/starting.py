"""Starting a job's process so that it outlives this one."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from nbviz.jobs.folder import UNDER_WAY, JobFolder
from nbviz.jobs.order import Order
from nbviz.storage import is_run_folder, requests

STARTED = b"nbviz: started"
REFUSED = b"nbviz: in use"

_INTERVAL = 0.25
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# A kernel that ends kills its descendants, and a process whose parent has gone is none of them.
_GO_BETWEEN = "import subprocess, sys; subprocess.Popen(sys.argv[1:], stdin=0, stdout=1, stderr=2)"
# Not a script, whose repository would be noted as the run's.
_JOB = (
    "import pickle, sys; sys.path[:0] = pickle.load(sys.stdin.buffer); "
    "from nbviz.jobs.process import main; main()"
)


def start(order: Order) -> bool:
    """Returns once the job holds its folder; ``False`` if another job has that."""
    job = [sys.executable, "-P", "-u", "-X", "faulthandler", "-c", _JOB, str(order.directory)]
    apart: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _GO_BETWEEN, *job],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=order.working_directory if order.working_directory.is_dir() else None,
        env=_environment(order),
        **apart,
    ) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        with suppress(OSError), process.stdin:  # If it has died, its output says why.
            pickle.dump(order.import_path, process.stdin)
            pickle.dump(order, process.stdin)
        output = b""
        for line in process.stdout:
            if line.strip().endswith((STARTED, REFUSED)):
                return STARTED in line
            output += line
    raise RuntimeError(f"The job's process could not start:\n{output.decode(errors='replace')}")


def run_to_end(order: Order) -> None:
    """An executor's task. It may be called twice, or while the job is running already."""
    folder = JobFolder(order.directory)
    if not folder.own.is_dir():
        raise FileNotFoundError(
            f"The executor's worker finds no {order.directory}. Choose a directory that all "
            "machines share, under the same path."
        )
    record = folder.record()
    has_begun = record is not None and record.token == order.token
    if not has_begun and is_left_to_do(order) and requests.read(order.directory) != "stop":
        resume = is_run_folder(order.directory) and not order.overwrite
        start(replace(order, resume=resume))
    wait_for_end(order)


def wait_for_end(order: Order) -> None:
    while JobFolder(order.directory).status() in UNDER_WAY:
        time.sleep(_INTERVAL)


def is_left_to_do(order: Order) -> bool:
    """A run that a callback ended early is done, unless it is to go further this time."""
    folder = JobFolder(order.directory)
    status = folder.status()
    progress = folder.progress()
    if status == "finished" and progress is not None:
        return max(progress.step, progress.total_steps or 0) < order.total_steps
    return status not in UNDER_WAY


def _environment(order: Order) -> dict[str, str]:
    environment = {**os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace", "MPLBACKEND": "agg"}
    if order.threads is not None:
        environment |= dict.fromkeys(_THREAD_LIMITS, str(order.threads))
    return environment
