"""Jobs that wait for a worker: one of an executor's, or one of a count on this machine."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias
from weakref import WeakValueDictionary

from nbviz.jobs.errors import StoredError
from nbviz.jobs.folder import UNDER_WAY, JobFolder, JobStatus, Record
from nbviz.jobs.order import Order
from nbviz.jobs.starting import run_to_end, wait_for_end
from nbviz.storage import requests

Task: TypeAlias = tuple[Callable[[Order], None], Order]

_submitted: WeakValueDictionary[Path, Future[None]] = WeakValueDictionary()


@dataclass(frozen=True)
class QueuedFolder(JobFolder):
    """Until its job starts, the folder says nothing of it, or tells of an earlier one."""

    future: Future[None]
    token_before: str | None

    def status(self) -> JobStatus:
        was_done = self.future.done()  # First, so that a job that ends meanwhile is seen to.
        has_started = self.record() is not None
        status = super().status()
        if has_started or status in UNDER_WAY:
            return status
        if self._executors_error() is not None:
            return "failed"
        if requests.read(self.path) == "stop" or self.future.cancelled():
            return "interrupted"
        return status if was_done and status != "waiting" else "waiting"

    def error(self) -> StoredError:
        error = None if self.record() else self._executors_error()
        return super().error() if error is None else StoredError.of(error)

    def record(self) -> Record | None:
        record = super().record()
        return None if record is None or record.token == self.token_before else record

    def _executors_error(self) -> BaseException | None:
        future = self.future
        return future.exception() if future.done() and not future.cancelled() else None


def withdraw(orders: Sequence[Order]) -> None:
    """Take these folders' jobs out of the queue of an earlier sweep, or both would have workers."""
    for order in orders:
        if (future := _submitted.pop(order.directory, None)) is not None:
            future.cancel()


def submit(orders: Sequence[Order], executor: Executor | int) -> dict[Path, JobFolder]:
    """A job that is running already takes up a worker too. A number is a count of local workers."""
    folders = {order.directory: JobFolder(order.directory) for order in orders}
    running = {path for path, folder in folders.items() if folder.status() in UNDER_WAY}
    records = {path: folder.record() for path, folder in folders.items()}
    orders = sorted(orders, key=lambda order: order.directory not in running)
    tasks = [(wait_for_end if one.directory in running else run_to_end, one) for one in orders]
    if isinstance(executor, int):
        futures = _run_here(tasks, executor)
    else:
        futures = [executor.submit(*task) for task in tasks]
    for order, future in zip(orders, futures, strict=True):
        path = order.directory
        _submitted[path] = future
        if path not in running:
            record = records[path]
            folders[path] = QueuedFolder(path, future, record.token if record else None)
    return folders


def _run_here(tasks: Sequence[Task], workers: int) -> list[Future[None]]:
    """Not a ``ThreadPoolExecutor``, which would keep a kernel from ending until all had run."""
    futures = [Future[None]() for _ in tasks]
    queue = deque(zip(tasks, futures, strict=True))

    def work() -> None:
        with suppress(IndexError):
            while True:
                _run(*queue.popleft())

    for _ in range(min(workers, len(tasks))):
        threading.Thread(target=work, name="nbviz-sweep", daemon=True).start()
    return futures


def _run(task: Task, future: Future[None]) -> None:
    function, order = task
    if future.set_running_or_notify_cancel():
        try:
            function(order)
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(None)
