"""Running a benchmark inside a real Jupyter kernel, where pictures cost what they cost a user."""

import time
from pathlib import Path

from jupyter_client.manager import run_kernel


def in_kernel(module):
    """Call ``module.measure()`` in a kernel, and pass on what it prints."""

    def receive(message):
        if message["msg_type"] == "stream":
            print(message["content"]["text"], end="", flush=True)
        elif message["msg_type"] == "error":
            raise SystemExit("\n".join(message["content"]["traceback"]))

    with run_kernel(cwd=str(Path(__file__).parents[1])) as client:
        code = f"%matplotlib inline\nimport {module}\n{module}.measure()"
        client.execute_interactive(code, output_hook=receive)


def cpu_time(work, times):
    """CPU seconds for one call, over all of the kernel's threads, so that sending counts too."""
    time.sleep(0.2)
    start = time.process_time()
    for _ in range(times):
        work()
    time.sleep(0.2)  # For the messages to leave.
    return (time.process_time() - start) / times


class Pictures:
    """Counts the pictures that the kernel sends."""

    def __enter__(self):
        from IPython import get_ipython

        self.count, self._publisher = 0, get_ipython().display_pub
        self._publisher.register_hook(self._see)
        return self

    def __exit__(self, *_):
        self._publisher.unregister_hook(self._see)

    def _see(self, message):
        self.count += any(kind.startswith("image/") for kind in message["content"].get("data", ()))
        return message
