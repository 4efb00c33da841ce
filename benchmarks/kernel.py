"""Running a benchmark inside a real Jupyter kernel, where pictures cost what they cost a user."""

import io
import subprocess
import sys
import time
from functools import wraps
from pathlib import Path

from jupyter_client.manager import run_kernel


def in_kernel(module):
    """Call ``module.measure()`` in a kernel, and pass on what it prints."""
    _execute(f"%matplotlib inline\nimport {module}\n{module}.measure()", sys.stdout)


def printed_by(code):
    """In a kernel of its own."""
    _execute(code, printed := io.StringIO())
    return printed.getvalue()


def _execute(code, stdout):
    def receive(message):
        content = message["content"]
        if message["msg_type"] == "stream":
            stream = stdout if content["name"] == "stdout" else sys.stderr
            print(content["text"], end="", file=stream, flush=True)
        elif message["msg_type"] == "error":
            raise SystemExit("\n".join(content["traceback"]))

    with run_kernel(cwd=str(Path(__file__).parents[1]), stderr=subprocess.DEVNULL) as client:
        client.execute_interactive(code, output_hook=receive)


def cpu_time(work, times):
    """CPU seconds for one call, over all of the kernel's threads, so that sending counts too."""
    time.sleep(0.2)
    start = time.process_time()
    for _ in range(times):
        work()
    time.sleep(0.2)  # For the messages to leave.
    return (time.process_time() - start) / times


class Stopwatch:
    """Adds up the calls of some methods, each given as a class and names, and their time."""

    def __init__(self, *methods, clock=time.thread_time):
        self.calls, self.seconds, self._clock = 0, 0.0, clock
        for owner, *names in methods:
            for name in names:
                setattr(owner, name, self._timed(getattr(owner, name)))

    def _timed(self, method):
        @wraps(method)
        def timed(*arguments, **named):
            self._clock()  # The first reading after other work is slow, and is not the method's.
            start = self._clock()
            try:
                return method(*arguments, **named)
            finally:
                self.seconds += self._clock() - start
                self.calls += 1

        return timed
