import errno
import os
import subprocess
import sys
import threading

import pytest

from nbviz.storage.lock import FolderLock

fcntl = pytest.importorskip("fcntl")

# The child waits for its input to close, so it outlives its parent.
FORK_AND_DIE = """
import os, pathlib, sys
from nbviz.storage.lock import FolderLock
lock = FolderLock(pathlib.Path(sys.argv[1]))
if os.fork() == 0:
    print("forked", flush=True)
sys.stdin.read()
"""


def lock_as_the_first_release_does(file):
    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_this_version_and_the_first_release_exclude_each_other(tmp_path):
    with (tmp_path / ".nbviz-lock").open("ab") as file:
        lock_as_the_first_release_does(file)
        with pytest.raises(RuntimeError, match="Another run is writing"):
            FolderLock(tmp_path)
    lock = FolderLock(tmp_path)
    with (tmp_path / ".nbviz-lock").open("ab") as file, pytest.raises(BlockingIOError):
        lock_as_the_first_release_does(file)
    lock.release()


def test_a_forked_worker_neither_frees_the_lock_nor_keeps_it_after_a_kill(tmp_path):
    command = [sys.executable, "-c", FORK_AND_DIE, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"forked\n"
        with pytest.raises(RuntimeError, match="Another run is writing"):
            FolderLock(tmp_path)
        parent.kill()
        parent.wait()
        FolderLock(tmp_path).release()


def test_another_thread_can_release_the_lock(tmp_path):
    lock = FolderLock(tmp_path)
    thread = threading.Thread(target=lock.release)
    thread.start()
    thread.join()
    FolderLock(tmp_path).release()


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_with_no_locks_gives_a_warning(tmp_path, monkeypatch, number):
    def flock(*arguments):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.warns(UserWarning, match="file system with no locks"):
        FolderLock(tmp_path).release()
