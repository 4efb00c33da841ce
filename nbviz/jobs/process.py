"""A job's own process. It reads an ``Order`` on its standard input, and trains."""

from __future__ import annotations

import json
import linecache
import os
import pickle
import sys
import warnings
from contextlib import suppress
from dataclasses import replace
from types import TracebackType

import gymnasium as gym

from nbviz.core.context import AgentContext
from nbviz.core.events import Callback
from nbviz.dashboard.callback_list import as_callbacks
from nbviz.jobs.errors import StoredError
from nbviz.jobs.folder import JobFolder, Record
from nbviz.jobs.order import Order, Work, is_function
from nbviz.jobs.starting import REFUSED, STARTED
from nbviz.jobs.waiting import wait_until
from nbviz.playback.env_pickle import pack_registered
from nbviz.run.requests import launched_in
from nbviz.run.run import Run
from nbviz.storage import is_run_folder, requests
from nbviz.storage.lock import FolderLock
from nbviz.storage.manifest import this_machine
from nbviz.training import train

_CLIP_SECONDS = 120


def main() -> None:
    order: Order = pickle.load(sys.stdin.buffer)
    folder = JobFolder(order.directory)
    folder.own.mkdir(parents=True, exist_ok=True)
    try:
        lock = FolderLock(folder.own)
    except RuntimeError:
        os.write(1, REFUSED + b"\n")
        return
    record = _take_over(folder, order)
    error = None
    try:
        _train(order)
    except KeyboardInterrupt:
        pass
    except BaseException as raised:
        error = StoredError.of(raised.with_traceback(_below_here(raised.__traceback__)))
        _leave_failed_run(order)
    with suppress(OSError):  # The folder may have been deleted.
        requests.withdraw(order.directory)
        folder.write(replace(record, segment=folder.segment(), ended=True, error=error))
    lock.release()


def _take_over(folder: JobFolder, order: Order) -> Record:
    """From here on, all output goes to the folder."""
    folder.warnings_file.write_bytes(b"")
    if order.overwrite:
        folder.output_file.write_bytes(b"")
    with folder.output_file.open("ab") as output, open(os.devnull, "rb") as nothing:  # noqa: PTH123
        record = Record(
            token=order.token,
            pid=os.getpid(),
            machine=this_machine(),
            segment=folder.segment(),
            overwrites=order.overwrite,
            output_start=output.tell(),
        )
        folder.write(record)
        with suppress(OSError):  # The launching process may have gone already.
            os.write(1, STARTED + b"\n")
        os.dup2(nothing.fileno(), 0)
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)

    def show_warning(message: Warning | str, *_: object, **__: object) -> None:
        with suppress(OSError), folder.warnings_file.open("a") as file:
            file.write(f"{json.dumps(str(message))}\n")

    warnings.showwarning = show_warning
    launched_in.add(order.directory)
    return record


def _train(order: Order) -> None:
    work: Work = pickle.loads(order.work)
    linecache.cache.update(work.sources)
    gym.registry.update({spec.id: spec for spec in work.envs})
    warnings.filterwarnings("ignore", ".*Overriding environment")  # As their packages are imported.
    agent = work.make(**pickle.loads(order.setting))
    options = dict(work.options)
    callbacks = options.pop("callbacks", None)
    if is_function(callbacks):
        callbacks = callbacks(agent)
    train(
        agent,
        callbacks=[*as_callbacks(callbacks), _LastClips()],
        directory=order.directory,
        resume=order.resume,
        overwrite=order.overwrite,
        name=order.name,
        config=order.config,
        show=False,
        **options,
    )


def _below_here(frames: TracebackType | None) -> TracebackType | None:
    """This module's frames tell the user nothing."""
    while frames is not None and frames.tb_next and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    return frames


def _leave_failed_run(order: Order) -> None:
    """So that tables of runs list a job that failed before its training began."""
    if not is_run_folder(order.directory):
        run = Run(directory=order.directory, name=order.name, config=order.config, show=False)
        with suppress(Exception), run:
            raise RuntimeError


class _LastClips(Callback):
    """Nobody is kept waiting by a job, so it gives its clips longer than a run does."""

    def on_train_end(self, context: AgentContext) -> None:
        folder = context.train.directory if context.train else None
        if folder is None or context.history.status != "finished":
            return
        sources = [context.clips, *context.further_clips.values(), context.kept_clips]
        # A reader renders those of an env that it can make, if it wants them.
        readers_can = all(pack_registered(kept.env) for kept in context.history_data.kept)
        if context.kept_clips is not None and not readers_can:
            context.kept_clips.hurry()
        else:
            sources.pop()

        def may_end() -> bool:
            are_done = all(clips.wait(0) for clips in sources if clips is not None)
            return are_done or requests.read(folder) == "stop"

        wait_until(may_end, _CLIP_SECONDS)
